package localdb

import (
	"errors"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
)

// account is a user of the operating system.
type account struct{ uid, gid uint32 }

func isRoot() bool { return os.Geteuid() == 0 }

func getOwner(path string) (account, error) {
	var stat syscall.Stat_t
	if err := syscall.Stat(path, &stat); err != nil {
		return account{}, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	return account{stat.Uid, stat.Gid}, nil
}

// GetUnprivilegedCredential returns the credential for a program that refuses to run as
// root, as PostgreSQL does. It returns nil unless this process runs as root.
func GetUnprivilegedCredential() (*syscall.Credential, error) {
	if !isRoot() {
		return nil, nil
	}
	service, err := findServiceAccount()
	return service.getCredential(), err
}

func findServiceAccount() (account, error) {
	for _, name := range []string{"postgres", "_postgres", "nobody"} {
		found, err := user.Lookup(name)
		if err != nil {
			continue
		}
		// Signed, because macOS numbers nobody -2.
		uid, uidErr := strconv.ParseInt(found.Uid, 10, 64)
		gid, gidErr := strconv.ParseInt(found.Gid, 10, 64)
		return account{uint32(uid), uint32(gid)}, errors.Join(uidErr, gidErr)
	}
	return account{}, errors.New("PostgreSQL does not run as root, and there is no user `postgres` or `nobody`: create one, or run Postern as an ordinary user")
}

// preparePostgresDir creates PostgreSQL's directory and returns the account that runs the server.
// Under root that is the owner of the data, or of the data directory, or else a service account.
func preparePostgresDir(dir dataDir) (account, error) {
	path := dir.join(postgresDir)
	if err := os.MkdirAll(path, 0o700); err != nil {
		return account{}, err
	}
	// Only this mode denies other users the socket, and copying the directory can widen it.
	if err := os.Chmod(path, 0o700); err != nil {
		return account{}, err
	}
	runAs, err := getOwner(path)
	if err != nil || runAs.uid != 0 {
		return runAs, err
	}
	if runAs = dir.owner; runAs.uid == 0 {
		if runAs, err = findServiceAccount(); err != nil {
			return account{}, err
		}
	}
	// Files that root copied here change owner too. path comes last, so its owner marks completion.
	err = filepath.WalkDir(path, func(entry string, _ fs.DirEntry, err error) error {
		if err != nil || entry == path {
			return err
		}
		return runAs.chown(entry)
	})
	if err != nil {
		return account{}, err
	}
	return runAs, runAs.chown(path)
}

// chown makes the account the owner of path. It does nothing unless this process runs as root.
func (a account) chown(path string) error {
	if !isRoot() {
		return nil
	}
	return os.Lchown(path, int(a.uid), int(a.gid))
}

func (a account) getCredential() *syscall.Credential {
	if !isRoot() {
		return nil
	}
	return &syscall.Credential{Uid: a.uid, Gid: a.gid}
}
