package database_test

import (
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/dbtest"
	"postern/models/modeltest"
	"postern/models/stores"
)

func TestSendPreparedBatch_PreparesOnlyOnDirectConnection(t *testing.T) {
	t.Parallel()
	directURL := dbtest.URL(t)
	for url, expectedCount := range map[string]int{directURL: 1, dbtest.PgBouncer(t, directURL): 0} {
		store, _ := modeltest.Open(t, stores.Config{DatabaseURL: url})
		for range 2 {
			var preparedCount int
			batch := &pgx.Batch{}
			batch.Queue(`SELECT count(*) FROM pg_prepared_statements`).QueryRow(func(row pgx.Row) error { return row.Scan(&preparedCount) })
			require.NoError(t, store.DB.SendPreparedBatch(t.Context(), batch))
			assert.Equal(t, expectedCount, preparedCount, url)
		}
	}
}
