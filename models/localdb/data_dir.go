package localdb

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Paths within the data directory.
const (
	secretKeyFile = "secret-key"
	logFile       = "postgres.log"
	runDir        = "run"      // locks and the keepalive pipe
	postgresDir   = "postgres" // the only directory that PostgreSQL's account can access
	clusterDir    = "postgres/data"
)

type dataDir struct {
	path  string
	owner account
}

func openDataDir(path string) (dataDir, error) {
	if path == "" {
		return dataDir{}, errors.New("no data directory is given")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return dataDir{}, err
	}
	dir := dataDir{path: path}
	if err := dir.create(); err != nil {
		if errors.Is(err, fs.ErrPermission) {
			err = fmt.Errorf("%w; run Postern as the user who owns it, or choose another --data-dir", err)
		}
		return dataDir{}, fmt.Errorf("cannot use the data directory %s: %w", path, err)
	}
	return dir, nil
}

func (d *dataDir) create() (err error) {
	if err := os.MkdirAll(d.path, 0o700); err != nil {
		return err
	}
	if d.owner, err = getOwner(d.path); err != nil {
		return err
	}
	if err := os.MkdirAll(d.join(runDir), 0o700); err != nil {
		return err
	}
	if err := d.owner.chown(d.join(runDir)); err != nil {
		return err
	}
	// Opening a file proves access, which MkdirAll on an existing directory does not.
	probe, err := d.openFile(string(controlLock), os.O_RDWR)
	if err != nil {
		return err
	}
	return probe.Close()
}

func (d dataDir) join(names ...string) string {
	return filepath.Join(d.path, filepath.Join(names...))
}

// openFile opens or creates a private file. It belongs to the directory's
// owner, so that a command run under sudo does not lock that user out.
func (d dataDir) openFile(name string, flag int) (*os.File, error) {
	file, err := os.OpenFile(d.join(name), flag|os.O_CREATE|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, err
	}
	if err := d.owner.chown(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// renameDurably renames a file or directory and syncs the parent, so that the rename survives power loss.
func renameDurably(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return syncPath(filepath.Dir(to))
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
