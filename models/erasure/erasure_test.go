package erasure_test

import (
	"encoding/hex"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/erasure"
	"postern/models/history"
	"postern/models/modeltest"
	"postern/models/redelivery"
	"postern/models/testsupport"
	"postern/scheduler/egress"
	"postern/scheduler/schedulertest"
)

const (
	marker     = "Ann.Marker@example.com"
	markedData = `{"user":{"email":"` + marker + `"}}`
)

var criteria = erasure.Criteria{DataField: "email", DataValue: marker}

func runErasure(t *testing.T, d *modeltest.Database, site models.Site) erasure.Erasure {
	e, err := d.Erasure.StartErasure(t.Context(), site, modeltest.Actor, criteria)
	require.NoError(t, err)
	return finishErasure(t, d, site, e.ID)
}

func finishErasure(t *testing.T, d *modeltest.Database, site models.Site, id models.ID) (e erasure.Erasure) {
	testsupport.WaitUntil(t, "the end of the erasure", func() bool {
		err := d.Erasure.AdvanceErasures(t.Context())
		require.True(t, err == nil || models.IsLockConflict(err), err)
		e, err = d.Erasure.GetErasure(t.Context(), site, id)
		require.NoError(t, err)
		return e.State == erasure.Done
	})
	return e
}

// assertNoMarker searches a dump of the whole database, in which bytea is hexadecimal, and the planner's statistics.
func assertNoMarker(t *testing.T, d *modeltest.Database) {
	t.Helper()
	for line := range strings.Lines(modeltest.DumpDatabase(t, d.URL)) {
		assert.NotContains(t, line, marker)
		assert.NotContains(t, line, hex.EncodeToString([]byte(marker)))
	}
	assert.Zero(t, d.CountRows(`installation, pg_stats s WHERE schemaname = 'postern' AND strpos(s::text, '`+marker+`') > 0`))
}

// echoServer responds with the request's body, with the marker in its headers, and with the status in the path.
type echoServer struct {
	*testsupport.RecordingReceiver
	// A request to /blocked waits for release, and then succeeds.
	release func()
}

func startEchoServer(t *testing.T, d *modeltest.Database) (server echoServer, stopScheduler func()) {
	released := make(chan struct{})
	server.release = sync.OnceFunc(func() { close(released) })
	server.RecordingReceiver = testsupport.NewRecordingReceiver(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.URL.Path == "/blocked" {
			<-released
		}
		if strings.Contains(string(body), marker) {
			w.Header().Set("Location", "/users/"+marker)
			w.Header().Set("X-User", marker)
		}
		w.WriteHeader(map[string]int{"/delivered": 200, "/blocked": 200, "/failed": 400, "/pending": 500}[r.URL.Path])
		_, _ = w.Write(body)
	})
	rule, err := egress.ParseRule(server.Listener.Addr().String())
	require.NoError(t, err)
	client, err := egress.New(egress.Config{Allow: []egress.Rule{rule}})
	require.NoError(t, err)
	t.Cleanup(client.Close)
	stopScheduler = schedulertest.Run(t, d.Stores, client)
	t.Cleanup(server.release)
	return server, stopScheduler
}

func (s echoServer) newReceiverInput(path string) models.ReceiverInput {
	return models.ReceiverInput{
		URL: new(s.URL + path), Events: &[]string{"user.*"}, TimeoutSeconds: new(60.0), Retry: &models.RetryInput{BaseSeconds: new(3600.0), CapSeconds: new(3600.0)},
	}
}

func TestErasure_LeavesNoCopy(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	server, stopScheduler := startEchoServer(t, d)
	for _, path := range []string{"/delivered", "/failed", "/pending", "/blocked"} {
		d.AddReceiver(server.newReceiverInput(path))
	}
	receipts, _, err := d.Ingest.EmitBatch(t.Context(), d.Main, "batch:"+marker, []models.NewEvent{
		{Name: "user.created", Data: []byte(markedData), JobID: "job:" + marker}, modeltest.NewEvent("unsubscribed", `{"kept":true}`),
	})
	require.NoError(t, err)
	d.Exec(`SELECT postern.emit('main', 'unsubscribed', $1, 'sql:' || $2, job_id => $2)`, markedData, marker)
	testsupport.WaitUntil(t, "three attempts, and one in flight", func() bool { return d.CountRows("attempts") == 3 && len(server.Bodies()) == 4 })
	require.Equal(t, 3, d.CountRows("attempts WHERE strpos(excerpt, '"+marker+"') > 0"))
	d.Exec(`ANALYZE`)

	e := runErasure(t, d, d.Main)
	assert.Equal(t, []int64{2, 2}, []int64{e.Total, e.Done})
	server.release()
	stopScheduler() // which waits for the outcome of the request in flight
	assertNoMarker(t, d)

	var causes []models.Cause
	for _, delivery := range d.ListHistory(history.DeliveryFilter{}) {
		assert.True(t, delivery.Erased)
		assert.Empty(t, d.GetDelivery(delivery.ID).Body)
		causes = append(causes, delivery.Cause)
	}
	assert.ElementsMatch(t, []models.Cause{"", models.CauseRefused, models.CauseErased, models.CauseErased}, causes)
	letters, err := d.History.ListDeadLetters(t.Context(), d.Main, history.DeadLetterFilter{}, models.Paging{})
	require.NoError(t, err)
	require.Len(t, letters.Items, 3)
	for _, letter := range letters.Items {
		assert.True(t, letter.Replayed)
		assert.Empty(t, letter.Payload)
	}
	assert.Equal(t, []int{3, 3, 0}, []int{d.CountRows("events"), d.CountRows("attempts"), d.CountRows("queue")})
	kept, err := d.History.GetEvent(t.Context(), d.Main, receipts[1].ID)
	require.NoError(t, err)
	assert.JSONEq(t, `{"kept":true}`, kept.Data)
	assert.Nil(t, kept.ErasedAt)
}

func TestErasure_LeavesNoCopyInBatches(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	server, stopScheduler := startEchoServer(t, d)
	for _, path := range []string{"/delivered", "/failed", "/pending", "/blocked"} {
		input := server.newReceiverInput(path)
		input.Contract, input.Template = new("custom"), new("{{events}}")
		input.Batch = models.NewNullable(&models.Batch{QuietSeconds: 3600, MaxEvents: 2})
		d.AddReceiver(input)
	}
	emitPair := func(data string) []models.Receipt {
		receipts, _, err := d.Ingest.EmitBatch(t.Context(), d.Main, "", []models.NewEvent{
			modeltest.NewEvent("user.created", data), modeltest.NewEvent("user.created", `{"name":"other member"}`),
		})
		require.NoError(t, err)
		return receipts
	}
	other := emitPair(markedData)[1]
	testsupport.WaitUntil(t, "three batches, and one in flight", func() bool { return d.CountRows("attempts") == 6 && len(server.Bodies()) == 4 })
	require.Equal(t, 6, d.CountRows("attempts WHERE strpos(excerpt, '"+marker+"') > 0"))
	emitPair(`{"name":"other batch"}`)
	testsupport.WaitUntil(t, "two further batches", func() bool { return d.CountRows("attempts WHERE strpos(excerpt, 'other batch') > 0") == 4 })

	assert.EqualValues(t, 1, runErasure(t, d, d.Main).Done)
	server.release()
	stopScheduler()
	assertNoMarker(t, d)
	assert.GreaterOrEqual(t, d.CountRows("attempts WHERE strpos(excerpt, 'other batch') > 0"), 4)
	for _, delivery := range d.ListHistory(history.DeliveryFilter{ID: other.ID}) {
		assert.False(t, delivery.Erased)
	}
	assert.Equal(t, 2, d.CountRows("events WHERE strpos(data, 'other member') > 0"))

	// The other member of the request that was in flight is not lost.
	d.AdvanceClock(24 * time.Hour)
	modeltest.RecordOutcomes(t, d, models.Delivered, modeltest.ClaimDueDeliveries(t, d)...)
	assert.Empty(t, d.ListHistory(history.DeliveryFilter{ID: other.ID, State: models.Pending}))
}

func TestEraseEvent_PreventsResendReplayAndBackfill(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	claim := modeltest.CreateFailedDelivery(t, d)
	late := d.AddReceiver(models.ReceiverInput{})
	recoveries := []redelivery.RecoveryInput{
		{Kind: redelivery.RecoverResend, ReceiverID: claim.ReceiverID}, {Kind: redelivery.RecoverBackfill, ReceiverID: late.ID},
	}
	for _, input := range recoveries {
		started, err := d.Redelivery.StartRecovery(t.Context(), d.Main, modeltest.Actor, input)
		require.NoError(t, err)
		require.EqualValues(t, 1, started.Total)
	}
	for range 2 {
		require.NoError(t, d.Erasure.EraseEvent(t.Context(), d.Main, modeltest.Actor, claim.ID.EventID()))
	}
	assert.Equal(t, 1, d.CountRows("audit_entries WHERE action = 'event.erased'"))

	_, _, err := d.Redelivery.AdvanceRecoveries(t.Context())
	require.NoError(t, err)
	for _, input := range recoveries {
		preview, err := d.Redelivery.PreviewRecovery(t.Context(), d.Main, modeltest.Actor, input)
		require.NoError(t, err)
		assert.Zero(t, preview.Total, input.Kind)
	}
	require.ErrorContains(t, d.Redelivery.ResendDelivery(t.Context(), d.Main, modeltest.Actor, claim.ID), "erased")
	replay, err := d.Redelivery.ReplayDeadLetters(t.Context(), d.Main, modeltest.Actor, history.DeadLetterFilter{IDs: []models.DeliveryID{claim.ID}}, true)
	require.NoError(t, err)
	assert.Equal(t, []int64{0, 1}, []int64{replay.Replayed, replay.Refused})
	assert.Contains(t, replay.Reason, "erased")
	assert.Zero(t, d.CountRows("queue"))
}

func TestEraseEvent_StopsConcurrentReplay(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	claim := modeltest.CreateFailedDelivery(t, d)
	erasing := d.Begin(`SELECT postern.erase_events($1, ARRAY[$2::uuid])`, d.Main.ID, claim.ID.EventID())
	var replaying sync.WaitGroup
	replaying.Go(func() {
		_, err := d.Redelivery.ReplayDeadLetters(t.Context(), d.Main, modeltest.Actor, history.DeadLetterFilter{IDs: []models.DeliveryID{claim.ID}}, true)
		assert.NoError(t, err)
	})
	d.WaitForSessions(1, `wait_event_type = 'Lock'`)
	require.NoError(t, erasing.Commit(t.Context()))
	replaying.Wait()
	assert.Zero(t, d.CountRows("queue"))
}

func TestErasure_CoversItsSitesAndResumesAfterRestart(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	sites := map[string]models.Site{}
	for _, slug := range []string{"first", "second", "third", "unaffected"} {
		site, err := d.Sites.CreateSite(t.Context(), modeltest.Actor, slug)
		require.NoError(t, err)
		sites[slug] = site
		// The four sites fill more than two windows, and each one's matches more than one step.
		d.Exec(`
			INSERT INTO postern.events (site_id, id, occurred_at, test, name, data)
			SELECT $1, postern.new_event_id(n), now(), false, 'a', CASE WHEN n % 50 = 0 AND $3 THEN $2 ELSE '{}' END FROM generate_series(1, 3000) n`,
			site.ID, markedData, slug != "unaffected")
	}
	assert.EqualValues(t, 60, runErasure(t, d, sites["second"]).Done)
	require.Equal(t, 60, d.CountRows("events WHERE erased_at IS NOT NULL"))

	e, err := d.Erasure.StartErasure(t.Context(), models.Site{}, modeltest.Actor, criteria)
	require.NoError(t, err)
	later := d.SendEvent("user.deleted", markedData)
	lock := d.Begin(`SELECT FROM postern.events WHERE site_id = $1 FOR KEY SHARE`, sites["third"].ID)
	require.True(t, models.IsLockConflict(d.Erasure.AdvanceErasures(t.Context())))
	e, err = d.Erasure.GetErasure(t.Context(), models.Site{}, e.ID)
	require.NoError(t, err)
	assert.Equal(t, erasure.Erasing, e.State)
	assert.Equal(t, []int64{120, 60}, []int64{e.Total, e.Done})
	require.NoError(t, lock.Rollback(t.Context()))

	d.Close()
	d = modeltest.OpenDatabase(t, d.URL)
	assert.EqualValues(t, 120, finishErasure(t, d, models.Site{}, e.ID).Done)
	assert.Equal(t, 3, d.CountRows("audit_entries WHERE action = 'erasure.started'"), "once in each site that had a match")
	assert.Equal(t, 1, d.CountRows("events WHERE data = '"+markedData+"'"), "an event that is emitted later stays")
	require.NoError(t, d.Erasure.EraseEvent(t.Context(), d.Main, modeltest.Actor, later.ID))
	assertNoMarker(t, d)
	_, err = d.Erasure.GetErasure(t.Context(), sites["first"], e.ID)
	assert.True(t, models.IsKind(err, models.NotFound), "a site cannot read the counts of all sites")
}
