package idempotency_test

import (
	"context"
	"encoding/hex"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/auth"
	"postern/models/database"
	"postern/models/dbtest"
	"postern/models/idempotency"
	"postern/models/modeltest"
)

func TestMain(m *testing.M) { dbtest.Main(m) }

var testRequest = idempotency.Request{Caller: "user 1", SiteID: 1, Key: "k", Content: []byte("content")}

// createKey creates an API key as a repeatable operation. afterCreate runs inside the open transaction.
func createKey(ctx context.Context, d *modeltest.Database, request idempotency.Request, afterCreate func(context.Context) error) (idempotency.Result[int64], error) {
	return d.Idempotency.Run(ctx, request, idempotency.Operation[int64]{
		Create: func(ctx context.Context) (int64, string, error) {
			key, err := d.Auth.CreateKey(ctx, d.Main, modeltest.Actor, "", auth.ScopeEmit)
			if err == nil && afterCreate != nil {
				err = afterCreate(ctx)
			}
			return key.ID, key.Token, err
		},
		IsSecretCurrent: func(ctx context.Context, id int64, _ string) (bool, error) { return d.Auth.HasKey(ctx, id) },
	})
}

func mustCreateKey(t *testing.T, d *modeltest.Database, request idempotency.Request) idempotency.Result[int64] {
	t.Helper()
	result, err := createKey(t.Context(), d, request, nil)
	require.NoError(t, err)
	return result
}

func TestRun_ScopesKeyToCallerAndSite(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	expected := mustCreateKey(t, d, testRequest)
	expected.IsRepeat = true
	assert.Equal(t, expected, mustCreateKey(t, d, testRequest))

	otherCaller, otherSite, noKey, otherContent := testRequest, testRequest, testRequest, testRequest
	otherCaller.Caller, otherSite.SiteID, noKey.Key, otherContent.Content = "user 2", 2, "", nil
	for _, request := range []idempotency.Request{otherCaller, otherSite, noKey, noKey} {
		assert.False(t, mustCreateKey(t, d, request).IsRepeat)
	}
	_, err := createKey(t.Context(), d, otherContent, nil)
	require.ErrorIs(t, err, idempotency.ErrKeyReused)
	assert.Equal(t, 5, d.CountRows("api_keys"))
}

func TestRun_ConcurrentRepeatOnAnotherReplicaWaits(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	replica := modeltest.OpenDatabase(t, d.URL)
	repeats := make(chan idempotency.Result[int64], 1)
	expected, err := createKey(t.Context(), d, testRequest, func(context.Context) error {
		go func() {
			result, err := createKey(t.Context(), replica, testRequest, nil)
			assert.NoError(t, err)
			repeats <- result
		}()
		d.WaitForSessions(1, `wait_event = 'transactionid'`)
		return nil
	})
	require.NoError(t, err)
	expected.IsRepeat = true
	assert.Equal(t, expected, <-repeats)
	assert.Equal(t, 1, d.CountRows("api_keys"))
}

func TestRun_CommitsRecordAndCreationTogether(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	countRows := func() []int { return []int{d.CountRows("api_keys"), d.CountRows("idempotent_requests")} }
	var committedCounts [][]int
	for _, failure := range []error{errors.New("interrupted before the commit"), nil} {
		_, err := createKey(t.Context(), d, testRequest, func(ctx context.Context) error {
			assert.Equal(t, []int{0, 0}, countRows())
			database.RunAfterCommit(ctx, func() { committedCounts = append(committedCounts, countRows()) })
			return failure
		})
		require.ErrorIs(t, err, failure)
	}
	assert.Equal(t, [][]int{{1, 1}}, committedCounts)
}

func TestRun_WithholdsExpiredSecret(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	first := mustCreateKey(t, d, testRequest)
	advance := func(interval string) {
		d.Exec(`UPDATE postern.idempotent_secrets SET expires_at = expires_at - $1::interval`, interval)
		d.Exec(`UPDATE postern.idempotent_requests SET expires_at = expires_at - $1::interval`, interval)
	}
	pruneAndCount := func() []int {
		require.NoError(t, d.Idempotency.PruneExpired(t.Context()))
		return []int{d.CountRows("idempotent_requests"), d.CountRows("idempotent_secrets")}
	}
	for _, table := range []string{"idempotent_requests", "idempotent_secrets"} {
		assert.Zero(t, d.CountRows(table+` t WHERE t::text LIKE '%`+hex.EncodeToString([]byte(first.Secret))+`%'`), table)
	}

	advance("5 minutes")
	assert.Equal(t, []int{1, 1}, pruneAndCount())
	assert.Equal(t, first.Secret, mustCreateKey(t, d, testRequest).Secret)
	advance("5 minutes")
	assert.Equal(t, idempotency.Result[int64]{Value: first.Value, IsRepeat: true}, mustCreateKey(t, d, testRequest))
	assert.Equal(t, []int{1, 0}, pruneAndCount())
	advance("24 hours")
	assert.Equal(t, []int{0, 0}, pruneAndCount())
}

func TestChangeSecretKey_DiscardsRecords(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	mustCreateKey(t, d, testRequest)
	_, err := d.Receivers.ChangeSecretKey(t.Context(), modeltest.OtherSecretKey)
	require.NoError(t, err)
	assert.Equal(t, []int{0, 0}, []int{d.CountRows("idempotent_requests"), d.CountRows("idempotent_secrets")})
}
