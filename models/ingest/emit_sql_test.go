package ingest_test

import (
	"encoding/hex"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/history"
	"postern/models/modeltest"
)

func TestEmit_AcceptsTextJSONAndJSONB(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	d.Exec(`CREATE DOMAIN public.payload AS jsonb`)
	const given, normalized = `{"b":1,  "a":"ไทย"}`, `{"a": "ไทย", "b": 1}`
	for expression, expected := range map[string]string{
		"$1": given, "$1::text": given, "$1::varchar": given, "$1::text::json": given, "'" + given + "', job_id => $1": given,
		"$1::text::jsonb": normalized, "$1::text::payload": normalized,
	} {
		var id models.ID
		require.NoError(t, d.SQL.QueryRow(t.Context(), `SELECT postern.emit(site => 'main', event => 'a', data => `+expression+`)`, given).Scan(&id), expression)
		event, err := d.History.GetEvent(t.Context(), d.Main, id)
		require.NoError(t, err)
		assert.Equal(t, expected, event.Data, expression)
	}
	for _, expression := range []string{"NULL", "NULL::jsonb", "'[]'::jsonb", "1", "''"} {
		_, err := d.SQL.Exec(t.Context(), `SELECT postern.emit('main', 'a', `+expression+`)`)
		assert.ErrorContains(t, err, "data must be a JSON object", expression)
	}
}

func TestEmit_RunsNoCallerCode(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	d.Exec(`
		CREATE TYPE public.wrapped AS ENUM ('{"a":1}');
		CREATE FUNCTION public.unwrap(public.wrapped) RETURNS text LANGUAGE plpgsql AS $$ BEGIN RAISE 'the cast ran'; END $$;
		CREATE CAST (public.wrapped AS text) WITH FUNCTION public.unwrap AS IMPLICIT;
		CREATE FUNCTION public.check_context() RETURNS boolean LANGUAGE plpgsql AS $$
		BEGIN
			ASSERT current_setting('search_path') <> 'pg_catalog, pg_temp', 'the constraint ran inside postern.emit';
			RETURN true;
		END $$;
		CREATE DOMAIN public.checked AS text CHECK (public.check_context())`)
	_, err := d.SQL.Exec(t.Context(), `SELECT '{"a":1}'::wrapped::text`)
	require.ErrorContains(t, err, "the cast ran")

	d.Exec(`SELECT postern.emit('main', 'a', '{"a":1}'::wrapped), postern.emit('main', 'a', (chr(65279) || '{"a":1}')::checked)`)
	assert.Equal(t, 2, d.CountRows(`events WHERE data = '{"a":1}'`))
}

func TestEmit_StoresOnlyValidTraceparent(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	const traceID, parentID = "1a2b3c4d5e6f708192a3b4c5d6e7f809", "0123456789abcdef"
	const fields = "-" + traceID + "-" + parentID + "-01"
	for traceparent, isValid := range map[string]bool{
		"00" + fields: true, " 00" + fields + "\n": true, "01" + fields + "-more": true,
		"": false, "ff" + fields: false, "00" + fields + "-more": false, "01" + fields + "more": false, "00" + strings.ToUpper(fields): false,
		"00-" + strings.Repeat("0", 32) + "-" + parentID + "-01": false,
		"00-" + traceID + "-" + strings.Repeat("0", 16) + "-01":  false,
	} {
		var id models.ID
		require.NoError(t, d.SQL.QueryRow(t.Context(), `SELECT postern.emit('main', 'a', '{}', traceparent => $1)`, traceparent).Scan(&id))
		var stored []byte
		require.NoError(t, d.SQL.QueryRow(t.Context(), `SELECT trace_context FROM postern.events WHERE id = $1`, id).Scan(&stored))
		assert.Equal(t, stored, []byte(models.ParseTraceparent(traceparent)), "Go and SQL differ on %q", traceparent)
		if isValid {
			assert.Equal(t, traceID+parentID+"01", hex.EncodeToString(stored), traceparent)
		} else {
			assert.Nil(t, stored, traceparent)
		}
	}
}

func TestEmit_MatchesNamesWithSlashAndColon(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	d.AddReceiver(models.ReceiverInput{Events: &[]string{"orders/*", "User:Created", "*:deleted"}})
	for name, matchCount := range map[string]int{
		"orders/create": 1, "orders/a/b": 1, "user:created": 1, "team:deleted": 1, "orders.create": 0, "user.created": 0,
	} {
		d.SendEvent(name, `{}`)
		d.Exec(`SELECT postern.emit('main', $1, '{}')`, name)
		assert.Len(t, d.ListHistory(history.DeliveryFilter{Event: name}), 2*matchCount, name)
	}
}
