package database_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/modeltest"
)

func TestRunInTransaction_RollsBackAndReleasesNestedCalls(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	errRejected := errors.New("rejected")
	require.NoError(t, d.DB.RunInTransaction(t.Context(), func(ctx context.Context) error {
		for i := range 20 {
			err := d.DB.RunInTransaction(ctx, func(ctx context.Context) error {
				require.NoError(t, d.DB.WithContext(ctx).Exec(`INSERT INTO postern.sites (slug) VALUES (gen_random_uuid())`).Error)
				if i%2 == 0 {
					return errRejected
				}
				return nil
			})
			require.Equal(t, i%2 == 0, errors.Is(err, errRejected))
		}
		assert.Equal(t, 2, d.CountRows("sites"), "nothing is committed yet")
		// Each open subtransaction that has written holds a lock on its id.
		assert.Equal(t, 2, d.CountRows(`installation, pg_locks JOIN pg_stat_activity USING (pid) WHERE locktype = 'transactionid' AND datname = current_database() AND backend_type = 'client backend'`))
		return nil
	}))
	assert.Equal(t, 12, d.CountRows("sites"))
}
