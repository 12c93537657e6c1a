package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/testsupport"
)

// clockSkew exceeds the five minutes that receivers allow a signed timestamp. The database has the test's clock.
const clockSkew = 7 * time.Minute

// buildSkewedBinary adds an import of testdata/clockskew to package main.
var buildSkewedBinary = sync.OnceValues(func() (string, error) {
	overlayPath := filepath.Join(filepath.Dir(os.Args[0]), "clock-skew-overlay.json")
	if err := os.WriteFile(overlayPath, []byte(`{"Replace": {"import_clockskew.go": "testdata/import_clockskew.go"}}`), 0o600); err != nil {
		return "", err
	}
	return buildBinaryWithFlags("postern-with-clock-skew", "-overlay", overlayPath, "-ldflags=-s -w -checklinkname=0")
})

func (sh shell) startSkewedServer(skew time.Duration, role string, target *testsupport.RecordingReceiver) *server {
	sh.getBinary = buildSkewedBinary
	sh = sh.withEnv(fmt.Sprint("CLOCK_SKEW_SECONDS=", skew.Seconds()))
	s := sh.startServer("--role", role, "--allow-destination", target.Listener.Addr().String())
	s.key = sh.mustRun("key", "create", "--scope", "manage")

	sentAt := time.Now()
	response, err := s.client.Get(s.url + "/healthz")
	require.NoError(sh.t, err)
	defer response.Body.Close()
	date, err := http.ParseTime(response.Header.Get("Date"))
	require.NoError(sh.t, err)
	assertTimeSince(sh.t, sentAt, date.Add(-skew), "the process's wall clock")
	return s
}

// assertTimeSince asserts that actual is between start and now, to within a second.
func assertTimeSince(t *testing.T, start, actual time.Time, description string) {
	t.Helper()
	assert.WithinRange(t, actual, start.Add(-time.Second), time.Now().Add(time.Second), description)
}

func TestClockSkew_ReplicasShareQueue(t *testing.T) {
	t.Parallel()
	var failedIDs sync.Map
	sh, target := newExternalDatabaseShell(t), testsupport.NewRecordingReceiver(t, func(w http.ResponseWriter, r *http.Request) {
		if _, hasFailed := failedIDs.LoadOrStore(r.Header.Get("Webhook-Id"), true); !hasFailed {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	replicas := []*server{sh.startSkewedServer(clockSkew, "all", target), sh.startSkewedServer(-clockSkew, "all", target)}
	replicas[0].createReceiver(`"url": %q, "contract": "standard", "timeout_seconds": 60, "retry": {"base_seconds": 0.05}`, target.URL)

	const eventCount = 10
	start, expectedOrder := time.Now(), []string{}
	for i := range eventCount {
		expectedOrder = append(expectedOrder, fmt.Sprint("event.", i))
		replicas[i%2].postAPI("/events", fmt.Sprintf(`{"event": %q, "data": {}}`, expectedOrder[i]))
	}
	var actualOrder []string
	for _, item := range slices.Backward(replicas[0].waitForDelivered(eventCount)) {
		delivery := replicas[1].getDelivery(item.ID)
		actualOrder = append(actualOrder, delivery.Event)
		require.Len(t, delivery.AttemptLog, 2)
		assertTimeSince(t, start, delivery.AcceptedAt, "accepted_at")
		assertTimeSince(t, delivery.AcceptedAt, delivery.AttemptLog[0].StartedAt, "the first attempt")
		assertTimeSince(t, delivery.AttemptLog[0].StartedAt, delivery.AttemptLog[1].StartedAt, "the retry")
	}
	assert.Equal(t, expectedOrder, actualOrder)
	for _, replica := range replicas {
		replica.stop()
	}
	assert.Len(t, target.Requests(), 2*eventCount)
}

func TestClockSkew_SenderUsesDatabaseClock(t *testing.T) {
	t.Parallel()
	for _, skew := range []time.Duration{clockSkew, -clockSkew} {
		t.Run(skew.String(), func(t *testing.T) {
			t.Parallel()
			handler, unblock := testsupport.NewBlockingHandler(t, testsupport.RespondWithStatus(http.StatusOK))
			sh, target := newExternalDatabaseShell(t), testsupport.NewRecordingReceiver(t, handler)
			sender, web, conn := sh.startSkewedServer(skew, "all", target), sh.startSkewedServer(-skew, "web", target), sh.connectToDatabase()
			start := time.Now()
			receiver := web.createReceiver(`"url": %q, "contract": "standard", "timeout_seconds": 60`, target.URL)
			assertTimeSince(t, start, receiver.CreatedAt, "created_at")

			// The lease lasts timeout_seconds plus 10 s, and the delivery is sent again once it has expired.
			web.emitEvent()
			target.WaitForRequests(1)
			var lockedUntil time.Time
			require.NoError(t, conn.QueryRow(t.Context(), `SELECT locked_until FROM postern.queue`).Scan(&lockedUntil))
			assertTimeSince(t, start, lockedUntil.Add(-70*time.Second), "the start of the lease")
			_, err := conn.Exec(t.Context(), `UPDATE postern.queue SET locked_until = now(), changed_xid = pg_current_xact_id()`)
			require.NoError(t, err)
			target.WaitForRequests(2)
			unblock()
			web.waitForDelivered(1)

			for _, test := range []struct{ overlapSeconds, signatureCount int }{{300, 2}, {0, 1}} {
				var rotated struct {
					OverlapUntil time.Time `json:"overlap_until"`
				}
				body := web.postAPI("/receivers/"+receiver.ID+"/rotate", fmt.Sprintf(`{"overlap_seconds": %d}`, test.overlapSeconds))
				require.NoError(t, json.Unmarshal([]byte(body), &rotated))
				assertTimeSince(t, start, rotated.OverlapUntil.Add(-time.Duration(test.overlapSeconds)*time.Second), "the start of the overlap")
				requestCount := len(target.Requests())
				sender.emitEvent()
				header := target.WaitForRequests(requestCount + 1)[requestCount].Header
				assert.Len(t, strings.Fields(header.Get("Webhook-Signature")), test.signatureCount)
				timestamp, err := strconv.ParseInt(header.Get("Webhook-Timestamp"), 10, 64)
				require.NoError(t, err)
				assertTimeSince(t, start, time.Unix(timestamp, 0), "the signed timestamp")
			}
			web.waitForDelivered(3)

			retryAt := time.Now().Add(10 * time.Minute)
			target.SetHandler(testsupport.RespondWithStatus(http.StatusServiceUnavailable, "Retry-After", retryAt.UTC().Format(http.TimeFormat)))
			web.emitEvent()
			var delivery deliveryDetail
			testsupport.WaitUntil(t, "the failed attempt", func() bool {
				delivery = web.getDelivery(web.listItems("main/deliveries?state=pending")[0].ID)
				return delivery.Attempts == 1
			})
			assert.WithinDuration(t, retryAt, delivery.NextAttemptAt, clockSkew/2)
		})
	}
}
