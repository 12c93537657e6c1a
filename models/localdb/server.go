package localdb

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"postern/models/wait"
)

const (
	// progressTimeout bounds a wait in which PostgreSQL gives no sign of progress.
	progressTimeout = 2 * time.Minute

	cannotConnectNow   = "57P03" // starting, recovering or stopping
	tooManyConnections = "53300"
)

// server starts PostgreSQL and waits for it. Its methods are called under the control lock.
type server struct {
	dir      dataDir
	socket   socket
	finder   *finder
	settings []string
	log      *slog.Logger
}

// ensureReady returns once the server accepts connections, launching it if none is running.
func (s *server) ensureReady(ctx context.Context) error {
	launched := false
	for lastProgressAt := time.Now(); ; {
		pingErr := s.ping(ctx)
		serverErr, isServerError := errors.AsType[*pgconn.PgError](pingErr)
		switch {
		case pingErr == nil, isServerError && serverErr.Code == tooManyConnections:
			return nil
		case isServerError && serverErr.Code == cannotConnectNow:
			lastProgressAt = time.Now() // crash recovery has no time limit
		case isServerError, time.Since(lastProgressAt) > progressTimeout:
			return fmt.Errorf("connect to the private PostgreSQL: %w", pingErr)
		}

		running, err := s.dir.isLocked(serverLock)
		switch {
		case err != nil:
			return err
		case !running && launched:
			return fmt.Errorf("the private PostgreSQL did not start; %s ends:\n%s", s.dir.join(logFile), s.readLogTail())
		case !running:
			if err := s.launch(ctx); err != nil {
				return err
			}
			launched, lastProgressAt = true, time.Now()
		}
		if err := wait.Sleep(ctx, pollInterval); err != nil {
			return err
		}
	}
}

func (s *server) ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, progressTimeout)
	defer cancel()
	conn, err := pgconn.Connect(ctx, s.socket.formatURL())
	if err != nil {
		return err
	}
	return conn.Close(ctx)
}

// waitForStopIfUnused waits for a server that has no users, and is therefore stopping.
func (s *server) waitForStopIfUnused(ctx context.Context) error {
	if used, err := s.dir.isLocked(usersLock); used || err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, progressTimeout, fmt.Errorf(
		"the private PostgreSQL has not stopped after %s; its PID is in %s", progressTimeout, s.dir.join(clusterDir, pidFile)))
	defer cancel()
	stopped, err := s.dir.lock(ctx, serverLock, exclusive)
	unlock(stopped)
	return err
}
