package receiver_test

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/contract"
	"postern/models/dbtest"
	"postern/web/receiver"
)

func TestMain(m *testing.M) { dbtest.Main(m) }

func newInbox(t *testing.T) receiver.Inbox {
	t.Helper()
	db, err := sql.Open("pgx", dbtest.URL(t))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	_, err = db.ExecContext(t.Context(), receiver.Schema+"; CREATE TABLE effects (id text)")
	require.NoError(t, err)
	return receiver.Inbox{DB: db, Receiver: "search"}
}

func insertEffect(ctx context.Context, tx *sql.Tx, event receiver.Event) error {
	_, err := tx.ExecContext(ctx, "INSERT INTO effects VALUES ($1)", event.ID)
	return err
}

func countEffects(t *testing.T, inbox receiver.Inbox) (count int) {
	t.Helper()
	require.NoError(t, inbox.DB.QueryRowContext(t.Context(), "SELECT count(*) FROM effects").Scan(&count))
	return count
}

func TestOnce_DuplicateAfterLostResponseHasNoEffect(t *testing.T) {
	t.Parallel()
	forEachContract(t, func(t *testing.T, c *contract.Contract, contractName receiver.Contract) {
		inbox := newInbox(t)
		handler := newVerifier(t, receiver.Config{Contract: contractName}).Handler(inbox.Once(insertEffect))
		var lost atomic.Bool
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			handler.ServeHTTP(w, r)
			if !lost.Swap(true) {
				panic(http.ErrAbortHandler) // drops the connection with the response unsent
			}
		}))
		defer server.Close()
		post := func(id string) (int, error) {
			d := sign(t, c, newMessage(id), secret)
			request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL, bytes.NewReader(d.body))
			require.NoError(t, err)
			request.Header = d.header
			response, err := server.Client().Do(request)
			if err != nil {
				return 0, err
			}
			return response.StatusCode, response.Body.Close()
		}

		_, err := post("e1")
		require.Error(t, err)
		require.Equal(t, 1, countEffects(t, inbox))

		for i, id := range []string{"e1", "e2"} {
			status, err := post(id)
			require.NoError(t, err)
			assert.Equal(t, http.StatusNoContent, status)
			assert.Equal(t, i+1, countEffects(t, inbox), id)
		}
	})
}

func TestOnce_FailedEffectRollsBackID(t *testing.T) {
	t.Parallel()
	inbox, event := newInbox(t), receiver.Event{ID: "e1", Site: "main"}
	failure := errors.New("disk full")

	err := inbox.Once(func(ctx context.Context, tx *sql.Tx, event receiver.Event) error {
		return errors.Join(insertEffect(ctx, tx, event), failure)
	})(t.Context(), event)
	require.ErrorIs(t, err, failure)
	assert.Panics(t, func() {
		_ = inbox.Once(func(context.Context, *sql.Tx, receiver.Event) error { panic("bug") })(t.Context(), event)
	})
	err = inbox.Once(func(ctx context.Context, tx *sql.Tx, _ receiver.Event) error {
		_, _ = tx.ExecContext(ctx, "SELECT 1/0")
		return nil
	})(t.Context(), event)
	require.Error(t, err, "a failed commit must not be acknowledged")
	require.Zero(t, countEffects(t, inbox))

	require.NoError(t, inbox.Once(insertEffect)(t.Context(), event))
	assert.Equal(t, 1, countEffects(t, inbox))
}

func TestOnce_ConcurrentDuplicateWaitsForFirstTransaction(t *testing.T) {
	t.Parallel()
	for name, outcome := range map[string]error{"commits": nil, "fails": errors.New("disk full")} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			inbox, event := newInbox(t), receiver.Event{ID: "e1", Site: "main"}
			duplicateErr := make(chan error, 1)

			err := inbox.Once(func(ctx context.Context, tx *sql.Tx, event receiver.Event) error {
				go func() { duplicateErr <- inbox.Once(insertEffect)(ctx, event) }()
				require.Eventually(t, func() bool { return hasLockWaiter(ctx, inbox.DB) }, time.Minute, 5*time.Millisecond)
				return errors.Join(insertEffect(ctx, tx, event), outcome)
			})(t.Context(), event)

			require.ErrorIs(t, err, outcome)
			require.NoError(t, <-duplicateErr)
			assert.Equal(t, 1, countEffects(t, inbox))
		})
	}
}

func hasLockWaiter(ctx context.Context, db *sql.DB) (waiting bool) {
	err := db.QueryRowContext(ctx, `SELECT count(*) > 0 FROM pg_stat_activity
		WHERE datname = current_database() AND wait_event_type = 'Lock'`).Scan(&waiting)
	return err == nil && waiting
}

func TestInbox_ScopesIDsByReceiverAndSite(t *testing.T) {
	t.Parallel()
	search := newInbox(t)
	cache := receiver.Inbox{DB: search.DB, Receiver: "cache"}
	deliverToAllInboxes := func() int {
		for _, inbox := range []receiver.Inbox{search, cache} {
			for _, site := range []string{"main", "other"} {
				require.NoError(t, inbox.Once(insertEffect)(t.Context(), receiver.Event{ID: "e1", Site: site}))
			}
		}
		return countEffects(t, search)
	}
	assert.Equal(t, 4, deliverToAllInboxes())

	require.NoError(t, cache.Prune(t.Context(), time.Now().Add(-time.Hour)))
	assert.Equal(t, 4, deliverToAllInboxes(), "recent IDs are not pruned")

	require.NoError(t, cache.Prune(t.Context(), time.Now().Add(time.Hour)))
	assert.Equal(t, 6, deliverToAllInboxes(), "only that receiver's IDs are pruned")
}
