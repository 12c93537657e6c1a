package migrations_test

import (
	"context"
	"encoding/json"
	"flag"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/auth"
	"postern/models/contract"
	"postern/models/dbtest"
	"postern/models/history"
	"postern/models/localdb"
	"postern/models/modeltest"
	"postern/models/testsupport"
	"postern/scheduler/egress"
	"postern/scheduler/schedulertest"
	"postern/web/receiver"
)

func TestMain(m *testing.M) { dbtest.Main(m) }

var release = flag.String("release", "", "write testdata for the release of this name")

const (
	secret   = "whsec_cG9zdGVybi1yZWxlYXNlLWR1bXAtc2VjcmV0" // valid for all three contracts
	email    = "admin@example.com"
	password = "correct horse"
)

// releaseFixture is the JSON file stored beside a release's dump.
type releaseFixture struct {
	APIKey string   `json:"api_key"`
	Bodies []string `json:"bodies"`
	// Features is nil for 0.1.0.
	Features *featureFixture `json:"features"`
}

// testdata has a dump from each release, and the bodies that it sent. They are never regenerated: every later version
// must open the dump and send the same bodies.
func TestRelease_DumpOpensAndResendsSameBytes(t *testing.T) {
	dumps, err := filepath.Glob("testdata/*.dump")
	require.NoError(t, err)
	require.NotEmpty(t, dumps)
	for _, dump := range dumps {
		t.Run(dump, func(t *testing.T) {
			var fixture releaseFixture
			stored, err := os.ReadFile(strings.TrimSuffix(dump, ".dump") + ".json")
			require.NoError(t, err)
			require.NoError(t, json.Unmarshal(stored, &fixture))
			url := dbtest.URL(t)
			warnings, err := localdb.Restore(t.Context(), url, dump, false)
			require.NoError(t, err)
			assert.Empty(t, warnings)

			d := modeltest.OpenDatabase(t, url)
			for _, state := range []models.State{models.Pending, models.Delivered, models.Failed} {
				deliveries := d.ListHistory(history.DeliveryFilter{State: state})
				require.Len(t, deliveries, 3, state)
				for _, delivery := range deliveries {
					assert.Len(t, d.GetDelivery(delivery.ID).AttemptLog, 1)
					require.NoError(t, d.Redelivery.ResendDelivery(t.Context(), d.Main, modeltest.Actor, delivery.ID))
				}
			}
			assert.Equal(t, 3, d.CountRows("dead_letters"))
			migrated := modeltest.DumpDatabase(t, url)
			assert.Contains(t, migrated, "http://receiver.test")
			assert.NotContains(t, migrated, "receiver.test/", "no path remains in clear text")
			_, repeated, err := d.Ingest.Emit(t.Context(), d.Main, "failed", newEvent("failed"))
			require.NoError(t, err)
			assert.True(t, repeated)
			_, err = d.Auth.AuthenticateKey(t.Context(), fixture.APIKey, "main")
			require.NoError(t, err)
			_, err = d.Auth.SignIn(t.Context(), email, password, auth.ClientInfo{})
			require.NoError(t, err)

			var expectedRequests []string
			if fixture.Features != nil {
				checkFeatures(t, d, *fixture.Features)
				expectedRequests = fixture.Features.Requests
			}
			features := &featureReceiver{status: http.StatusOK}
			assert.ElementsMatch(t, fixture.Bodies, runScheduler(t, d, 2, features, func(string) int { return http.StatusOK }))
			assert.ElementsMatch(t, expectedRequests, features.requests)
		})
	}
}

// Run once for each release: go test ./migrations -run TestRelease_WritesFixture -release VERSION
func TestRelease_WritesFixture(t *testing.T) {
	d := modeltest.NewDatabase(t)
	for _, c := range contract.ListByKind(contract.KindFixed) {
		d.AddReceiver(models.ReceiverInput{
			URL: new("http://receiver.test/" + c.Name), Contract: &c.Name, Secret: new(secret), TimeoutSeconds: new(60.0),
			Retry: &models.RetryInput{Attempts: new(1)}, Events: &[]string{"delivered", "failed"},
		})
		d.AddReceiver(models.ReceiverInput{
			URL: new("http://receiver.test/" + c.Name), Contract: &c.Name, Secret: new(secret), TimeoutSeconds: new(60.0),
			Retry: &models.RetryInput{BaseSeconds: new(3600.0)}, Events: &[]string{"pending"},
		})
	}
	for _, name := range []string{"pending", "delivered", "failed"} {
		_, _, err := d.Ingest.Emit(t.Context(), d.Main, name, newEvent(name))
		require.NoError(t, err)
	}
	stored := storeFeatures(t, d)
	features := &featureReceiver{status: http.StatusServiceUnavailable}
	sent := runScheduler(t, d, 1, features, func(event string) int {
		if event == "delivered" {
			return http.StatusOK
		}
		return http.StatusServiceUnavailable
	})
	require.Len(t, sent, 9)
	require.Len(t, features.requests, 17, "7 receivers of 2 events, 2 batches and a token request")
	stored.Requests = features.requests
	_, err := d.Auth.AddUser(t.Context(), d.Main, modeltest.Actor, email, password, models.Admin)
	require.NoError(t, err)
	key, err := d.Auth.CreateKey(t.Context(), d.Main, modeltest.Actor, "release", auth.ScopeEmit)
	require.NoError(t, err)

	path := filepath.Join(t.TempDir(), "unreleased")
	if *release != "" {
		path = filepath.Join("testdata", *release)
	}
	require.NoError(t, localdb.Backup(t.Context(), d.URL, path+".dump"))
	require.NoError(t, os.Chmod(path+".dump", 0o644))
	bodies, err := json.MarshalIndent(releaseFixture{key.Token, sent, &stored}, "", "  ")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path+".json", append(bodies, '\n'), 0o644))
}

func newEvent(name string) models.NewEvent {
	return models.NewEvent{Name: name, JobID: "job/1", Data: []byte(`{"z":9007199254740993,  "x":1.10,"a":"<b>&/ ไทย Việt"}`)}
}

type loopbackResolver struct{}

func (loopbackResolver) LookupNetIP(context.Context, string, string) ([]netip.Addr, error) {
	return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
}

// runScheduler runs a scheduler until each delivery has attemptCount recorded attempts. It returns the verified bodies
// of the site main, and passes the requests for featureHost to features.
func runScheduler(t *testing.T, d *modeltest.Database, attemptCount int, features http.Handler, status func(event string) int) (bodies []string) {
	featureServer := testsupport.NewRecordingReceiver(t, features.ServeHTTP)
	server := testsupport.NewRecordingReceiver(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		verifier, err := receiver.NewVerifier(receiver.Config{
			Contract: receiver.Contract(r.URL.Path[1:]), Secrets: []string{secret}, Site: "main", Window: 200 * 365 * 24 * time.Hour,
		})
		assert.NoError(t, err)
		verified, err := verifier.Verify(r.Header, body)
		assert.NoError(t, err)
		w.WriteHeader(status(verified.Name))
	})

	rule, err := egress.ParseRule("127.0.0.1")
	require.NoError(t, err)
	client, err := egress.New(egress.Config{
		Allow: []egress.Rule{rule}, Resolver: loopbackResolver{},
		Dial: func(_ context.Context, _, address string) (net.Conn, error) {
			if strings.HasSuffix(address, featurePort) {
				return net.Dial("tcp", featureServer.Listener.Addr().String())
			}
			return net.Dial("tcp", server.Listener.Addr().String())
		},
	})
	require.NoError(t, err)
	defer client.Close()
	stop := schedulertest.Run(t, d.Stores, client)
	testsupport.WaitUntil(t, "the recorded attempts", func() bool { return d.CountRows("attempts") == attemptCount*d.CountRows("deliveries") })
	stop()
	return server.Bodies()
}
