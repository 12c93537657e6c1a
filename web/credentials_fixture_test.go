package web_test

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/auth"
	"postern/models/history"
	"postern/models/modeltest"
	"postern/models/redelivery"
	"postern/models/testsupport"
	"postern/scheduler"
	"postern/scheduler/egress"
	"postern/scheduler/schedulertest"
	"postern/web"
	"postern/web/webtest"
)

const (
	pathMarker     = "Kq7Zr9Xw4Lb8Tj5M"
	queryMarker    = "3Hs6Vd2Pn9Fy7Gc4"
	authMarker     = "Mk4Yp7Cs2Nh9Df6W"
	templateMarker = "Tz5Hc8Jn3Vq7Re2X"
	headerMarker   = "Bw8Ru3Le6Qa1Zx5J"
	secretMarker   = "bWFya2VyLW9mLXRoZS1zaWduaW5nLXNlY3JldA00"
)

// markerFixture is an app with a marker in every kind of credential, and a history of responses that repeat them.
type markerFixture struct {
	*webtest.App
	t  *testing.T
	db *modeltest.Database
	// idsByCollection is keyed by the path segment that precedes :id in a route.
	idsByCollection map[string][]string
	stopScheduler   func()

	mu sync.Mutex
	// markers maps each marker to its kind of credential.
	markers map[string]string
	// newSecrets has the result of each receiver's rotation, by its kind of response.
	newSecrets map[string]string
	log        bytes.Buffer
}

// Write collects the log.
func (f *markerFixture) Write(line []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.log.Write(line)
}

func (f *markerFixture) readLog() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.log.String()
}

func newMarkerFixture(t *testing.T) *markerFixture {
	f := &markerFixture{t: t, newSecrets: map[string]string{}, idsByCollection: map[string][]string{}, markers: map[string]string{
		pathMarker: "URL", queryMarker: "URL", headerMarker: "extra header", authMarker: "basic password", secretMarker: "signing secret",
		templateMarker: "template secret", webtest.Password: "password", modeltest.SecretKey: "secret key",
	}}
	log := slog.New(slog.NewTextHandler(f, &slog.HandlerOptions{Level: slog.LevelDebug}))
	f.App = webtest.New(t, func(config *web.Config) { config.Log = log })
	f.db = modeltest.OpenDatabase(t, f.DatabaseURL)
	server := testsupport.NewRecordingReceiver(t, f.echoCredentials)

	f.addReceivers(server.URL)
	f.addLinks()
	rule, err := egress.ParseRule(strings.TrimPrefix(server.URL, "http://"))
	require.NoError(t, err)
	client, err := egress.New(egress.Config{Allow: []egress.Rule{rule}})
	require.NoError(t, err)
	t.Cleanup(client.Close)
	f.stopScheduler = schedulertest.RunWithConfig(t, scheduler.Config{Stores: f.Store, Client: client, Log: log})
	f.addHistory()
	return f
}

// echoCredentials repeats every credential, in the kind of response that the first path segment names.
func (f *markerFixture) echoCredentials(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	kind := strings.Split(r.URL.Path, "/")[1]
	f.mu.Lock()
	echo := strings.Join([]string{r.RequestURI, r.Header.Get("X-Token"), secretMarker, f.newSecrets[kind], authMarker}, ",")
	f.mu.Unlock()
	w.Header().Set("X-Echo", echo)
	switch kind {
	case "ok":
		fmt.Fprint(w, "echo ", echo, " ", strings.ReplaceAll(echo, "/", `\/`), " ", r.URL.Query(), " ", string(body))
	case "gone":
		http.Error(w, "echo "+echo, http.StatusGone)
	case "redirect":
		http.Redirect(w, r, r.URL.Path+"/?next="+url.QueryEscape(echo), http.StatusFound)
	case "truncated": // the excerpt ends before the last byte of pathMarker
		http.Error(w, fmt.Sprintf("%4097s", r.URL.Path), http.StatusBadRequest)
	case "malformed":
		if conn, _, err := http.NewResponseController(w).Hijack(); assert.NoError(f.t, err) {
			fmt.Fprint(conn, echo+"\r\n\r\n")
			conn.Close()
		}
	}
}

func (f *markerFixture) addReceivers(origin string) {
	for kind, contract := range map[string]string{"ok": "custom", "gone": "standard", "redirect": "deewan", "truncated": "nextpdf", "malformed": "deewan"} {
		input := models.ReceiverInput{
			URL: new(origin + "/" + kind + "/" + pathMarker + "?sig=" + queryMarker), Contract: &contract, Secret: new("whsec_" + secretMarker),
			Auth:    models.NewNullable(&models.ReceiverAuth{Type: models.AuthBasic, Username: "hook", Password: authMarker}),
			Headers: &map[string]string{"X-Token": headerMarker}, Retry: &models.RetryInput{Attempts: new(1)}, TimeoutSeconds: new(60.0),
			Events: &[]string{"created", models.SystemEventFailing, models.SystemEventDisabled, models.SystemEventDeliveryFailed},
		}
		if contract == "custom" {
			input.Template, input.TemplateSecrets = new(`{"token":{{secrets.token}},"data":{{data}}}`), &map[string]string{"token": templateMarker}
		}
		receiver := f.db.AddReceiver(input)
		// This makes secretMarker a previous secret under standard and custom, and stages the new one under the other contracts.
		_, secret, err := f.Store.Receivers.RotateSecret(f.t.Context(), f.Site, modeltest.Actor, receiver.ID, time.Hour)
		require.NoError(f.t, err)
		f.mu.Lock()
		f.newSecrets[kind], f.markers[strings.TrimPrefix(secret, "whsec_")] = secret, "new secret"
		f.mu.Unlock()
		f.idsByCollection["receivers"] = append(f.idsByCollection["receivers"], receiver.ID.String())
	}
	polling := f.db.AddReceiver(models.ReceiverInput{URL: new(""), Transport: new(models.TransportPoll), Events: &[]string{"none"}})
	f.markers[polling.PollToken] = "poll token"
	f.idsByCollection["receivers"] = append(f.idsByCollection["receivers"], polling.ID.String())
}

func (f *markerFixture) addLinks() {
	invitation, err := f.Store.Auth.CreateInvitation(f.t.Context(), f.Site, modeltest.Actor, models.Viewer, "invited")
	require.NoError(f.t, err)
	portal, err := f.Store.Auth.CreatePortalLink(f.t.Context(), f.Site, modeltest.Actor, models.Viewer, "guest")
	require.NoError(f.t, err)
	for _, link := range []auth.Link{invitation, portal} {
		f.markers[path.Base(link.Path)] = "link token"
	}
}

func (f *markerFixture) addHistory() {
	ctx := f.t.Context()
	f.db.SendEvent("created", "{}")
	testsupport.WaitUntil(f.t, "the system events are delivered", func() bool {
		require.NoError(f.t, f.Store.Health.EmitSystemEvents(ctx))
		return f.db.CountRows("queue") == 0 && f.db.CountRows(`finished_deliveries WHERE state = 'delivered' AND event = 'postern.delivery.failed'`) >= 4 &&
			f.db.CountRows(`finished_deliveries WHERE state = 'delivered' AND event = 'postern.receiver.disabled'`) == 1
	})
	for _, delivery := range f.db.ListHistory(history.DeliveryFilter{Event: "created"}) {
		f.idsByCollection["deliveries"] = append(f.idsByCollection["deliveries"], delivery.ID.String())
		if delivery.Cause == models.CauseTransport {
			recovery, err := f.Store.Redelivery.StartRecovery(ctx, f.Site, modeltest.Actor,
				redelivery.RecoveryInput{Kind: redelivery.RecoverResend, ReceiverID: delivery.ReceiverID})
			require.NoError(f.t, err)
			f.idsByCollection["recoveries"] = []string{recovery.ID.String()}
		}
	}
	f.idsByCollection["dead-letters"] = f.idsByCollection["deliveries"]
}
