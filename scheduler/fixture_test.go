package scheduler_test

import (
	"bytes"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/dbtest"
	"postern/models/health"
	"postern/models/history"
	"postern/models/modeltest"
	"postern/models/stores"
	"postern/models/testsupport"
	"postern/scheduler"
	"postern/scheduler/egress"
	"postern/scheduler/schedulertest"
)

func TestMain(m *testing.M) { dbtest.Main(m) }

var (
	respondWithStatus = testsupport.RespondWithStatus
	contentEvents     = &[]string{"content.*"}
)

// fixture is a database with a scheduler.
type fixture struct {
	*modeltest.Database
	t    *testing.T
	stop func()
	log  logBuffer
}

func newFixture(t *testing.T) *fixture {
	f := newStoppedFixture(t)
	f.start(scheduler.Config{})
	return f
}

func newStoppedFixture(t *testing.T) *fixture {
	return &fixture{Database: modeltest.NewParallelDatabase(t), t: t}
}

// start runs the fixture's scheduler. By default, its client may dial loopback and its log goes to f.log.
func (f *fixture) start(config scheduler.Config) {
	config.Stores = f.Stores
	if config.Client == nil {
		config.Client = f.newClient(egress.Config{})
	}
	if config.Log == nil {
		config.Log = slog.New(slog.NewTextHandler(&f.log, nil))
		f.t.Cleanup(func() { f.t.Log(f.log.String()) })
	}
	f.stop = schedulertest.RunWithConfig(f.t, config)
}

// addReplica starts another scheduler on the same database.
func (f *fixture) addReplica() *stores.Stores {
	replica, _ := modeltest.Open(f.t, stores.Config{DatabaseURL: f.URL})
	schedulertest.Run(f.t, replica, f.newClient(egress.Config{}))
	return replica
}

func (f *fixture) newClient(config egress.Config) *egress.Client {
	rule, err := egress.ParseRule("127.0.0.0/8")
	require.NoError(f.t, err)
	config.Allow = []egress.Rule{rule}
	client, err := egress.New(config)
	require.NoError(f.t, err)
	f.t.Cleanup(client.Close)
	return client
}

// startReceiver starts a server, and adds it as a receiver of the site main.
func (f *fixture) startReceiver(handler http.HandlerFunc, input models.ReceiverInput) (*testsupport.RecordingReceiver, models.Receiver) {
	server := testsupport.NewRecordingReceiver(f.t, handler)
	input.URL = &server.URL
	if input.TimeoutSeconds == nil {
		input.TimeoutSeconds = new(testsupport.WaitTimeout.Seconds())
	}
	return server, f.AddReceiver(input)
}

func (f *fixture) emitEvents(replica *stores.Stores, count int) []models.Receipt {
	events := slices.Repeat([]models.NewEvent{modeltest.NewEvent("content.updated", `{}`)}, count)
	receipts, _, err := replica.Ingest.EmitBatch(f.t.Context(), f.Main, "", events)
	require.NoError(f.t, err)
	return receipts
}

func (f *fixture) getHealth(receiver models.Receiver) health.Health {
	healths, err := f.Health.ListHealth(f.t.Context(), f.Main, receiver.ID)
	require.NoError(f.t, err)
	return healths[0]
}

func (f *fixture) waitUntil(description string, condition func() bool) {
	f.t.Helper()
	testsupport.WaitUntil(f.t, description, condition)
}

// waitForAttempt waits until an event's only delivery has had an attempt.
func (f *fixture) waitForAttempt(event models.Receipt) history.DeliveryDetail {
	f.t.Helper()
	return f.waitForDelivery(event, func(d models.Delivery) bool { return d.Attempts > 0 })
}

func (f *fixture) waitUntilFinished(event models.Receipt) history.DeliveryDetail {
	f.t.Helper()
	return f.waitForDelivery(event, func(d models.Delivery) bool { return d.State != models.Pending })
}

func (f *fixture) waitForDelivery(event models.Receipt, condition func(models.Delivery) bool) history.DeliveryDetail {
	f.t.Helper()
	var deliveries []models.Delivery
	f.waitUntil("the delivery", func() bool {
		deliveries = f.ListHistory(history.DeliveryFilter{ID: event.ID})
		require.Len(f.t, deliveries, 1)
		return condition(deliveries[0])
	})
	return f.GetDelivery(deliveries[0].ID)
}

func (f *fixture) waitUntilQueueEmpty() {
	f.t.Helper()
	f.waitUntil("an empty queue", func() bool { return f.CountRows("queue") == 0 })
}

// waitForPoll returns once the schedulers have delivered an event that they were not told of.
func (f *fixture) waitForPoll() {
	f.t.Helper()
	name := "probe" + time.Now().Format("150405.000000")
	f.startReceiver(respondWithStatus(200), models.ReceiverInput{Events: &[]string{name}})
	var event models.Receipt
	require.NoError(f.t, f.SQL.QueryRow(f.t.Context(), `SELECT postern.emit('main', $1, '{}')`, name).Scan(&event.ID))
	f.waitUntilFinished(event)
}

func (f *fixture) waitForLog(text string) {
	f.t.Helper()
	f.waitUntil("the log to contain "+text, func() bool { return strings.Contains(f.log.String(), text) })
}

type logBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}

func newRetryInput(attempts int, baseSeconds float64) *models.RetryInput {
	return &models.RetryInput{Attempts: &attempts, BaseSeconds: &baseSeconds}
}
