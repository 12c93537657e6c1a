package scheduler_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/testsupport"
	"postern/models/testsupport/authmock"
	"postern/scheduler"
	"postern/scheduler/egress"
	"postern/scheduler/schedulertest"
)

func newOAuth2Input(auth *models.ReceiverAuth) models.ReceiverInput {
	return models.ReceiverInput{Auth: models.NewNullable(auth), Retry: newRetryInput(3, 3600)}
}

func TestSend_BasicAuthFromURL(t *testing.T) {
	f := newFixture(t)
	server := testsupport.NewRecordingReceiver(t, func(w http.ResponseWriter, r *http.Request) {
		username, password, _ := r.BasicAuth()
		fmt.Fprint(w, username, " ", password == "p@ss", " ", password, " ", r.Header.Get("Authorization"))
	})
	f.AddReceiver(models.ReceiverInput{URL: new(strings.Replace(server.URL, "//", "//hook:p%40ss@", 1) + "/in")})

	attempt := f.waitUntilFinished(f.SendEvent("a", `{}`)).AttemptLog[0]
	assert.Equal(t, "hook true **** Basic ****", attempt.Excerpt)
	assert.Contains(t, attempt.Headers, "Authorization: ****\n")
}

func TestSend_OAuth2FetchesOnceAndRenewsOnceAfter401(t *testing.T) {
	f, tokens := newFixture(t), authmock.NewTokenServer(t, false)
	f.startReceiver(tokens.RequireToken, newOAuth2Input(tokens.NewAuth()))
	for round := 1; round <= 2; round++ {
		f.emitEvents(f.Stores, 40)
		f.waitUntilQueueEmpty()
		assert.Equal(t, 40*round, f.CountRows(`finished_deliveries WHERE state = 'delivered' AND attempts = 1`))
		assert.Len(t, tokens.Requests(), round)
		tokens.RevokeToken()
	}

	attempt := f.waitUntilFinished(f.SendEvent("a", `{}`)).AttemptLog[0]
	assert.Equal(t, "received Bearer ****", attempt.Excerpt)
	assert.Contains(t, attempt.ResponseHeaders, "X-Request-Echo: Bearer ****\n")
}

func TestSend_OAuth2Second401IsTheOutcome(t *testing.T) {
	f, tokens := newFixture(t), authmock.NewTokenServer(t, true)
	server, _ := f.startReceiver(respondWithStatus(401), newOAuth2Input(tokens.NewAuth()))

	assert.Equal(t, 401, *f.waitForAttempt(f.SendEvent("a", `{}`)).AttemptLog[0].Status)
	requests := server.Requests()
	require.Len(t, requests, 2)
	assert.NotEqual(t, requests[0].Header.Get("Authorization"), requests[1].Header.Get("Authorization"))
}

func TestSend_OAuth2FailureIsExplainedAndRetried(t *testing.T) {
	f, tokens := newFixture(t), authmock.NewTokenServer(t, false)
	auth := tokens.NewAuth()
	auth.ClientSecret = "mistyped"
	server, receiver := f.startReceiver(tokens.RequireToken, newOAuth2Input(auth))
	event := f.SendEvent("a", `{}`)

	delivery := f.waitForAttempt(event)
	assert.Equal(t, models.Pending, delivery.State)
	assert.Equal(t, "No OAuth2 token from "+tokens.URL+". The token endpoint responded 401 Unauthorized: invalid_client: Unknown client or wrong secret.",
		*delivery.AttemptLog[0].Error)
	assert.Empty(t, server.Requests())

	f.ChangeReceiver(receiver, newOAuth2Input(tokens.NewAuth()))
	f.AdvanceClock(24 * time.Hour)
	assert.Equal(t, models.Delivered, f.waitUntilFinished(event).State)
}

func TestSend_OAuth2TokenRequestPassesAddressGuard(t *testing.T) {
	f, tokens := newStoppedFixture(t), authmock.NewTokenServer(t, false)
	server, _ := f.startReceiver(tokens.RequireToken, newOAuth2Input(tokens.NewAuth()))
	rule, err := egress.ParseRule(strings.TrimPrefix(server.URL, "http://"))
	require.NoError(t, err)
	client, err := egress.New(egress.Config{Allow: []egress.Rule{rule}})
	require.NoError(t, err)
	t.Cleanup(client.Close)
	schedulertest.Run(t, f.Stores, client)

	assert.Equal(t, models.CauseBlocked, f.waitUntilFinished(f.SendEvent("a", `{}`)).Cause)
	assert.Empty(t, tokens.Requests())
	assert.Empty(t, server.Requests())
}

func TestSend_ClientCertificateServesOnlyItsReceiver(t *testing.T) {
	f := newStoppedFixture(t)
	certificatePEM, keyPEM := authmock.NewCertificate(t, "cms", time.Now().Add(time.Hour))
	serverURL, caFile := authmock.NewMutualTLSServer(t, certificatePEM)
	f.start(scheduler.Config{Client: f.newClient(egress.Config{CAFile: caFile})})
	f.AddReceiver(models.ReceiverInput{URL: &serverURL, Events: &[]string{"with"}, ClientCertificate: new(certificatePEM + keyPEM)})
	f.AddReceiver(models.ReceiverInput{URL: &serverURL, Events: &[]string{"without"}, Retry: newRetryInput(1, 1)})

	assert.Equal(t, "hello cms", f.waitUntilFinished(f.SendEvent("with", `{}`)).AttemptLog[0].Excerpt)
	rejected := f.waitUntilFinished(f.SendEvent("without", `{}`))
	assert.Equal(t, models.CauseTransport, rejected.Cause)
	assert.Equal(t, "The server did not accept the client certificate, or needs one: certificate required", *rejected.AttemptLog[0].Error)
}

func TestChecker_AuthenticatesWithOneToken(t *testing.T) {
	f, tokens := newStoppedFixture(t), authmock.NewTokenServer(t, false)
	server, receiver := f.startReceiver(tokens.RequireToken, newOAuth2Input(tokens.NewAuth()))
	target, err := f.Receivers.GetTarget(t.Context(), f.Main, receiver.ID)
	require.NoError(t, err)

	report := scheduler.Checker(f.newClient(egress.Config{}))(t.Context(), target, "")
	assert.Equal(t, "200 OK: received Bearer ****", report.Probes[0].Response)
	assert.Greater(t, len(server.Requests()), 1)
	assert.Len(t, tokens.Requests(), 1)
}
