package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/cmd/internal/harness"
)

func startTestPostgres(t *testing.T) *postgres {
	// PostgreSQL's account cannot enter t.TempDir.
	directory, err := os.MkdirTemp("", "postern-bench-")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(directory)) })
	server, err := startPostgres(t.Context(), filepath.Join(directory, "postgres"))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.close()) })
	return server
}

func TestCloneDatabase_KeepsStatisticsAndSizeOfDrainedTable(t *testing.T) {
	t.Parallel()
	ctx, server := t.Context(), startTestPostgres(t)
	template, err := server.newDatabase(ctx)
	require.NoError(t, err)
	for _, sql := range []string{
		"CREATE TABLE drained WITH (vacuum_truncate = false) AS SELECT generate_series(1, 10000) AS id",
		"ANALYZE drained", "DELETE FROM drained", "VACUUM ANALYZE drained",
	} {
		_, err := template.Exec(ctx, sql)
		require.NoError(t, err)
	}
	template.Close()

	clone, err := server.cloneDatabase(ctx, template)
	require.NoError(t, err)
	defer clone.drop(ctx)
	var tupleCount, pageCount, byteCount, columnStatisticsCount int
	require.NoError(t, clone.QueryRow(ctx, `
		SELECT reltuples::integer, relpages, pg_relation_size(oid), (SELECT count(*) FROM pg_stats WHERE tablename = 'drained')
		FROM pg_class WHERE relname = 'drained'`).Scan(&tupleCount, &pageCount, &byteCount, &columnStatisticsCount))
	assert.Zero(t, tupleCount)
	assert.Greater(t, pageCount, 40)
	assert.Equal(t, pageCount*8192, byteCount)
	assert.Equal(t, 1, columnStatisticsCount)
}

func TestNewDatabase_RejectsTunedAutovacuum(t *testing.T) {
	t.Parallel()
	ctx, server := t.Context(), startTestPostgres(t)
	for _, sql := range []string{"ALTER SYSTEM SET autovacuum_naptime = 10", "SELECT pg_reload_conf()"} {
		_, err := server.admin.Exec(ctx, sql)
		require.NoError(t, err)
	}
	require.NoError(t, harness.WaitUntil(ctx, "the reload", harness.PollInterval, func() (bool, error) { return server.checkAutovacuum(ctx) != nil, nil }))
	_, err := server.newDatabase(ctx)
	require.ErrorContains(t, err, "autovacuum_naptime is 10, expected 60")
}
