package modeltest

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/dbtest"
	"postern/models/history"
	"postern/models/stores"
	"postern/models/testsupport"
)

// Database is a set of stores plus a separate connection pool, for inspecting tables and calling postern.emit.
type Database struct {
	*stores.Stores
	Main models.Site
	URL  string
	SQL  *pgxpool.Pool
	t    testing.TB
}

// NewDatabase returns a store on a fresh database.
func NewDatabase(t testing.TB) *Database {
	t.Helper()
	return OpenDatabase(t, dbtest.URL(t))
}

// OpenDatabase is NewDatabase for the existing database at url.
func OpenDatabase(t testing.TB, url string) *Database {
	t.Helper()
	d := &Database{URL: url, t: t}
	d.Stores, d.Main = Open(t, stores.Config{DatabaseURL: d.URL})
	var err error
	d.SQL, err = pgxpool.New(t.Context(), d.URL)
	require.NoError(t, err)
	t.Cleanup(d.SQL.Close)
	return d
}

// Exec runs a statement that must succeed.
func (d *Database) Exec(statement string, args ...any) {
	d.t.Helper()
	_, err := d.SQL.Exec(d.t.Context(), statement, args...)
	require.NoError(d.t, err)
}

// CountRows counts the rows of a table, which may be followed by a WHERE clause.
func (d *Database) CountRows(table string) (count int) {
	d.t.Helper()
	require.NoError(d.t, d.SQL.QueryRow(d.t.Context(), "SELECT count(*) FROM postern."+table).Scan(&count))
	return count
}

// Begin runs a statement in a transaction, and leaves that open until the caller or the test ends it.
func (d *Database) Begin(statement string, args ...any) pgx.Tx {
	d.t.Helper()
	tx, err := d.SQL.Begin(d.t.Context())
	require.NoError(d.t, err)
	d.t.Cleanup(func() { _ = tx.Rollback(context.Background()) })
	_, err = tx.Exec(d.t.Context(), statement, args...)
	require.NoError(d.t, err)
	return tx
}

// WaitForSessions waits until at least count rows of pg_stat_activity, in this database, satisfy the SQL condition.
func (d *Database) WaitForSessions(count int, condition string) {
	d.t.Helper()
	testsupport.WaitUntil(d.t, fmt.Sprintf("%d sessions with %s", count, condition), func() bool {
		return d.CountRows(`installation, pg_stat_activity WHERE datname = current_database() AND `+condition) >= count
	})
}

// AdvanceClock simulates elapsed time by moving due times and lease expiries, which use the database's clock, back by
// elapsed.
func (d *Database) AdvanceClock(elapsed time.Duration) {
	d.t.Helper()
	d.Exec(`UPDATE postern.receiver_throttles SET next_send_at = next_send_at - $1::interval, max_leased_due_at = max_leased_due_at - $1::interval`, elapsed)
	d.Exec(`UPDATE postern.queue SET due_at = due_at - $1::interval, locked_until = locked_until - $1::interval,
		wake_at = wake_at - $1::interval, changed_xid = pg_current_xact_id()`, elapsed)
}

// AddReceiver adds a receiver to the site main.
func (d *Database) AddReceiver(input models.ReceiverInput) models.Receiver {
	d.t.Helper()
	if input.URL == nil {
		input.URL = new("https://receiver.example/hook")
	}
	receiver, _, err := d.Receivers.CreateReceiver(d.t.Context(), d.Main, Actor, input)
	require.NoError(d.t, err)
	return receiver
}

// ChangeReceiver applies input to the receiver's current version.
func (d *Database) ChangeReceiver(receiver models.Receiver, input models.ReceiverInput) models.Receiver {
	d.t.Helper()
	current, err := d.Receivers.GetReceiver(d.t.Context(), d.Main, receiver.ID)
	require.NoError(d.t, err)
	current, err = d.Receivers.UpdateReceiver(d.t.Context(), d.Main, Actor, current.ID, current.Version, input)
	require.NoError(d.t, err)
	return current
}

// SendEvent emits an event on the site main and returns its receipt.
func (d *Database) SendEvent(name, data string) models.Receipt {
	d.t.Helper()
	receipt, _, err := d.Ingest.Emit(d.t.Context(), d.Main, "", models.NewEvent{Name: name, Data: []byte(data)})
	require.NoError(d.t, err)
	return receipt
}

// ListHistory returns the first page of main's deliveries that match.
func (d *Database) ListHistory(filter history.DeliveryFilter) []models.Delivery {
	d.t.Helper()
	page, err := d.History.ListDeliveries(d.t.Context(), d.Main, filter, models.Paging{Limit: models.MaxPageSize})
	require.NoError(d.t, err)
	return page.Items
}

// GetDelivery returns a delivery of the site main.
func (d *Database) GetDelivery(id models.DeliveryID) history.DeliveryDetail {
	d.t.Helper()
	detail, err := d.History.GetDelivery(d.t.Context(), d.Main, id)
	require.NoError(d.t, err)
	return detail
}
