package migrations_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/modeltest"
)

func TestApply_FlagsStoredFilters(t *testing.T) {
	databaseURL, conn := restoreFirstRelease(t)
	// 0.1.0 accepted both, the second on PostgreSQL 17 and later. Its limit of 1,000 characters does not matter here.
	_, err := conn.Exec(t.Context(), `
		UPDATE postern.receivers SET filter = repeat('$.items[*].sku == "a" || ', 150) || '$.a == 1';
		UPDATE postern.receivers SET filter = '$.at.date() == "2027-01-01".date()'
		WHERE id = (SELECT id FROM postern.receivers WHERE enabled ORDER BY id LIMIT 1)`)
	require.NoError(t, err)

	d := modeltest.OpenDatabase(t, databaseURL)
	assert.Equal(t, 100_000+150*4000+400, d.Main.FilterCost)
	assert.True(t, d.Main.FilterCostExceeded)
	assert.Equal(t, 1, d.CountRows("receivers WHERE filter_problem <> '' AND compiled_filter IS NULL"))
}
