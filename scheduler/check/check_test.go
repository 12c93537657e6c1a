package check_test

import (
	"context"
	"database/sql"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/contract"
	"postern/models/dbtest"
	"postern/models/testsupport"
	"postern/scheduler/check"
	"postern/scheduler/egress"
	"postern/web/receiver"
)

func TestMain(m *testing.M) { dbtest.Main(m) }

// startReceiver starts handler, and returns it as a target with a client that lets
// the site main, and no other, reach it.
func startReceiver(t *testing.T, c *contract.Contract, handler http.Handler) (*egress.Client, check.Target) {
	t.Helper()
	server := testsupport.NewRecordingReceiver(t, handler.ServeHTTP)
	address, err := url.Parse(server.URL)
	require.NoError(t, err)
	rule, err := egress.ParseRule("main=" + address.Host)
	require.NoError(t, err)
	client, err := egress.New(egress.Config{Allow: []egress.Rule{rule}})
	require.NoError(t, err)
	t.Cleanup(client.Close)
	key, err := c.Key(secret)
	require.NoError(t, err)
	return client, check.Target{Site: "main", URL: address, Contract: c, Key: key, Timeout: testsupport.WaitTimeout}
}

func listProbeNames(report models.CheckReport, result models.ProbeResult) (names []string) {
	for _, probe := range report.Probes {
		if probe.Result == result {
			names = append(names, string(probe.Name))
		}
	}
	return names
}

func TestRun_PassesReferenceReceiver(t *testing.T) {
	t.Parallel()
	for c, notApplicable := range map[*contract.Contract][]string{
		contract.Deewan:   {"Stale timestamp", "Tampered timestamp"},
		contract.NextPDF:  nil,
		contract.Standard: {"Another site"},
	} {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			db, err := sql.Open("pgx", dbtest.URL(t))
			require.NoError(t, err)
			t.Cleanup(func() { assert.NoError(t, db.Close()) })
			_, err = db.ExecContext(t.Context(), receiver.Schema)
			require.NoError(t, err)
			var effects atomic.Int32
			count := receiver.Inbox{DB: db}.Once(func(context.Context, *sql.Tx, receiver.Event) error {
				effects.Add(1)
				return nil
			})
			client, target := startReceiver(t, c, newVerifier(t, c, keepConfig).Handler(count))

			report := check.Run(t.Context(), client, target)

			assert.True(t, report.Passed(), report)
			assert.Len(t, report.Probes, 9)
			assert.Equal(t, notApplicable, listProbeNames(report, models.ProbeNotApplicable))
			assert.Contains(t, report.Limitations, "exactly two effects")
			assert.EqualValues(t, 2, effects.Load())
		})
	}
}

func TestRun_DetectsFaultyReceivers(t *testing.T) {
	t.Parallel()
	deewan, nextPDF, standard := contract.Deewan, contract.NextPDF, contract.Standard
	correct := func(c *contract.Contract) *receiver.Verifier { return newVerifier(t, c, keepConfig) }
	const forged = "Wrong signature, Changed bytes, Tampered timestamp"

	for name, test := range map[string]struct {
		contract *contract.Contract
		handler  http.Handler
		failed   string
	}{
		"accepts anything": {deewan, respondWith(200, ""), "Wrong signature, Changed bytes, Another site, Unsupported event"},

		"ignores signatures":        {nextPDF, handleBadSignatureWith(correct(nextPDF), respondWith(200, "")), forged},
		"crashes on bad signatures": {nextPDF, handleBadSignatureWith(correct(nextPDF), respondWith(500, "")), forged},
		"closes on bad signatures":  {nextPDF, handleBadSignatureWith(correct(nextPDF), abortConnection), forged},
		"redirects bad signatures":  {nextPDF, handleBadSignatureWith(correct(nextPDF), respondWith(302, "")), forged},
		"throttles bad signatures":  {nextPDF, handleBadSignatureWith(correct(nextPDF), respondWith(429, "")), forged},
		"disables itself":           {standard, handleBadSignatureWith(correct(standard), respondWith(410, "")), forged},

		"verifies re-encoded JSON":        {deewan, verifyReencodedJSON(correct(deewan)), "Changed bytes"},
		"accepts any site":                {deewan, newVerifier(t, deewan, allowAnySite).Handler(ignoreEvent), "Another site"},
		"accepts any event":               {standard, newVerifier(t, standard, allowAnyEvent).Handler(ignoreEvent), "Unsupported event"},
		"accepts old nextpdf":             {nextPDF, newVerifier(t, nextPDF, allowAnyAge).Handler(ignoreEvent), "Stale timestamp"},
		"accepts old standard":            {standard, newVerifier(t, standard, allowAnyAge).Handler(ignoreEvent), "Stale timestamp"},
		"rejects duplicates":              {nextPDF, rejectDuplicates(correct(nextPDF), getEventID), "Same id again"},
		"deduplicates on the receiver ID": {deewan, rejectDuplicates(correct(deewan), getDeliveryHeader), "Same id again, New id"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			client, target := startReceiver(t, test.contract, test.handler)

			report := check.Run(t.Context(), client, target)

			assert.False(t, report.Passed())
			assert.Equal(t, test.failed, strings.Join(listProbeNames(report, models.ProbeFailed), ", "))
			assert.Contains(t, report.Summary.String(), "The receiver failed")
		})
	}
}

func TestRun_StopsIfValidEventIsNotAcknowledged(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		site     string
		handler  http.HandlerFunc
		requests int
		advice   string
	}{
		"rejected":     {"main", respondWith(401, ""), 1, "this secret"},
		"server error": {"main", respondWith(500, ""), 1, "its log"},
		"no response":  {"main", abortConnection, 1, "is running"},
		"blocked":      {"other", respondWith(200, ""), 0, "public HTTPS address"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var requests atomic.Int32
			client, target := startReceiver(t, contract.NextPDF, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				requests.Add(1)
				test.handler(w, r)
			}))
			target.Site = test.site

			report := check.Run(t.Context(), client, target)

			assert.False(t, report.Passed())
			assert.Contains(t, report.Summary.String(), "not acknowledged")
			assert.Contains(t, report.Probes[0].Advice.String(), test.advice)
			assert.Len(t, listProbeNames(report, models.ProbeSkipped), 8)
			assert.EqualValues(t, test.requests, requests.Load())
		})
	}
}

func TestRun_SendsConfiguredEventAndHeaders(t *testing.T) {
	t.Parallel()
	events := make(chan receiver.Event, 9)
	handler := newVerifier(t, contract.Deewan, allowAnyEvent).Handler(func(_ context.Context, event receiver.Event) error {
		events <- event
		return nil
	})
	client, target := startReceiver(t, contract.Deewan, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "Bearer token", r.Header.Get("Authorization"))
		handler.ServeHTTP(w, r)
	}))
	target.Event, target.Headers = "media.deleted", []contract.Header{{Name: "Authorization", Value: "Bearer token"}}

	check.Run(t.Context(), client, target)

	require.NotEmpty(t, events)
	first := <-events
	assert.Equal(t, "media.deleted", first.Name)
	assert.JSONEq(t, `{"media_id":"postern-check-m1","version":2}`, string(first.Data))
}

func TestRun_FormatsResponseAsOnePrintableLine(t *testing.T) {
	t.Parallel()
	client, target := startReceiver(t, contract.Deewan, respondWith(400, "ไทย\r\n\u202eViệt\x1b"+strings.Repeat("x", 5000)))

	response := check.Run(t.Context(), client, target).Probes[0].Response

	assert.True(t, strings.HasPrefix(response, "400 Bad Request: ไทย Việt"), response)
	assert.NotContains(t, response, "\x1b")
	assert.Less(t, len(response), 300)
}

func TestRun_RedactsEchoedCredentials(t *testing.T) {
	t.Parallel()
	client, target := startReceiver(t, contract.Deewan, respondWith(401, "hunter2 has expired"))
	target.Mask = strings.NewReplacer("hunter2", "•••").Replace

	assert.Equal(t, "401 Unauthorized: ••• has expired", check.Run(t.Context(), client, target).Probes[0].Response)
}

func TestRun_CancelledRunDoesNotPass(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	verifier := newVerifier(t, contract.Deewan, keepConfig)
	client, target := startReceiver(t, contract.Deewan, handleBadSignatureWith(verifier, func(http.ResponseWriter, *http.Request) { cancel() }))

	report := check.Run(ctx, client, target)

	assert.False(t, report.Passed())
	assert.Contains(t, report.Summary.String(), "stopped")
}

func TestRun_DoesNotBlameReceiverForLocalFailure(t *testing.T) {
	t.Parallel()
	_, target := startReceiver(t, contract.Deewan, respondWith(200, ""))
	rule, err := egress.ParseRule(target.URL.Host)
	require.NoError(t, err)
	client, err := egress.New(egress.Config{
		Allow: []egress.Rule{rule},
		Dial:  func(context.Context, string, string) (net.Conn, error) { return nil, syscall.EMFILE },
	})
	require.NoError(t, err)

	assert.Contains(t, check.Run(t.Context(), client, target).Probes[0].Advice.String(), "not at the receiver")
}
