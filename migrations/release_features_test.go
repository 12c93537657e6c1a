package migrations_test

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/catalog"
	"postern/models/history"
	"postern/models/modeltest"
	"postern/models/settings"
	"postern/models/testsupport"
	"postern/models/testsupport/authmock"
	"postern/scheduler"
)

const (
	featureSite = "Acme"
	featurePort = ":8080"
	featureHost = "features.test" + featurePort
	traceID     = "4bf92f3577b34da6a3ce929d0e0e4736"
	eventSchema = `{"type":"object"}`
)

// featureFixture describes what a dump has in featureSite: the features that 0.1.0 lacked.
type featureFixture struct {
	// Requests are those that the release sent, as featureReceiver formats them.
	Requests              []string  `json:"requests"`
	PollingReceiverID     models.ID `json:"polling_receiver_id"`
	PollToken             string    `json:"poll_token"`
	PolledBodies          []string  `json:"polled_bodies"`
	CertificateReceiverID models.ID `json:"certificate_receiver_id"`
	ErasedEventID         models.ID `json:"erased_event_id"`
}

// featureReceiver serves featureHost, and its OAuth2 token endpoint.
type featureReceiver struct {
	status   int
	mu       sync.Mutex
	requests []string
}

func (f *featureReceiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.requests = append(f.requests, fmt.Sprintf("%s %s|%s|%s|%s|%s",
		r.Method, r.RequestURI, r.Header.Get("Content-Type"), r.Header.Get("Authorization"), r.Header.Get("Webhook-Id"), body))
	if r.URL.Path == "/token" {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"access_token": "access-token", "token_type": "Bearer"}`)
		return
	}
	w.WriteHeader(f.status)
}

// withSite returns a copy of d whose helpers act in site.
func withSite(d modeltest.Database, site models.Site) *modeltest.Database {
	d.Main = site
	return &d
}

func listFeatureReceivers() map[string]models.ReceiverInput {
	bearer := &map[string]string{"Authorization": "Bearer channel-token"}
	return map[string]models.ReceiverInput{
		"basic": {
			Contract: new("custom"), Method: new("PUT"), ContentType: new("form"), SuccessStatuses: &[]int{200, 302},
			Template: new("key={{secrets.key}}&a={{data.a}}"), TemplateSecrets: &map[string]string{"key": "template secret"},
			Auth: models.NewNullable(&models.ReceiverAuth{Type: "basic", Username: "hook", Password: "p@ss"}),
		},
		"oauth2": {
			Contract: new("custom"), Template: new(`{"text": "{{event}} {{data.a}}", "z": {{data.z}}, "at": "{{occurred_at}}"}`),
			Auth: models.NewNullable(&models.ReceiverAuth{
				Type: "oauth2", TokenURL: "http://" + featureHost + "/token", ClientID: "cms", ClientSecret: "client secret", Scopes: []string{"hooks.write"},
			}),
		},
		"batch":       {Contract: new("custom"), Batch: models.NewNullable(&models.Batch{QuietSeconds: 3600, MaxEvents: 2})},
		"slack":       {Contract: new("slack"), Template: new("*{{event}}* {{data.a}}")},
		"discord":     {Contract: new("discord"), Batch: models.NewNullable(&models.Batch{QuietSeconds: 3600, MaxEvents: 2})},
		"teams":       {Contract: new("teams")},
		"google_chat": {Contract: new("google_chat")},
		"telegram":    {Contract: new("telegram"), Recipient: new("12345")},
		"line":        {Contract: new("line"), Recipient: new("U4af4980629a1b2c3d4e5f60718293a4b"), Headers: bearer},
	}
}

// storeFeatures leaves two deliveries for each enabled receiver of featureSite. Those of the polling receiver are delivered,
// and the others are due.
func storeFeatures(t *testing.T, d *modeltest.Database) (fixture featureFixture) {
	created, err := d.Sites.CreateSiteWithInput(t.Context(), modeltest.Actor, featureSite, models.SiteInput{
		Name: new("Acme Ltd"), Metadata: new(models.Metadata(`{"plan":"pro"}`)), MaxReceivers: new(20),
	})
	require.NoError(t, err)
	site := withSite(*d, created)
	fixture.ErasedEventID = site.SendEvent("user.created", `{"email": "erased@example.com"}`).ID
	require.NoError(t, d.Erasure.EraseEvent(t.Context(), created, modeltest.Actor, fixture.ErasedEventID))

	for name, input := range listFeatureReceivers() {
		input.ExternalID, input.URL = &name, new("http://"+featureHost+"/"+name)
		input.TimeoutSeconds, input.RatePerSecond, input.Retry = new(60.0), new(1000.0), &models.RetryInput{BaseSeconds: new(3600.0)}
		site.AddReceiver(input)
	}
	certificatePEM, keyPEM := authmock.NewCertificate(t, "release", time.Now().AddDate(100, 0, 0))
	fixture.CertificateReceiverID = site.AddReceiver(models.ReceiverInput{
		URL: new("https://" + featureHost), Enabled: new(false), ClientCertificate: new(certificatePEM + keyPEM),
	}).ID
	polling, _, err := d.Receivers.CreateReceiver(t.Context(), created, modeltest.Actor, models.ReceiverInput{
		Contract: new("standard"), Transport: new(models.Transport("poll")), TimeoutSeconds: new(120.0),
	})
	require.NoError(t, err)
	fixture.PollingReceiverID, fixture.PollToken = polling.ID, polling.PollToken

	events := []models.NewEvent{newEvent("invoice.paid"), newEvent("invoice/sent")}
	for i := range events {
		events[i].TraceContext = models.ParseTraceparent("00-" + traceID + "-00f067aa0ba902b7-01")
	}
	_, _, err = d.Ingest.EmitBatch(t.Context(), created, "", events)
	require.NoError(t, err)
	fixture.PolledBodies = pollBodies(t, d, fixture)

	_, err = d.Catalog.PutEntry(t.Context(), modeltest.Actor, "invoice.paid", catalog.EntryInput{
		Description: new("An invoice was paid."), Example: []byte(`{"n":1}`), Schema: []byte(eventSchema),
	})
	require.NoError(t, err)
	_, err = d.Settings.UpdateSettings(t.Context(), modeltest.Actor, settings.SettingsInput{
		Contracts: &[]string{"standard", "slack"}, PortalOrigins: &[]string{"https://app.example.com"},
		Brand: &settings.BrandInput{Name: new("Ledgerly"), AccentColor: new("#0a9d6e"), Logo: new(`<svg xmlns="http://www.w3.org/2000/svg"/>`)},
	})
	require.NoError(t, err)
	return fixture
}

// checkFeatures compares the database with what storeFeatures stored, and resends the deliveries.
func checkFeatures(t *testing.T, d *modeltest.Database, fixture featureFixture) {
	stored, err := d.Sites.GetSite(t.Context(), featureSite)
	require.NoError(t, err)
	assert.Equal(t, "Acme Ltd", stored.Name)
	assert.JSONEq(t, `{"plan":"pro"}`, string(stored.Metadata))
	assert.Equal(t, 20, stored.MaxReceivers)
	site := withSite(*d, stored)

	entry, err := d.Catalog.GetEntry(t.Context(), "invoice.paid")
	require.NoError(t, err)
	assert.JSONEq(t, eventSchema, string(entry.Schema))
	installation, err := d.Settings.GetSettingsWithLogo(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "Ledgerly", installation.Brand.Name)
	assert.Contains(t, installation.Brand.Logo, "data:image/svg+xml")
	assert.ElementsMatch(t, []string{"standard", "slack"}, installation.Contracts)
	assert.ElementsMatch(t, []string{"https://app.example.com"}, installation.PortalOrigins)
	erased, err := d.History.GetEvent(t.Context(), stored, fixture.ErasedEventID)
	require.NoError(t, err)
	assert.NotNil(t, erased.ErasedAt)
	require.NoError(t, d.Usage.AggregateIncrements(t.Context()))
	days, err := d.Usage.ListUsage(t.Context(), stored, time.Time{}, time.Time{}, models.Paging{})
	require.NoError(t, err)
	var eventCount int64
	for _, day := range days.Items {
		eventCount += day.Events
	}
	assert.EqualValues(t, 3, eventCount)
	target, err := d.Receivers.GetTarget(t.Context(), stored, fixture.CertificateReceiverID)
	require.NoError(t, err)
	assert.Equal(t, "CN=release", target.ClientCertificateSubject)

	deliveries := site.ListHistory(history.DeliveryFilter{})
	require.Len(t, deliveries, 20)
	for _, delivery := range deliveries {
		detail := site.GetDelivery(delivery.ID)
		assert.Len(t, detail.AttemptLog, 1)
		assert.Equal(t, traceID, detail.TraceID)
		require.NoError(t, d.Redelivery.ResendDelivery(t.Context(), stored, modeltest.Actor, delivery.ID))
	}
	assert.ElementsMatch(t, fixture.PolledBodies, pollBodies(t, d, fixture))
}

// pollBodies fetches and acknowledges the polling receiver's two deliveries.
func pollBodies(t *testing.T, d *modeltest.Database, fixture featureFixture) (bodies []string) {
	target, err := d.Receivers.AuthenticatePoller(t.Context(), featureSite, fixture.PollingReceiverID, fixture.PollToken)
	require.NoError(t, err)
	poller := scheduler.NewPoller(scheduler.PollerConfig{Stores: d.Stores, Log: slog.New(slog.NewTextHandler(t.Output(), nil))})
	for len(bodies) < 2 {
		var ids []models.DeliveryID
		require.NoError(t, poller.Poll(t.Context(), target, 10, testsupport.WaitTimeout, func(items []models.PolledItem) error {
			for _, item := range items {
				ids, bodies = append(ids, item.DeliveryID), append(bodies, item.Body)
			}
			return nil
		}))
		require.NotEmpty(t, ids)
		require.NoError(t, poller.Acknowledge(t.Context(), target, ids))
	}
	return bodies
}
