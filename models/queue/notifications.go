package queue

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"postern/models"
	"postern/models/database"
	"postern/models/wait"
)

const (
	// notificationInterval is the shortest time between two notifications from one process.
	notificationInterval = 5 * time.Millisecond
	// notificationTimeout bounds each statement. Meanwhile, the periodic poll finds the deliveries.
	notificationTimeout = 3 * time.Second
	// listenerPingInterval is how long the listener waits for a notification before it checks its connection.
	listenerPingInterval = 30 * time.Second
	// minPoolSizeForListener keeps the listener from taking a connection that sending needs.
	minPoolSizeForListener = 5
)

// ErrListenUnavailable means that the process cannot keep a session of its own for LISTEN.
var ErrListenUnavailable = errors.New("LISTEN needs a direct connection to PostgreSQL, and a pool_max_conns of at least 5")

// Notifier is the Dispatcher of a process that does not send. It tells the schedulers of other processes to poll now.
//
// A transaction with a NOTIFY commits under a lock of the whole server, so no insert has one. The notification follows
// in a transaction of its own, which does not wait for the disk, and covers every Wake since the previous one.
type Notifier struct {
	NoopDispatcher
	store   *Store
	pending chan struct{}
}

// NewNotifier returns a Notifier, and registers it as the dispatcher of store.
func NewNotifier(store *Store) *Notifier {
	n := &Notifier{store: store, pending: make(chan struct{}, 1)}
	store.SetDispatcher(n)
	return n
}

// Wake implements Dispatcher. It never blocks.
func (n *Notifier) Wake(models.ID, time.Time) {
	select {
	case n.pending <- struct{}{}:
	default:
	}
}

// Run sends notifications until ctx ends. One that fails is passed to handleError, and not repeated.
func (n *Notifier) Run(ctx context.Context, handleError func(error)) {
	for {
		select {
		case <-n.pending:
		case <-ctx.Done():
			return
		}
		notifyCtx, cancel := context.WithTimeout(ctx, notificationTimeout)
		if _, err := n.store.db.Pool.Exec(notifyCtx, `NOTIFY postern_queue`); err != nil {
			handleError(err)
		}
		cancel()
		_ = wait.Sleep(ctx, notificationInterval)
	}
}

// Listen calls handleNotification for each notification of a Notifier, until ctx ends or the connection fails.
// It holds one connection of the pool, outside any transaction.
func (s *Store) Listen(ctx context.Context, handleNotification func()) error {
	if s.db.Pool.Config().MaxConns < minPoolSizeForListener {
		return ErrListenUnavailable
	}
	pooled, err := s.db.Pool.Acquire(ctx)
	if err != nil {
		return err
	}
	defer pooled.Release()
	conn := pooled.Conn()
	if !database.IsDirect(conn) {
		return ErrListenUnavailable // LISTEN would stay on a connection that the pooler shares
	}
	defer conn.Close(ctx) // so that the pool does not reuse a session that listens
	if err := subscribe(ctx, conn); err != nil {
		return err
	}
	for {
		waitCtx, cancel := context.WithTimeout(ctx, listenerPingInterval)
		_, err := conn.WaitForNotification(waitCtx)
		cancel()
		if err == nil {
			handleNotification()
		} else if ctx.Err() != nil || conn.IsClosed() {
			return err
		} else if err := ping(ctx, conn); err != nil {
			return err
		}
	}
}

// subscribe also sets tcp_user_timeout, which only Linux has, to end the session if this process freezes. PostgreSQL
// would otherwise retain every notification for it.
func subscribe(ctx context.Context, conn *pgx.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, notificationTimeout)
	defer cancel()
	_, err := conn.Exec(ctx, `SELECT set_config('tcp_user_timeout', '8s', false) WHERE version() LIKE '%linux%'; LISTEN postern_queue`)
	return err
}

func ping(ctx context.Context, conn *pgx.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, notificationTimeout)
	defer cancel()
	return conn.Ping(ctx)
}
