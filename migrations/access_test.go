package migrations_test

import (
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/dbtest"
	"postern/models/localdb"
	"postern/models/modeltest"
)

func TestUpgrade_RemovesGuestInvitationsAndOperatorFlags(t *testing.T) {
	const prefix = "Blocked SSRF destination: "
	for stored, expected := range map[string]string{
		"10.0.0.1 is a private address. To allow it, start Postern with --allow-destination main=10.0.0.1/32:443":  "10.0.0.1 is a private address.",
		"Use https://, or start Postern with --allow-destination a_b=2001:db8::1/128:80":                           "Use https://",
		"Write it as 10.0.0.1 and, if that is refused too, start Postern with --allow-destination a=10.0.0.1/32:1": "Write it as 10.0.0.1",
	} {
		url := dbtest.URL(t)
		_, err := localdb.Restore(t.Context(), url, "testdata/0.1.0.dump", false)
		require.NoError(t, err)
		conn, err := pgx.Connect(t.Context(), url)
		require.NoError(t, err)
		_, err = conn.Exec(t.Context(), `
			UPDATE postern.queue SET last_error = $1;
			UPDATE postern.settled SET last_error = $1;
			UPDATE postern.other_attempts SET error = $1;
			UPDATE postern.dead_letters SET last_error = $1;
			UPDATE postern.health SET last_error = $1;
			UPDATE postern.receivers SET disabled_reason = $1;
			UPDATE postern.events SET name = 'postern.receiver.failing', data = json_build_object('reason', $1::text)::text;
			INSERT INTO postern.links (token_hash, kind, site_id, role, name, created_by, expires_at)
			SELECT uuid_send(gen_random_uuid()), 'invite', 1, 'admin', 'a', actor, now() + interval '1 day'
			FROM unnest(ARRAY['admin@example.com', 'Guest (portal)']) actor`, pgx.QueryExecModeSimpleProtocol, prefix+stored)
		require.NoError(t, err)
		require.NoError(t, conn.Close(t.Context()))

		d := modeltest.OpenDatabase(t, url)
		for table, column := range map[string]string{
			"queue": "last_error", "finished_deliveries": "last_error", "delivery_attempts": "error", "dead_letters": "last_error",
			"health": "last_error", "receivers": "disabled_reason", "events": "data::json->>'reason'",
		} {
			var reason string
			require.NoError(t, d.SQL.QueryRow(t.Context(), `SELECT string_agg(DISTINCT `+column+`, '|') FROM postern.`+table).Scan(&reason), table)
			assert.Equal(t, prefix+expected, reason, table)
		}
		assert.Equal(t, []int{1, 1}, []int{d.CountRows("one_time_links"), d.CountRows("one_time_links WHERE created_by = 'admin@example.com'")})
	}
}
