// Package localdb runs the private PostgreSQL in Postern's data directory, and backs up and restores any database.
//
// Every process that opens the directory shares one server. The first starts
// it, and it stops when the last exits or is killed. The server
// listens only on a socket in a directory that no other user can enter.
package localdb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"postern/models/wait"
)

const monitorInterval = 500 * time.Millisecond

// Options says which data directory to open, and how.
type Options struct {
	// Dir is the data directory. It is created if it is missing.
	Dir string
	// Exclusive is for `serve`: a second exclusive Open is refused, and
	// PostgreSQL is restarted whenever it exits.
	Exclusive bool
	// Settings are extra "name=value" PostgreSQL settings. They apply when
	// this process is the one that starts the server.
	Settings []string
	// BinDir, if set, is the only directory searched for an installed PostgreSQL.
	BinDir string
	// Log receives first runs, downloads and restarts. It may be nil.
	Log *slog.Logger

	finder *finder
}

// DB is one process's handle to the private PostgreSQL.
type DB struct {
	dir    dataDir
	server *server
	log    *slog.Logger

	serveLock     *os.File
	usersLock     *os.File
	keepalivePipe *os.File

	stopMonitor context.CancelFunc
	monitor     sync.WaitGroup
	closeOnce   sync.Once
	closeErr    error
}

// Open returns once the private PostgreSQL accepts connections, creating and
// starting it if need be. ctx bounds only the opening: the server runs until Close.
func Open(ctx context.Context, opts Options) (*DB, error) {
	dir, err := openDataDir(opts.Dir)
	if err != nil {
		return nil, err
	}
	db := &DB{dir: dir, log: cmp.Or(opts.Log, slog.New(slog.DiscardHandler))}
	if err := db.open(ctx, opts); err != nil {
		db.release()
		return nil, err
	}
	if opts.Exclusive {
		ctx, db.stopMonitor = context.WithCancel(context.WithoutCancel(ctx))
		db.monitor.Go(func() { db.monitorServer(ctx) })
	}
	return db, nil
}

func (db *DB) open(ctx context.Context, opts Options) (err error) {
	if opts.Exclusive {
		db.serveLock, err = db.dir.tryLock(serveLock, exclusive)
		if errors.Is(err, errLocked) {
			return fmt.Errorf("`postern serve` is already using the data directory %s: stop it, or choose another --data-dir", db.dir.path)
		}
		if err != nil {
			return err
		}
	}
	socket, err := findSocket(db.dir.join(clusterDir))
	if err != nil {
		return err
	}
	programs := cmp.Or(opts.finder, newSystemFinder())
	if opts.BinDir != "" {
		programs.dirs = []string{opts.BinDir}
	}
	db.server = &server{dir: db.dir, socket: socket, finder: programs, settings: opts.Settings, log: db.log}
	return db.dir.withControlLock(ctx, func() error {
		// A server whose last user was killed is already shutting down, and cannot be shared.
		if err := db.server.waitForStopIfUnused(ctx); err != nil {
			return err
		}
		if db.usersLock, err = db.dir.lock(ctx, usersLock, shared); err != nil {
			return err
		}
		if db.keepalivePipe, err = db.dir.openKeepalivePipe(); err != nil {
			return err
		}
		return db.server.ensureReady(ctx)
	})
}

// URL is the connection string. It holds no password and is valid until Close.
func (db *DB) URL() string { return db.server.socket.formatURL() }

// Close releases the server. If no other process uses it, Close returns once it has stopped.
func (db *DB) Close() error {
	db.closeOnce.Do(func() {
		if db.stopMonitor != nil {
			db.stopMonitor()
			db.monitor.Wait()
		}
		defer db.release()
		ctx := context.Background()
		db.closeErr = db.dir.withControlLock(ctx, func() error {
			db.detach()
			return db.server.waitForStopIfUnused(ctx)
		})
	})
	return db.closeErr
}

// detach removes this process from the server's users.
func (db *DB) detach() {
	unlock(db.usersLock)
	_ = db.keepalivePipe.Close()
	db.usersLock, db.keepalivePipe = nil, nil
}

func (db *DB) release() {
	db.detach()
	unlock(db.serveLock)
	if db.server != nil {
		db.server.socket.close()
	}
}

// monitorServer restarts PostgreSQL whenever it exits.
func (db *DB) monitorServer(ctx context.Context) {
	const maxRetryDelay = 10 * time.Second
	for delay := monitorInterval; wait.Sleep(ctx, delay) == nil; {
		if err := db.restartServer(ctx); err != nil && ctx.Err() == nil {
			db.log.Error("the private PostgreSQL did not start", "error", err)
			delay = min(2*delay, maxRetryDelay)
		} else {
			delay = monitorInterval
		}
	}
}

func (db *DB) restartServer(ctx context.Context) error {
	return db.dir.withControlLock(ctx, func() error {
		if running, err := db.dir.isLocked(serverLock); running || err != nil {
			return err
		}
		db.log.Warn("the private PostgreSQL has stopped; starting it again")
		return db.server.ensureReady(ctx)
	})
}
