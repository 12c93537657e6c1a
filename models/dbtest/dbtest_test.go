package dbtest_test

import (
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/dbtest"
)

func TestMain(m *testing.M) { dbtest.Main(m) }

func TestURL_ReturnsEmptyDatabase(t *testing.T) {
	t.Parallel()
	for i := range 8 {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			conn, err := pgx.Connect(t.Context(), dbtest.URL(t))
			require.NoError(t, err)
			_, err = conn.Exec(t.Context(), "CREATE TABLE mine ()")
			require.NoError(t, err)
			assert.Equal(t, "UTF8", conn.PgConn().ParameterStatus("server_encoding"))
		})
	}
}

func TestURL_DropsDatabaseDespiteOpenConnections(t *testing.T) {
	t.Parallel()
	var url string
	t.Run("use", func(t *testing.T) {
		url = dbtest.URL(t)
		_, err := pgx.Connect(t.Context(), url)
		require.NoError(t, err)
	})
	_, err := pgx.Connect(t.Context(), url)
	assert.ErrorContains(t, err, "does not exist")
}

func TestPgBouncer_SharesServerConnections(t *testing.T) {
	t.Parallel()
	url := dbtest.PgBouncer(t, dbtest.URL(t))
	const clients = 25 // more than PgBouncer's pool of 20, and all stay connected
	backends := map[int]bool{}
	for range clients {
		conn, err := pgx.Connect(t.Context(), url)
		require.NoError(t, err)
		var backend int
		require.NoError(t, conn.QueryRow(t.Context(), "SELECT pg_backend_pid()", pgx.QueryExecModeExec).Scan(&backend))
		backends[backend] = true
		defer conn.Close(t.Context())
	}
	assert.Less(t, len(backends), clients)
}
