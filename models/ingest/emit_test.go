package ingest_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/history"
	"postern/models/modeltest"
	"postern/models/stores"
)

const emitSQL = `SELECT postern.emit(site => 'main', event => $1, data => $2, idempotency_key => $3, occurred_at => $4, job_id => $5)`

func TestEmit_GoAndSQLValidateAlike(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	padded := func(size int) string { return `{"a":"` + strings.Repeat("x", size-8) + `"}` }
	for i, c := range []struct {
		event models.NewEvent
		ok    bool
	}{
		{modeltest.NewEvent("content.published", `{}`), true},
		{modeltest.NewEvent(" Spaces_around-1\n", " {} "), true},
		{modeltest.NewEvent(strings.Repeat("n", 128), `{"a":"\u0000 \ud800 ไทย","b":1e999999}`), true},
		{modeltest.NewEvent("a", padded(models.MaxDataBytes)), true},
		{models.NewEvent{Name: "a", Data: []byte(`{}`), JobID: "งาน/1", OccurredAt: new(time.Date(1960, 1, 2, 3, 4, 5, 678901234, time.FixedZone("", 7*3600)))}, true},
		{modeltest.NewEvent("a", padded(models.MaxDataBytes+1)), false},
		{modeltest.NewEvent(strings.Repeat("n", 129), `{}`), false},
		{modeltest.NewEvent("", `{}`), false},
		{modeltest.NewEvent("two words", `{}`), false},
		{modeltest.NewEvent(models.SystemEventDisabled, `{}`), false},
		{modeltest.NewEvent(" Postern.Delivery.Failed", `{}`), false},
		{modeltest.NewEvent("ไทย", `{}`), false},
		{modeltest.NewEvent("a\nb", `{}`), false},
		{modeltest.NewEvent("a", ``), false},
		{modeltest.NewEvent("a", `[]`), false},
		{modeltest.NewEvent("a", `null`), false},
		{modeltest.NewEvent("a", `{"a":}`), false},
		{modeltest.NewEvent("a", `{}{}`), false},
		{modeltest.NewEvent("a", "{\"a\":\"\xff\"}"), false},
		{modeltest.NewEvent("a", "{\"a\":\"\n\"}"), false},
		{models.NewEvent{Name: "a", Data: []byte(`{}`), JobID: strings.Repeat("j", 256)}, false},
		{models.NewEvent{Name: "a", Data: []byte(`{}`), OccurredAt: new(time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC))}, false},
	} {
		key := fmt.Sprint("key", i)
		receipt, _, goErr := d.Ingest.Emit(t.Context(), d.Main, key, c.event)
		var id models.ID
		sqlErr := d.SQL.QueryRow(t.Context(), emitSQL, c.event.Name, string(c.event.Data), key, c.event.OccurredAt, c.event.JobID).Scan(&id)
		assert.Equal(t, c.ok, goErr == nil, "case %d: %v", i, goErr)
		assert.Equal(t, c.ok, sqlErr == nil, "case %d: %v", i, sqlErr)
		assert.Equal(t, receipt.ID, id, "case %d: one is a repeat of the other", i)
	}
	assert.Equal(t, 5, d.CountRows("events"))
}

func TestEmit_FansOutToMatchingReceivers(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	elsewhere, err := d.Sites.CreateSite(t.Context(), modeltest.Actor, "other")
	require.NoError(t, err)
	_, _, err = d.Receivers.CreateReceiver(t.Context(), elsewhere, modeltest.Actor, models.ReceiverInput{URL: new("https://other.example")})
	require.NoError(t, err)
	assert.Zero(t, d.SendEvent("unheard", `{}`).Deliveries)
	assert.Equal(t, 1, d.CountRows("events"), "stored even with no subscriber")

	for name, input := range map[string]models.ReceiverInput{
		"all":      {},
		"disabled": {Enabled: new(false)},
		"exact":    {Events: &[]string{" Content.Published ", "a_b"}},
		"wildcard": {Events: &[]string{"content.*"}},
		"thai":     {Filter: new(`$.locale == "th" && !($.draft == true)`)},
	} {
		input.URL = new("https://" + name)
		d.AddReceiver(input)
	}
	for _, c := range []struct{ name, data, expected string }{
		{"content.published", `{"locale":"th"}`, "all exact wildcard thai"},
		{"content.entry.moved", `{"locale":"th","draft":true}`, "all wildcard"},
		{"contents", `{"locale":5}`, "all"},
		{"a-b", `{"nul":"\u0000 \\u0000 \ud800","locale":"en"}`, "all"},
		{"a_b", `{"nul":"\u0000","locale":"th"}`, "all exact thai"},
		{"unreadable", `{"n":1e999999}`, "all thai"},
	} {
		receipt := d.SendEvent(c.name, c.data)
		var actual []string
		for _, delivery := range d.ListHistory(history.DeliveryFilter{ID: receipt.ID}) {
			actual = append(actual, strings.TrimPrefix(modeltest.GetFullURL(delivery.URL), "https://"))
		}
		assert.ElementsMatch(t, strings.Fields(c.expected), actual, c.name)
		assert.Len(t, actual, receipt.Deliveries)
	}
	assert.Zero(t, d.CountRows(`sites s, postern.fan_out(s.id, gen_random_uuid(), '`+models.SystemEventFailing+`', '{"locale":"th"}')`), "nobody named it")
}

func TestEmit_ConcurrentIdempotencyKeyStoresOnce(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	d.AddReceiver(models.ReceiverInput{})
	batch := func() []models.NewEvent {
		return []models.NewEvent{modeltest.NewEvent("a", `{}`), modeltest.NewEvent("b", `{}`)}
	}
	answers, repeats := make([][]models.Receipt, 20), make([]bool, 20)
	var callers sync.WaitGroup
	for i := range answers {
		callers.Go(func() {
			var err error
			answers[i], repeats[i], err = d.Ingest.EmitBatch(t.Context(), d.Main, "key", batch())
			assert.NoError(t, err)
		})
		callers.Go(func() {
			_, repeated, err := d.Ingest.Emit(t.Context(), d.Main, fmt.Sprint("own", i), modeltest.NewEvent("c", `{}`))
			assert.NoError(t, err)
			assert.False(t, repeated)
		})
	}
	callers.Wait()
	assert.Equal(t, 1, strings.Count(fmt.Sprint(repeats), "false"))
	assert.Equal(t, 22, d.CountRows("events"))

	d.AddReceiver(models.ReceiverInput{})
	later, _, err := d.Ingest.EmitBatch(t.Context(), d.Main, "key", batch())
	require.NoError(t, err)
	for _, assignReceipts := range answers {
		assert.Equal(t, later, assignReceipts, "always the original answer")
	}
	_, _, err = d.Ingest.EmitBatch(t.Context(), d.Main, "key", batch()[:1])
	assert.True(t, models.IsKind(err, models.Conflict))
	_, err = d.SQL.Exec(t.Context(), emitSQL, "other", `{}`, "key", nil, nil)
	assert.ErrorContains(t, err, "already used for other content")
	assert.Equal(t, 22, d.CountRows("events"))
}

func TestEmit_LockedIdempotencyKeyBlocksNoOtherRequest(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	tx, err := d.SQL.Begin(t.Context())
	require.NoError(t, err)
	var id models.ID
	require.NoError(t, tx.QueryRow(t.Context(), emitSQL, "a", `{}`, "held", nil, nil).Scan(&id))

	var waiters, others sync.WaitGroup
	for i := range 10 {
		waiters.Go(func() {
			receipt, repeated, err := d.Ingest.Emit(t.Context(), d.Main, "held", modeltest.NewEvent("a", `{}`))
			assert.NoError(t, err)
			assert.True(t, repeated)
			assert.Equal(t, id, receipt.ID)
		})
		others.Go(func() {
			_, _, err := d.Ingest.Emit(t.Context(), d.Main, fmt.Sprint("free", i), modeltest.NewEvent("b", `{}`))
			assert.NoError(t, err)
		})
	}
	others.Wait()
	require.NoError(t, tx.Commit(t.Context()))
	waiters.Wait()
	assert.Equal(t, 11, d.CountRows("events"))
}

func TestEmit_RejectedRequestFailsNoOther(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	d.Exec(`ALTER TABLE postern.events ADD CHECK (name <> 'poison')`)
	var callers sync.WaitGroup
	for i := range 40 {
		callers.Go(func() {
			name := map[bool]string{true: "poison", false: "fine"}[i%4 == 0]
			_, _, err := d.Ingest.EmitBatch(t.Context(), d.Main, "", []models.NewEvent{modeltest.NewEvent("first", `{}`), modeltest.NewEvent(name, `{}`)})
			assert.Equal(t, name == "poison", err != nil)
		})
	}
	callers.Wait()
	assert.Equal(t, 60, d.CountRows("events"), "a batch is stored whole or not at all")
}

func TestEmit_TakesNoConflictingLock(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	receiver := d.AddReceiver(models.ReceiverInput{Ordered: new(true)})
	for range 3 {
		tx, err := d.SQL.Begin(t.Context())
		require.NoError(t, err)
		defer func() { require.NoError(t, tx.Rollback(t.Context())) }()
		_, err = tx.Exec(t.Context(), `SET LOCAL lock_timeout = 1000; SELECT postern.emit(' main ', 'a', '{}')`)
		require.NoError(t, err)
	}
	d.Exec(`SELECT FROM postern.sites, postern.receivers, postern.receiver_throttles FOR UPDATE NOWAIT`)
	d.ChangeReceiver(receiver, models.ReceiverInput{Description: new("edited meanwhile")})
}

func TestEmit_GrantAllowsNothingElse(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	as := func(statement string) error {
		tx, err := d.SQL.Begin(t.Context())
		require.NoError(t, err)
		defer func() { require.NoError(t, tx.Rollback(t.Context())) }()
		_, err = tx.Exec(t.Context(), `SET LOCAL ROLE emitting_app; SET LOCAL search_path = ''; `+statement)
		return err
	}
	d.Exec(`CREATE ROLE emitting_app; GRANT USAGE ON SCHEMA postern TO emitting_app`)
	require.ErrorContains(t, as(`SELECT postern.emit('main', 'a', '{}')`), "permission denied")
	d.Exec(`GRANT EXECUTE ON FUNCTION postern.emit TO emitting_app`)
	require.NoError(t, as(`SELECT postern.emit('main', 'a', '{}', 'key')`))
	require.ErrorContains(t, as(`SELECT postern.emit('nowhere', 'a', '{}')`), "no site 'nowhere'")
	assert.Zero(t, d.CountRows(`sites, pg_class c WHERE relnamespace = 'postern'::regnamespace AND relkind IN ('r', 'v') AND has_table_privilege('emitting_app', c.oid, 'SELECT')`))
	assert.Equal(t, 1, d.CountRows(`installation, pg_proc p WHERE pronamespace = 'postern'::regnamespace AND has_function_privilege('emitting_app', p.oid, 'EXECUTE')`))
	d.Exec(`DROP OWNED BY emitting_app; DROP ROLE emitting_app`)
}

func TestEmit_ForcesSynchronousCommit(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	d.Exec(`
		DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET synchronous_commit = off', current_database()); END $$;
		CREATE FUNCTION durable() RETURNS trigger LANGUAGE plpgsql AS $$
		BEGIN ASSERT current_setting('synchronous_commit') = 'on'; RETURN NULL; END $$;
		CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON postern.events INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION durable()`)
	store, site := modeltest.Open(t, stores.Config{DatabaseURL: d.URL})
	_, _, err := store.Ingest.Emit(t.Context(), site, "", modeltest.NewEvent("a", `{}`))
	require.NoError(t, err)
}

func TestEmit_IgnoresSessionSettings(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	d.Exec(`SET standard_conforming_strings = off; SET DateStyle = 'German, DMY'; SET TimeZone = 'Asia/Bangkok'` +
		`; SELECT postern.emit('main', 'a', chr(65279) || '{}', 'key', now())`)
	assert.Equal(t, 1, d.CountRows("events"))
}

func TestEmit_WideFanOutDelaysNoOtherSite(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	for range 64 {
		d.AddReceiver(models.ReceiverInput{Events: &[]string{"a"}})
	}
	quiet, err := d.Sites.CreateSite(t.Context(), modeltest.Actor, "quiet")
	require.NoError(t, err)
	d.SendEvent("a", `{}`)
	d.SendEvent("narrow", `{}`)
	// The write of the site with the wide fan-out blocks until this lock is released.
	d.Exec(`
		CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NEW; END $$;
		CREATE TRIGGER slow BEFORE INSERT ON postern.queue FOR EACH ROW EXECUTE FUNCTION slow()`)
	tx := d.Begin(`SELECT pg_advisory_xact_lock(1)`)
	var wide sync.WaitGroup
	wide.Go(func() { d.SendEvent("a", `{}`) })
	d.WaitForSessions(1, `wait_event = 'advisory'`)

	_, _, err = d.Ingest.Emit(t.Context(), quiet, "", modeltest.NewEvent("a", `{}`))
	require.NoError(t, err)
	require.NoError(t, tx.Rollback(t.Context()))
	wide.Wait()
}

func TestEmit_QuotesInvalidJSONVerbatim(t *testing.T) {
	t.Parallel()
	assert.ErrorContains(t, models.CheckData([]byte(`{“a”:1}`)), "invalid character '“'")
}
