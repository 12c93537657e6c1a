package main

import (
	"context"
	"crypto/rand"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// createApplicationRole returns a role without privileges, and a function that runs SQL on conn. The role is dropped
// when the test ends, since it belongs to the whole server, which other tests share.
func createApplicationRole(t *testing.T, conn *pgx.Conn) (role string, run func(sql string) error) {
	t.Helper()
	run = func(sql string) error {
		_, err := conn.Exec(context.WithoutCancel(t.Context()), sql)
		return err
	}
	role = "app_" + strings.ToLower(rand.Text())
	require.NoError(t, run("CREATE ROLE "+role))
	t.Cleanup(func() { assert.NoError(t, run("RESET ROLE; DROP OWNED BY "+role+"; DROP ROLE "+role)) })
	return role, run
}
