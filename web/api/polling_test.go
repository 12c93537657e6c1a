package api_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/auth"
	"postern/models/modeltest"
	"postern/models/testsupport"
	"postern/scheduler"
	"postern/web"
	"postern/web/receiver"
	"postern/web/webtest"
)

// pollingFixture is an app with one polling receiver. Its client has a manage key.
type pollingFixture struct {
	client
	app     *webtest.App
	db      *modeltest.Database
	service *scheduler.Poller
	// poller has the receiver's poll token.
	poller       client
	path, secret string
}

// newPollingFixture starts no scheduler, like a process with the role web. At most one poll may wait.
func newPollingFixture(t *testing.T, fields string) *pollingFixture {
	t.Parallel()
	f := &pollingFixture{}
	f.app = webtest.New(t, func(config *web.Config) {
		f.service = scheduler.NewPoller(scheduler.PollerConfig{Stores: config.Store, Log: config.Log, MaxWaiting: 1})
		config.Poller = f.service
	})
	f.client, f.db = newClient(t, f.app), modeltest.OpenDatabase(t, f.app.DatabaseURL)
	created := f.call("POST /receivers", `{"transport":"poll","timeout_seconds":120`+fields+`}`).requireStatus(201)
	f.path, f.secret, f.poller = "/receivers/"+created.getField("id"), created.getField("secret"), f.withKey(created.getField("poll_token"))
	return f
}

func (f *pollingFixture) emit(n int) {
	f.call("POST /events", fmt.Sprintf(`{"event":"content.published","data":{"n": %d}}`, n)).requireStatus(202)
}

func (f *pollingFixture) poll(body string) apiResponse {
	f.t.Helper()
	return f.poller.call("POST "+f.path+"/poll", body)
}

// fetchOne waits for exactly one item, and returns its delivery's id.
func (f *pollingFixture) fetchOne() string {
	f.t.Helper()
	response := f.poll(`{"wait_seconds":30}`).requireStatus(200)
	require.Equal(f.t, "1", response.getField("items.#"))
	return response.getField("items.0.delivery_id")
}

func (f *pollingFixture) requireNoItems() {
	f.t.Helper()
	require.JSONEq(f.t, `{"items":[]}`, f.poll("").requireStatus(200).body)
}

func (f *pollingFixture) acknowledge(id string) {
	f.t.Helper()
	f.poller.call("POST "+f.path+"/ack", `{"delivery_ids":["`+id+`"]}`).requireStatus(204)
}

func (f *pollingFixture) expireAttempts() {
	f.db.Exec(`UPDATE postern.polled_deliveries SET settle_at = now()`)
}

// startWaitingPoll returns once a poll is waiting: of two concurrent ones, the other has got 429.
func (f *pollingFixture) startWaitingPoll() <-chan apiResponse {
	responses := make(chan apiResponse, 2)
	for range 2 {
		request, err := http.NewRequestWithContext(f.t.Context(), http.MethodPost, f.origin+mainSite+f.path+"/poll", strings.NewReader(`{"wait_seconds":30}`))
		require.NoError(f.t, err)
		request.Header.Set("Authorization", "Bearer "+f.poller.key)
		go func() {
			result := apiResponse{t: f.t}
			if response, err := httpClient.Do(request); err == nil {
				body, _ := io.ReadAll(response.Body)
				_ = response.Body.Close()
				result.status, result.header, result.body = response.StatusCode, response.Header, string(body)
			}
			responses <- result
		}()
	}
	assert.NotEmpty(f.t, (<-responses).requireStatus(429).header.Get("Retry-After"))
	return responses
}

func TestPoll_ReturnsSignedRequestAndAckDelivers(t *testing.T) {
	f := newPollingFixture(t, `,"contract":"standard","headers":{"X-Token":"extra-value"},"filter":"$.n > 1"`)
	stored := f.get(f.path)
	assert.Equal(t, []string{"", "7"}, []string{stored.getField("url"), stored.getField("disable_after_days")})
	f.emit(1)
	f.emit(2)
	f.secret = f.call("POST "+f.path+"/rotate", `{"overlap_seconds":0}`).requireStatus(200).getField("secret")

	fetched := f.poll("").requireStatus(200)
	require.Equal(t, "1", fetched.getField("items.#"))
	header := http.Header{}
	for _, name := range []string{"webhook-id", "webhook-timestamp", "webhook-signature"} {
		header.Set(name, fetched.getField("items.0.headers."+name))
	}
	verifier, err := receiver.NewVerifier(receiver.Config{Contract: receiver.Standard, Secrets: []string{f.secret}, Site: receiver.AnySite})
	require.NoError(t, err)
	event, err := verifier.Verify(header, []byte(fetched.getField("items.0.body")))
	require.NoError(t, err)
	assert.Equal(t, `{"n": 2}`, string(event.Data))
	assert.Equal(t, "extra-value", fetched.getField("items.0.headers.X-Token"))
	f.requireNoItems()

	id := fetched.getField("items.0.delivery_id")
	f.acknowledge(id)
	f.acknowledge(id)
	delivery := f.get("/deliveries/" + id)
	assert.Equal(t, []string{"delivered", "1", fetched.getField("items.0.body")},
		[]string{delivery.getField("state"), delivery.getField("attempts"), delivery.getField("body")})
	assert.Contains(t, delivery.getField("attempt_log.0.headers"), header.Get("webhook-signature"))
	assert.NotContains(t, delivery.body, "extra-value")

	f.app.RunScheduler()
	f.waitForField(f.path+"/health", "backlog", "0")
	testsupport.WaitUntil(t, "health", func() bool { return f.get(f.path+"/health").getField("last_success_at") != "null" })
	assert.NotEqual(t, "null", f.get(f.path+"/health").getField("last_polled_at"))
	f.call("POST /deliveries/"+id+"/resend", "").requireStatus(202)
	assert.Equal(t, id, f.fetchOne())
}

func TestPoll_UnacknowledgedItemUsesAttempt(t *testing.T) {
	f := newPollingFixture(t, `,"retry":{"attempts":2,"base_seconds":0.001}`)
	f.app.RunScheduler()
	id := f.call("POST "+f.path+"/test", "").requireStatus(202).getField("delivery_id")
	f.addReceiver(newReceiverServer(t, 200).URL, `,"events":["probe"]`)
	f.call("PATCH "+f.path, `{"version":1,"events":["content.*"]}`).requireStatus(200)
	f.emitAndWait(`{"event":"probe","data":{}}`)
	f.acknowledge(id)
	unfetched := f.get("/deliveries/" + id)
	assert.Equal(t, []string{"pending", "0"}, []string{unfetched.getField("state"), unfetched.getField("attempts")})

	for attempt := range 2 {
		require.Equal(t, id, f.fetchOne())
		f.expireAttempts()
		f.waitForField("/deliveries/"+id, "attempts", fmt.Sprint(attempt+1))
		f.acknowledge(id) // too late
	}
	letter := f.get("/dead-letters/" + id)
	assert.Equal(t, "transport", letter.getField("cause"))
	assert.Contains(t, letter.getField("last_error"), "did not acknowledge it within 2m0s")
}

func TestPoll_AckOfLockedDeliveryIsRecordedLater(t *testing.T) {
	f := newPollingFixture(t, "")
	f.emit(1)
	id := f.fetchOne()
	lock := f.db.Begin(`SELECT FROM postern.queue FOR UPDATE`)
	f.acknowledge(id)
	require.NoError(t, lock.Rollback(t.Context()))
	f.app.RunScheduler()
	f.waitForField("/deliveries/"+id, "state", "delivered")
	testsupport.WaitUntil(t, "no polled attempt", func() bool { return f.db.CountRows("polled_deliveries") == 0 })
}

func TestPoll_ConcurrentWriteIsNoInternalError(t *testing.T) {
	f := newPollingFixture(t, "")
	f.requireNoItems()
	f.db.Exec(`UPDATE postern.receiver_polls SET last_polled_at = now() - interval '1 minute'`)
	f.db.Begin(`SELECT FROM postern.receiver_polls FOR UPDATE`)
	f.emit(1)
	id := f.fetchOne()
	lock := f.db.Begin(`SELECT FROM postern.polled_deliveries FOR UPDATE`)
	f.poller.call("POST "+f.path+"/ack", `{"delivery_ids":["`+id+`"]}`).requireProblem(429, "", "Try again")
	require.NoError(t, lock.Rollback(t.Context()))
	f.acknowledge(id)
	assert.Equal(t, "delivered", f.get("/deliveries/"+id).getField("state"))
}

func TestPoll_RespectsPauseOrderAndLimit(t *testing.T) {
	f := newPollingFixture(t, `,"paused":true,"ordered":true`)
	for n := range 4 {
		f.emit(n)
	}
	f.requireNoItems()
	waiting := f.startWaitingPoll()
	f.call("PATCH "+f.path, `{"version":1,"paused":false}`).requireStatus(200)
	first := (<-waiting).requireStatus(200)
	assert.Contains(t, first.getField("items.0.body"), `{"n": 0}`)
	assert.Equal(t, "1", first.getField("items.#"))
	f.requireNoItems()
	f.acknowledge(first.getField("items.0.delivery_id"))

	f.call("PATCH "+f.path, `{"version":2,"ordered":false}`).requireStatus(200)
	next := f.poll(`{"limit":2}`)
	assert.Equal(t, "2", next.getField("items.#"))
	assert.Contains(t, next.getField("items.0.body"), `{"n": 1}`)
	f.poll(`{"limit":101}`).requireProblem(422, "limit", "100")
	f.poll(`{"wait_seconds":31}`).requireProblem(422, "wait_seconds", "30")
	f.poller.call("POST "+f.path+"/ack", `{}`).requireProblem(422, "delivery_ids", "list")
}

func TestPoll_WaitEnds(t *testing.T) {
	for name, c := range map[string]struct {
		act               func(*pollingFixture)
		status, itemCount int
	}{
		"on an event from SQL": {func(f *pollingFixture) { f.db.Exec(`SELECT postern.emit('main', 'a', '{}')`) }, 200, 1},
		"at shutdown":          {func(f *pollingFixture) { f.service.StopWaiting() }, 200, 0},
		"on a new token":       {func(f *pollingFixture) { f.call("POST "+f.path+"/poll-token", "").requireStatus(200) }, 401, 0},
		"on deletion":          {func(f *pollingFixture) { f.call("DELETE "+f.path, "").requireStatus(204) }, 401, 0},
		"on disabling":         {func(f *pollingFixture) { f.call("PATCH "+f.path, `{"version":1,"enabled":false}`).requireStatus(200) }, 409, 0},
	} {
		t.Run(name, func(t *testing.T) {
			f := newPollingFixture(t, "")
			waiting := f.startWaitingPoll()
			testsupport.WaitUntil(t, "no connection in use", func() bool { return f.store.DB.Pool.Stat().AcquiredConns() == 0 })
			c.act(f)
			select {
			case response := <-waiting:
				assert.Equal(t, c.itemCount, strings.Count(response.requireStatus(c.status).body, "delivery_id"))
			case <-time.After(25 * time.Second):
				require.FailNow(t, "the poll is still waiting")
			}
		})
	}
}

func TestPollToken_OpensOnlyItsReceiverAndIsShownOnce(t *testing.T) {
	f := newPollingFixture(t, "")
	other := f.withHeader("Idempotency-Key", "k").call("POST /receivers", `{"transport":" Poll "}`).requireStatus(201)
	otherPath, otherToken := "/receivers/"+other.getField("id"), other.getField("poll_token")
	pushPath := "/receivers/" + f.addReceiver("https://receiver.example/", "")
	_, err := f.store.Sites.CreateSite(t.Context(), modeltest.Actor, "other")
	require.NoError(t, err)
	for _, route := range []string{
		"POST " + otherPath + "/poll", "POST " + otherPath + "/ack", "POST " + pushPath + "/poll", "POST /api/v1/sites/other" + f.path + "/poll",
		"GET " + f.path, "GET /deliveries", "POST /events", "POST " + f.path + "/poll-token",
	} {
		f.poller.call(route, "").requireStatus(401)
	}
	for _, key := range []string{"", f.key, f.newAllSitesKey(auth.ScopeManage)} {
		f.withKey(key).call("POST "+f.path+"/poll", "").requireProblem(401, "", "poll_token")
		f.withKey(key).call("POST "+pushPath+"/ack", "").requireStatus(401)
	}
	f.emit(1)
	id := f.fetchOne()
	f.withKey(otherToken).call("POST "+otherPath+"/ack", `{"delivery_ids":["`+id+`"]}`).requireStatus(204)
	assert.Equal(t, "pending", f.get("/deliveries/"+id).getField("state"))

	assert.NotContains(t, f.get(otherPath).body+f.get("/receivers").body+f.get("/audit").body, otherToken)
	assert.Zero(t, f.db.CountRows("receivers r WHERE strpos(r::text, '"+otherToken+"') > 0"))
	repeatCreation := func() string {
		return f.withHeader("Idempotency-Key", "k").call("POST /receivers", `{"transport":" Poll "}`).getField("poll_token")
	}
	assert.Equal(t, otherToken, repeatCreation())
	replacement := f.call("POST "+otherPath+"/poll-token", "").requireStatus(200).getField("poll_token")
	assert.Empty(t, repeatCreation())
	f.withKey(otherToken).call("POST "+otherPath+"/poll", "").requireStatus(401)
	f.withKey(replacement).call("POST "+otherPath+"/poll", "").requireStatus(200)
	f.call("POST "+pushPath+"/poll-token", "").requireProblem(409, "", "transport poll")
}

func TestDisableUnpolledReceivers_CountsDaysSinceLastPoll(t *testing.T) {
	f := newPollingFixture(t, "")
	f.app.RunScheduler()
	f.requireNoItems()
	f.emit(1)
	f.db.Exec(`UPDATE postern.receivers SET updated_at = now() - interval '30 days'`)
	for _, step := range []struct{ idleFor, expectedEnabled string }{{"6 days 22 hours", "true"}, {"7 days 2 hours", "false"}} {
		f.db.Exec(`UPDATE postern.receiver_polls SET last_polled_at = now() - $1::text::interval`, step.idleFor)
		require.NoError(t, f.store.Health.DisableUnpolledReceivers(t.Context()))
		require.Equal(t, step.expectedEnabled, f.get(f.path).getField("enabled"))
	}
	assert.Contains(t, f.get(f.path).getField("disabled_reason"), "has not polled since")
	f.waitForField("/dead-letters", "items.0.cause", "receiver_changed")

	f.call("PATCH "+f.path, `{"version":1,"enabled":true}`).requireStatus(200)
	require.NoError(t, f.store.Health.DisableUnpolledReceivers(t.Context()))
	f.call("POST /dead-letters/replay", `{"all":true}`).requireStatus(202)
	f.fetchOne()
}

func TestPoll_BatchIsOneItemAndShowsInHistory(t *testing.T) {
	f := newPollingFixture(t, `,"contract":"custom","template":"{{events[*].data.n}}","batch":{"quiet_seconds":3600,"max_events":2}`)
	f.emit(1)
	f.requireNoItems()
	waiting := f.startWaitingPoll()
	f.emit(2)
	fetched := (<-waiting).requireStatus(200)
	assert.Equal(t, "[1,2]", fetched.getField("items.0.body"))
	f.acknowledge(fetched.getField("items.0.delivery_id"))

	batchID, listed := fetched.getField("items.0.headers.webhook-id"), f.get("/deliveries?state=delivered")
	memberIDs := []string{listed.getField("items.1.id"), listed.getField("items.0.id")}
	for i, id := range memberIDs {
		assert.Equal(t, batchID, listed.getField(fmt.Sprintf("items.%d.batch_id", i)))
		delivery := f.get("/deliveries/" + id)
		assert.Equal(t, "[1,2]", delivery.getField("body"))
		assert.Equal(t, batchID, delivery.getField("attempt_log.0.batch_id"))
		assert.JSONEq(t, fmt.Sprintf(`[{"id":%q,"delivery_ids":[%q,%q]}]`, batchID, memberIDs[0], memberIDs[1]), delivery.getField("batches"))
	}
}

func TestReceivers_ValidateTransportAndBatch(t *testing.T) {
	f := newPollingFixture(t, `,"contract":"custom","batch":{"quiet_seconds":30}`)
	const custom = `{"url":"https://receiver.example/","contract":"custom","batch":`
	for _, c := range []struct{ body, field, words string }{
		{`{"transport":"pull"}`, "transport", "push or poll"},
		{`{"transport":"poll","url":"https://receiver.example/"}`, "url", "no URL"},
		{`{"transport":"poll","contract":"slack"}`, "transport", "cannot poll"},
		{`{"url":"https://receiver.example/","batch":{"quiet_seconds":1}}`, "batch", "one event"},
		{custom + `{}}`, "batch.quiet_seconds", "max_wait_seconds"},
		{custom + `{"quiet_seconds":-1}}`, "batch.quiet_seconds", "86400"},
		{custom + `{"quiet_seconds":"x"}}`, "batch.quiet_seconds", "number"},
		{custom + `{"quiet_seconds":9,"max_wait_seconds":8}}`, "batch.max_wait_seconds", "below"},
		{custom + `{"quiet_seconds":1,"max_events":1001}}`, "batch.max_events", "1000"},
	} {
		f.call("POST /receivers", c.body).requireProblem(422, c.field, c.words)
	}
	f.call("PATCH "+f.path, `{"version":1,"transport":"push","url":"https://receiver.example/"}`).requireProblem(422, "transport", "cannot be changed")
	unchanged := f.call("PATCH "+f.path, f.get(f.path).body).requireStatus(200)
	assert.Equal(t, "1", unchanged.getField("version"))
	assert.JSONEq(t, `{"quiet_seconds":30,"max_wait_seconds":300,"max_events":1000}`, unchanged.getField("batch"))
	assert.NotEqual(t, "null", f.call("PATCH "+f.path, `{"version":1,"description":"a"}`).requireStatus(200).getField("batch"))
	assert.Equal(t, "null", f.call("PATCH "+f.path, `{"version":2,"batch":null}`).requireStatus(200).getField("batch"))
}

func TestReplacePollToken_WithholdsSavedCredentialsUntilEnteredAgain(t *testing.T) {
	const headers, secrets = `"headers":{"X-Token":"header-value"}`, `"template_secrets":{"a":"secret-value"}`
	f := newPollingFixture(t, `,"contract":"custom","content_type":"text","template":"{{secrets.a}}",`+headers+","+secrets)
	f.emit(1)
	token := f.call("POST "+f.path+"/poll-token", "").requireStatus(200).getField("poll_token")
	f.poll("").requireStatus(401)
	f.poller = f.withKey(token)
	f.call("PATCH "+f.path, f.get(f.path).body).requireStatus(200)

	for _, step := range []struct{ fields, expectedWithheld string }{
		{`"headers":{"X-Token":"****","X-Other":"other-value"},"description":"a"`, `["headers","template_secrets"]`},
		{secrets, `["headers"]`},
	} {
		updated := f.call("PATCH "+f.path, `{"version":`+f.get(f.path).getField("version")+","+step.fields+"}").requireStatus(200)
		assert.JSONEq(t, step.expectedWithheld, updated.getField("withheld_credentials"))
		f.poll("").requireProblem(409, "", "entered again")
	}
	f.call("PATCH "+f.path, `{"version":`+f.get(f.path).getField("version")+","+headers+"}").requireStatus(200)
	fetched := f.poll("").requireStatus(200)
	assert.Equal(t, []string{"header-value", "secret-value"}, []string{fetched.getField("items.0.headers.X-Token"), fetched.getField("items.0.body")})
}

func TestPoll_BoundsRenderedBodies(t *testing.T) {
	const eventCount, dataBytes = 100, 20_000
	// Each body has 140,000 bytes, so 59 fit in 8 MiB.
	f := newPollingFixture(t, `,"contract":"custom","content_type":"text","max_in_flight":100,"template":"`+strings.Repeat("{{data.a}}", 7)+`"`)
	event := `{"event":"content.published","data":{"a":"` + strings.Repeat("a", dataBytes) + `"}}`
	for range eventCount {
		f.call("POST /events", event).requireStatus(202)
	}
	for _, expectedCount := range []string{"59", "41"} {
		assert.Equal(t, expectedCount, f.poll(`{"limit":100}`).requireStatus(200).getField("items.#"))
	}
	assert.Equal(t, eventCount, f.db.CountRows("polled_deliveries"))
	assert.Zero(t, f.db.CountRows("delivery_attempts"), "a released delivery uses no attempt")
}

func TestDeadLetter_OfBatchMemberHasBodyThatWasSent(t *testing.T) {
	f := newPollingFixture(t, `,"contract":"custom","template":"{{events[*].data.n}}","retry":{"attempts":1},"batch":{"quiet_seconds":3600,"max_events":2}`)
	f.emit(1)
	f.emit(2)
	f.fetchOne()
	f.expireAttempts()
	f.app.RunScheduler()
	f.waitForField("/dead-letters", "items.#", "2")
	letters := f.get("/dead-letters")
	for _, item := range []string{"items.0.", "items.1."} {
		assert.Equal(t, "[1,2]", letters.getField(item+"payload"))
		assert.Equal(t, "[1,2]", f.get("/dead-letters/"+letters.getField(item+"id")).getField("payload"))
	}

	f.db.Exec(`UPDATE postern.events SET erased_at = now() WHERE id = $1`, letters.getField("items.0.event_id"))
	assert.Regexp(t, `^\[[12]\]$`, f.get("/dead-letters/"+letters.getField("items.1.id")).getField("payload"))
}
