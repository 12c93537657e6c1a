package localdb

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"time"

	"postern/models/wait"
)

// The kernel releases a lock when its holder exits, so unlike a PID file it cannot become stale.
type lockName string

const (
	serveLock   lockName = runDir + "/serve.lock"   // held by the one `serve`
	usersLock   lockName = runDir + "/users.lock"   // shared by every process that uses the server
	controlLock lockName = runDir + "/control.lock" // held while joining, leaving or starting the server
	serverLock  lockName = runDir + "/server.lock"  // inherited by every PostgreSQL process

	// keepalivePipeFile is a named pipe. Each user of the server holds it open for
	// writing, so its reader gets EOF when the last of them exits.
	keepalivePipeFile = runDir + "/lifeline"

	shared    = syscall.LOCK_SH
	exclusive = syscall.LOCK_EX

	pollInterval = 20 * time.Millisecond
)

var errLocked = errors.New("locked by another process")

func (d dataDir) tryLock(name lockName, mode int) (*os.File, error) {
	file, err := d.openFile(string(name), os.O_RDWR)
	if err != nil {
		return nil, err
	}
	if err := flock(file, mode); err != nil {
		_ = file.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			err = errLocked
		}
		return nil, fmt.Errorf("lock %s: %w", file.Name(), err)
	}
	return file, nil
}

// lock polls, because a blocking flock cannot be cancelled.
func (d dataDir) lock(ctx context.Context, name lockName, mode int) (*os.File, error) {
	for {
		file, err := d.tryLock(name, mode)
		if !errors.Is(err, errLocked) {
			return file, err
		}
		if err := wait.Sleep(ctx, pollInterval); err != nil {
			return nil, err
		}
	}
}

// isLocked acquires the lock briefly, so it is only called under the control lock.
func (d dataDir) isLocked(name lockName) (bool, error) {
	file, err := d.tryLock(name, exclusive)
	if errors.Is(err, errLocked) {
		return true, nil
	}
	unlock(file)
	return false, err
}

func (d dataDir) withControlLock(ctx context.Context, work func() error) error {
	file, err := d.lock(ctx, controlLock, exclusive)
	if err != nil {
		return err
	}
	defer unlock(file)
	return work()
}

// unlock releases explicitly: closing is not enough while a child being forked has a copy.
func unlock(file *os.File) {
	if file != nil {
		_ = flock(file, syscall.LOCK_UN)
		_ = file.Close()
	}
}

func (d dataDir) openKeepalivePipe() (*os.File, error) {
	if err := syscall.Mkfifo(d.join(keepalivePipeFile), 0o600); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("create %s: %w", d.join(keepalivePipeFile), err)
	}
	// With O_WRONLY, opening the pipe would block until it has a reader.
	return d.openFile(keepalivePipeFile, os.O_RDWR)
}

func flock(file *os.File, mode int) error {
	return syscall.Flock(int(file.Fd()), mode|syscall.LOCK_NB)
}
