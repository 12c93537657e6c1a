package scheduler_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/history"
	"postern/models/modeltest"
	"postern/models/receivers"
	"postern/models/testsupport"
	"postern/scheduler"
	"postern/scheduler/egress"
)

func signature(secret, body string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(body))
	return fmt.Sprintf("sha256=%x", mac.Sum(nil))
}

func TestDeliver_DataArrivesUnchangedAndSigned(t *testing.T) {
	f := newFixture(t)
	const secret = "a secret of some length"
	server, receiver := f.startReceiver(respondWithStatus(204), models.ReceiverInput{Secret: new(secret)})
	datas := []string{
		`{"n":9007199254740993,"x":1.10,"e":1e400}`,
		`{"z":1,  "a":"<b>&/ ไทย Việt"}`,
		"{\"nul\":\"\\u0000\",\"half\":\"\\ud800\",\r\n\"a\":1,\"a\":2}",
		`{"big":"` + strings.Repeat("x", models.MaxDataBytes-10) + `"}`,
	}
	for i, data := range datas {
		// The first goes by way of a claim, the rest straight from their commit, and the twins by SQL.
		viaGo := f.waitUntilFinished(f.SendEvent("content.published", data))
		var viaSQL models.Receipt
		require.NoError(t, f.SQL.QueryRow(t.Context(), `SELECT postern.emit('main', 'content.published', $1)`, data).Scan(&viaSQL.ID))
		for j, delivery := range []history.DeliveryDetail{viaGo, f.waitUntilFinished(viaSQL)} {
			request := server.Requests()[2*i+j]
			require.True(t, strings.HasSuffix(request.Body, `"data":`+data+`}`))
			require.True(t, request.Body == delivery.Body, "the history shows the bytes that were sent")
			assert.Equal(t, signature(secret, request.Body), request.Header.Get("X-Deewan-Signature"))
			assert.Equal(t, receiver.ID.String(), request.Header.Get("X-Deewan-Delivery"))
			assert.Equal(t, models.Delivered, delivery.State)
			require.Len(t, delivery.AttemptLog, 1)
			assert.Contains(t, delivery.AttemptLog[0].Headers, "X-Deewan-Signature: "+signature(secret, request.Body))
		}
	}
}

func TestClassifyStatus_FollowsContract(t *testing.T) {
	f := newFixture(t)
	for i, c := range []struct {
		contract string
		status   int
		expected models.State
	}{
		{"deewan", 200, models.Delivered},
		{"deewan", 301, models.Failed},
		{"deewan", 404, models.Failed},
		{"deewan", 408, models.Pending},
		{"deewan", 429, models.Pending},
		{"deewan", 500, models.Pending},
		{"nextpdf", 307, models.Pending},
		{"nextpdf", 408, models.Failed},
		{"nextpdf", 503, models.Pending},
		{"standard", 404, models.Pending},
		{"standard", 410, models.Failed},
	} {
		name := fmt.Sprint("case", i)
		_, receiver := f.startReceiver(respondWithStatus(c.status, "Location", "https://moved.example/?token=hunter2"),
			models.ReceiverInput{Contract: &c.contract, Events: &[]string{name}, Retry: newRetryInput(3, 600)})
		delivery := f.waitForAttempt(f.SendEvent(name, `{}`))
		assert.Equal(t, c.expected, delivery.State, c)
		assert.Equal(t, c.status, *delivery.LastStatus)
		assert.Equal(t, c.expected == models.Pending, delivery.NextAttemptAt != nil)
		if c.status/100 == 3 {
			assert.Contains(t, *delivery.LastError, "redirect to https://moved.example was not followed")
			assert.NotContains(t, *delivery.LastError, "hunter2", "it goes into logs and system events")
		}
		assert.Equal(t, c.status != 410, delivery.Receiver.Enabled, c)
		assert.Equal(t, receiver.Version, delivery.Receiver.Version, "the background never causes a conflict")
	}
}

func TestDeliver_ResendAfterLastAttemptStartsNewRound(t *testing.T) {
	f := newFixture(t)
	server, _ := f.startReceiver(respondWithStatus(500), models.ReceiverInput{Contract: new("nextpdf"), Retry: newRetryInput(3, 0.01)})
	event := f.SendEvent("completed", `{}`)
	delivery := f.waitUntilFinished(event)
	require.Equal(t, 3, delivery.Attempts)
	assert.Equal(t, models.CauseRefused, delivery.Cause)

	require.NoError(t, f.Redelivery.ResendDelivery(t.Context(), f.Main, modeltest.Actor, delivery.ID))
	delivery = f.waitUntilFinished(event)
	require.Len(t, delivery.AttemptLog, 6, "a full new budget")
	for i, attempt := range delivery.AttemptLog {
		assert.Equal(t, i+1, attempt.Number)
		assert.Equal(t, delivery.Body, server.Requests()[i].Body)
	}
	letters, err := f.History.ListDeadLetters(t.Context(), f.Main, history.DeadLetterFilter{}, models.Paging{})
	require.NoError(t, err)
	require.Len(t, letters.Items, 1)
	assert.Equal(t, 3, letters.Items[0].Attempts)
	assert.False(t, letters.Items[0].Replayed, "failing again unmarks it")
	assert.Equal(t, delivery.Body, letters.Items[0].Payload)
}

func TestClassifyStatus_RetryAfterExtendsWaitUpToCap(t *testing.T) {
	f := newFixture(t)
	for header, expected := range map[string]time.Duration{"1": time.Minute, "900": 15 * time.Minute, "999999": time.Hour, "soon": time.Minute} {
		f.startReceiver(respondWithStatus(503, "Retry-After", header), models.ReceiverInput{Events: &[]string{header}})
		before := time.Now()
		next := *f.waitForAttempt(f.SendEvent(header, `{}`)).NextAttemptAt
		earliest := expected
		if expected == time.Minute {
			earliest = expected / 2 // jitter
		}
		assert.WithinRange(t, next, before.Add(earliest), time.Now().Add(expected), header)
	}
}

func TestDeliver_RereadsReceiverBeforeEachAttempt(t *testing.T) {
	for reason, change := range map[string]func(*fixture, models.Receiver){
		"disabled": func(f *fixture, receiver models.Receiver) {
			f.ChangeReceiver(receiver, models.ReceiverInput{Enabled: new(false)})
		},
		"URL has changed": func(f *fixture, receiver models.Receiver) {
			f.ChangeReceiver(receiver, models.ReceiverInput{URL: new(modeltest.GetFullURL(receiver.URL) + "/new")})
		},
		"deleted": func(f *fixture, receiver models.Receiver) {
			require.NoError(f.t, f.Receivers.DeleteReceiver(f.t.Context(), f.Main, modeltest.Actor, receiver.ID))
		},
	} {
		t.Run(reason, func(t *testing.T) {
			f := newFixture(t)
			server, receiver := f.startReceiver(respondWithStatus(500), models.ReceiverInput{Retry: newRetryInput(5, 600)})
			event := f.SendEvent("a", `{}`)
			f.waitForAttempt(event)
			change(f, receiver)
			f.AdvanceClock(time.Hour)

			delivery := f.waitUntilFinished(event)
			assert.Contains(t, *delivery.LastError, reason)
			assert.Equal(t, models.CauseChanged, delivery.Cause)
			assert.Equal(t, 1, delivery.Attempts)
			assert.Len(t, server.Requests(), 1)
			assert.Equal(t, 1, f.CountRows("dead_letters"))
			err := f.Redelivery.ResendDelivery(t.Context(), f.Main, modeltest.Actor, delivery.ID)
			assert.True(t, models.IsKind(err, models.Conflict))
			assert.ErrorContains(t, err, reason)
		})
	}
}

func TestDeliver_SecretsApplyAtOnceAndAreMasked(t *testing.T) {
	f := newFixture(t)
	const second = "the second secret of two"
	server, receiver := f.startReceiver(func(w http.ResponseWriter, request *http.Request) {
		http.Error(w, request.Header.Get("Authorization")+" tok_12345 "+second, http.StatusUnauthorized)
	}, models.ReceiverInput{Headers: &map[string]string{"Authorization": "Bearer tok_12345"}})
	f.waitUntilFinished(f.SendEvent("a", `{}`))
	f.ChangeReceiver(receiver, models.ReceiverInput{Secret: new(second), Headers: &map[string]string{"authorization": models.Masked}})
	attempt := f.waitUntilFinished(f.SendEvent("a", `{}`)).AttemptLog[0]

	request := server.Requests()[1]
	assert.Equal(t, signature(second, request.Body), request.Header.Get("X-Deewan-Signature"))
	assert.Equal(t, "Bearer tok_12345", request.Header.Get("Authorization"))
	assert.Equal(t, "**** **** ****\n", attempt.Excerpt)
	assert.Contains(t, attempt.Headers, "authorization: ****")
	for _, table := range []string{"receivers", "attempts", "audit_entries", "finished_deliveries", "dead_letters"} {
		assert.Zero(t, f.CountRows(table+" t WHERE t::text LIKE '%tok_12345%'"), table)
	}
}

func TestDeliver_SignsDuringRotation(t *testing.T) {
	f := newFixture(t)
	standard, two := f.startReceiver(respondWithStatus(200), models.ReceiverInput{Contract: new("standard")})
	deewan, one := f.startReceiver(respondWithStatus(200), models.ReceiverInput{Secret: new("the first secret of two")})
	var secret string
	for _, receiver := range []models.Receiver{two, one} {
		var err error
		_, secret, err = f.Receivers.RotateSecret(t.Context(), f.Main, modeltest.Actor, receiver.ID, receivers.DefaultOverlap)
		require.NoError(t, err)
	}
	f.SendEvent("a", `{}`)
	f.waitUntilQueueEmpty()
	for _, receiver := range []models.Receiver{two, one} {
		_, err := f.Receivers.FinishRotation(t.Context(), f.Main, modeltest.Actor, receiver.ID, 0)
		require.NoError(t, err)
	}
	f.SendEvent("a", `{}`)
	f.waitUntilQueueEmpty()

	assert.Len(t, strings.Fields(standard.Requests()[0].Header.Get("webhook-signature")), 2)
	assert.Len(t, strings.Fields(standard.Requests()[1].Header.Get("webhook-signature")), 1)
	staged, active := deewan.Requests()[0], deewan.Requests()[1]
	assert.Equal(t, signature("the first secret of two", staged.Body), staged.Header.Get("X-Deewan-Signature"))
	assert.Equal(t, signature(secret, active.Body), active.Header.Get("X-Deewan-Signature"))
}

type fakeResolver map[string]error

func (f fakeResolver) LookupNetIP(_ context.Context, _, host string) ([]netip.Addr, error) {
	return []netip.Addr{netip.MustParseAddr("10.0.0.1")}, f[strings.TrimSuffix(host, ".")]
}

func TestClassifyResponse_UnreachableDestinations(t *testing.T) {
	f := newStoppedFixture(t)
	f.start(scheduler.Config{Client: f.newClient(egress.Config{
		Resolver: fakeResolver{"gone.example": &net.DNSError{IsNotFound: true}, "outage.example": &net.DNSError{IsTemporary: true}},
		Dial: func(context.Context, string, string) (net.Conn, error) {
			t.Error("nothing may be dialled")
			return nil, errors.New("not dialled")
		},
	})})
	for i, c := range []struct {
		contract, host string
		blocked        bool
	}{
		{"deewan", "private.example", true},
		{"deewan", "gone.example", false},
		{"standard", "gone.example", false},
		{"nextpdf", "gone.example", true},
		{"nextpdf", "outage.example", false},
	} {
		name := fmt.Sprint("case", i)
		f.AddReceiver(models.ReceiverInput{URL: new("https://" + c.host), Contract: &c.contract, Events: &[]string{name}, Retry: newRetryInput(3, 600)})
		delivery := f.waitForAttempt(f.SendEvent(name, `{}`))
		assert.Nil(t, delivery.LastStatus)
		assert.Equal(t, c.blocked, delivery.State == models.Failed, c)
		assert.Equal(t, c.blocked, strings.HasPrefix(*delivery.LastError, "Blocked SSRF destination:"), c)
	}
}

func TestSendTest_ReachesOneReceiver(t *testing.T) {
	f := newFixture(t)
	tested, receiver := f.startReceiver(respondWithStatus(200), models.ReceiverInput{Events: &[]string{"other"}})
	bystander, _ := f.startReceiver(respondWithStatus(200), models.ReceiverInput{})
	id, err := f.Redelivery.SendTestEvent(t.Context(), f.Main, modeltest.Actor, receiver.ID)
	require.NoError(t, err)
	assert.True(t, f.waitUntilFinished(models.Receipt{ID: id.EventID()}).Test)
	assert.Len(t, tested.Requests(), 1)
	assert.Empty(t, bystander.Requests())
}

func TestRecord_SupersededFailureIsNoDeadLetter(t *testing.T) {
	f := newFixture(t)
	blockingHandler, unblock := testsupport.NewBlockingHandler(t, respondWithStatus(400))
	server, _ := f.startReceiver(blockingHandler, models.ReceiverInput{})
	event := f.SendEvent("a", `{}`)
	f.waitUntil("the first attempt", func() bool { return len(server.Requests()) == 1 })
	server.SetHandler(respondWithStatus(200))
	require.NoError(t, f.Redelivery.ResendDelivery(t.Context(), f.Main, modeltest.Actor, f.ListHistory(history.DeliveryFilter{ID: event.ID})[0].ID))
	unblock()

	assert.Equal(t, models.Delivered, f.waitUntilFinished(event).State)
	f.stop()
	assert.Equal(t, 1, f.CountRows("health WHERE last_failure_at IS NOT NULL AND last_dead_letter_id IS NULL"))
}
