package health_test

import (
	"encoding/json"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/health"
	"postern/models/modeltest"
	"postern/models/queue"
)

type digest struct {
	Event, Summary, Site string
	SiteCount            int `json:"site_count"`
	Items                []struct {
		Site  string
		Count int
	}
}

type operatorFixture struct {
	*modeltest.Database
	t *testing.T
}

func newOperatorFixture(t *testing.T) operatorFixture {
	return operatorFixture{modeltest.NewParallelDatabase(t), t}
}

func (f operatorFixture) addAlertReceiver() models.Receiver {
	site, err := f.Sites.GetSite(f.t.Context(), models.OperatorSlug)
	require.NoError(f.t, err)
	receiver, _, err := f.Receivers.CreateReceiver(f.t.Context(), site, modeltest.Actor, models.ReceiverInput{URL: new("https://chat.example/")})
	require.NoError(f.t, err)
	return receiver
}

func (f operatorFixture) report(receiver models.Receiver, delta health.Delta) {
	delta.SiteID, delta.ReceiverID = receiver.SiteID, receiver.ID
	require.NoError(f.t, f.Health.ApplyDeltas(f.t.Context(), []*health.Delta{&delta}))
	require.NoError(f.t, f.Health.EmitSystemEvents(f.t.Context()))
}

// startNextMinute ends the interval between digests, and runs the job as four replicas would.
func (f operatorFixture) startNextMinute() {
	f.Exec(`UPDATE postern.operator_digest SET emitted_at = emitted_at - interval '1 minute'`)
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() { assert.NoError(f.t, f.Health.EmitSystemEvents(f.t.Context())) })
	}
	group.Wait()
}

// holdDigests keeps the interval between digests from ending before startNextMinute, however slow the test is.
func (f operatorFixture) holdDigests() {
	f.Exec(`DELETE FROM postern.operator_digest; INSERT INTO postern.operator_digest (emitted_at) VALUES ('infinity')`)
}

func (f operatorFixture) releaseDigests() {
	f.Exec(`UPDATE postern.operator_digest SET emitted_at = now()`)
	f.startNextMinute()
}

// listDigests returns the events that are queued for receiver, oldest first.
func (f operatorFixture) listDigests(receiver models.Receiver) []digest {
	rows, _ := f.SQL.Query(f.t.Context(), `
		SELECT e.name, e.data FROM postern.queue q JOIN postern.events e ON e.id = q.event_id WHERE q.receiver_id = $1 ORDER BY e.id`, receiver.ID)
	digests, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (d digest, err error) {
		var data string
		if err = row.Scan(&d.Event, &data); err == nil {
			err = json.Unmarshal([]byte(data), &d)
		}
		return d, err
	})
	require.NoError(f.t, err)
	return digests
}

var failingDelta = health.Delta{Failed: 5, Failing: true, ConsecutiveFailures: 5, LastError: "The receiver answered 503."}

func TestEmitSystemEvents_GroupsManySitesForOperator(t *testing.T) {
	f := newOperatorFixture(t)
	chat := f.addAlertReceiver()
	template := f.AddReceiver(models.ReceiverInput{})
	f.report(template, failingDelta)
	first := f.listDigests(chat)
	require.Len(t, first, 1, "the first alert does not wait")
	assert.Equal(t, []string{models.SystemEventFailing, "main"}, []string{first[0].Event, first[0].Site})

	const siteCount = 1100
	f.holdDigests()
	f.Exec(fmt.Sprintf(`
		INSERT INTO postern.sites (slug) SELECT 's' || n FROM generate_series(1, %d) n;
		INSERT INTO postern.health (site_id, receiver_id, failing_since, last_failure_at, last_error, consecutive_failures, unnotified_dead_letter_count)
		SELECT id, gen_random_uuid(), now(), now(), repeat('<', 500), 5, 0 FROM postern.sites WHERE slug LIKE 's%%'`, siteCount))
	for range siteCount / 100 {
		require.NoError(t, f.Health.EmitSystemEvents(t.Context()))
	}
	require.Len(t, f.listDigests(chat), 1)
	f.releaseDigests()
	require.Len(t, f.listDigests(chat), 2, "four replicas emit one digest")
	f.startNextMinute()
	f.startNextMinute()

	digests := f.listDigests(chat)
	require.Len(t, digests, 3)
	assert.Equal(t, 1000, digests[1].SiteCount)
	assert.Regexp(t, `^Receivers failing: 1000, in (s\d+, ){9}s\d+ and 990 more$`, digests[1].Summary)
	reportedSites := map[string]bool{}
	for _, item := range append(digests[1].Items, digests[2].Items...) {
		reportedSites[item.Site] = true
	}
	assert.Len(t, reportedSites, siteCount)
	assert.Zero(t, f.CountRows("events WHERE octet_length(data) > 1048576"))
}

func TestEmitSystemEvents_OperatorDigestEndsWithCurrentState(t *testing.T) {
	f := newOperatorFixture(t)
	chat, receiver := f.addAlertReceiver(), f.AddReceiver(models.ReceiverInput{})
	f.holdDigests()
	for _, delta := range []health.Delta{failingDelta, {DeadLetterCount: 2}, {Succeeded: 1}, {DeadLetterCount: 3}, failingDelta} {
		f.Exec(`UPDATE postern.health SET failure_notified_at = '-infinity', dead_letters_notified_at = '-infinity'`)
		f.report(receiver, delta)
	}
	f.releaseDigests()
	digests := f.listDigests(chat)
	require.Len(t, digests, 2)
	assert.Equal(t, []string{models.SystemEventFailing, models.SystemEventDeliveryFailed}, []string{digests[0].Event, digests[1].Event})
	assert.Equal(t, 5, digests[1].Items[0].Count)
}

func TestDisableReceiver_OperatorReceiverIsReportedOnceToOthers(t *testing.T) {
	f := newOperatorFixture(t)
	revoked, other := f.addAlertReceiver(), f.addAlertReceiver()
	require.NoError(t, f.Health.DisableReceiver(t.Context(), revoked.ID, revoked.URL, "Gone."))
	f.startNextMinute()
	digests := f.listDigests(other)
	require.Len(t, digests, 1)
	assert.Equal(t, "Receivers disabled: 1, in _operator (https://chat.example). Gone.", digests[0].Summary)

	var delta health.Delta
	for range 5 {
		delta.AddOutcome(models.SystemEventDisabled, queue.Outcome{State: models.Failed, StartedAt: time.Now()})
	}
	f.report(other, delta)
	f.startNextMinute()
	assert.Equal(t, 1, f.CountRows("events"), "a failed alert causes no further alert")
}

func TestEmitSystemEvents_StoresNothingForOperatorWithoutReceivers(t *testing.T) {
	f := newOperatorFixture(t)
	f.report(f.AddReceiver(models.ReceiverInput{}), failingDelta)
	assert.Equal(t, 1, f.CountRows("events"))
	assert.Zero(t, f.CountRows("operator_alerts"))
}
