package webtest

import (
	"context"
	"net/url"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/dbtest"
)

// PrepareOutage returns functions that block and restore the app's database connections.
func (a *App) PrepareOutage() (begin, end func()) {
	address, err := url.Parse(a.DatabaseURL)
	require.NoError(a.t, err)
	admin, err := pgx.Connect(a.t.Context(), dbtest.URL(a.t))
	require.NoError(a.t, err)
	a.t.Cleanup(func() { _ = admin.Close(context.Background()) })
	execute := func(sql string) {
		_, err := admin.Exec(a.t.Context(), sql)
		assert.NoError(a.t, err)
	}
	name := address.Path[1:]
	begin = func() {
		execute(`ALTER DATABASE ` + name + ` ALLOW_CONNECTIONS false`)
		execute(`SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity WHERE datname = '` + name + `'`)
	}
	return begin, func() { execute(`ALTER DATABASE ` + name + ` ALLOW_CONNECTIONS true`) }
}
