package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/cmd/internal/harness"
	"postern/models/contract"
)

func TestWaitForDeliveries_DuplicateDoesNotHideLoss(t *testing.T) {
	t.Parallel()
	tracker := newDeliveryTracker(2)
	tracker.recordEmit(2, time.Now())
	for _, pair := range [][2]int{{0, 0}, {0, 1}, {1, 0}, {1, 0}} {
		tracker.recordArrival(pair[0], pair[1], time.Now())
	}
	require.EqualError(t, tracker.waitForDeliveries(t.Context(), 0), "1 of 4 deliveries never arrived")

	tracker.recordArrival(1, 1, time.Now())
	require.NoError(t, tracker.waitForDeliveries(t.Context(), 0))
	assert.Equal(t, 1, tracker.getCounts().duplicates)

	tracker.recordArrival(2, 0, time.Now())
	require.ErrorContains(t, tracker.waitForDeliveries(t.Context(), 0), "never emitted")
}

func TestSummarize_EndsAtLastArrivalAndExcludesWarmUp(t *testing.T) {
	t.Parallel()
	tracker := newDeliveryTracker(1)
	at := func(seconds time.Duration) time.Time { return tracker.createdAt.Add(seconds * time.Second) }
	tracker.recordArrival(tracker.recordEmit(1, at(1)), 0, at(9))
	tracker.recordArrival(tracker.recordEmit(1, at(10)), 0, at(14))
	tracker.recordArrival(tracker.recordEmit(1, at(11)), 0, at(12))

	measured := tracker.summarize(1, 3)
	assert.Equal(t, timing{deliveries: 2, span: 4 * time.Second, p50: 1000, p99: 4000}, measured)
	assert.Equal(t, 0.5, measured.getRate())
}

func TestComputePercentileAndMedian(t *testing.T) {
	t.Parallel()
	var values []float64
	for value := range 200 {
		values = append(values, float64(value+1))
	}
	assert.Equal(t, 100.0, computePercentile(values, 50))
	assert.Equal(t, 198.0, computePercentile(values, 99))
	assert.Equal(t, 1.0, computePercentile(values[:1], 99))
	assert.Equal(t, 2.5, computeMedian([]float64{4, 1, 3, 2}))
	assert.Equal(t, sample{rate: 2, p99: 8}, computeMedianSample([]sample{{rate: 9, p99: 8}, {rate: 1, p99: 7}, {rate: 2, p99: 30}}))
}

func TestNewPayloads_ValidJSONOfExactSize(t *testing.T) {
	t.Parallel()
	for _, size := range []int{100, kilobyte, 64 * kilobyte} {
		p := newPayloads(size)
		for serial := range p {
			data := p.buildData(serial)
			require.Len(t, data, size)
			require.True(t, json.Valid(data), "%s", data)
			found, err := p.parseSerial(data)
			require.NoError(t, err)
			require.Equal(t, serial, found)
			_, err = p.parseSerial(data[:size-1])
			require.Error(t, err)
		}
	}
}

func TestRecordingHandler_WrongSignatureFailsRun(t *testing.T) {
	t.Parallel()
	for _, protocol := range contract.ListByKind(contract.KindFixed) {
		pool := newReceiverPool(protocol)
		verifier, err := pool.newVerifier(mainSite)
		require.NoError(t, err)
		defer pool.close()
		tracker, data, direct := newDeliveryTracker(1), newPayloads(kilobyte), harness.NewClient("", "")
		r, err := pool.open(newRecordingHandler(verifier, tracker, 0, data, 0))
		require.NoError(t, err)
		post := func() error {
			emit, err := newDirectEmitter(direct, data, pool, []receiverInput{r})
			require.NoError(t, err)
			return emit(t.Context(), 0)
		}
		tracker.recordEmit(1, time.Now())
		require.NoError(t, post())
		require.NoError(t, tracker.waitForDeliveries(t.Context(), 0))

		pool.secret = protocol.NewSecret()
		require.Error(t, post())
		require.ErrorContains(t, tracker.waitForDeliveries(t.Context(), 0), "signature")
	}
}

func TestGenerate_SendsEveryScheduledRequestAndStopsOnError(t *testing.T) {
	t.Parallel()
	profile, tracker := loadProfile{clients: 2, batch: 3, rate: 1000}, newDeliveryTracker(1)
	require.NoError(t, profile.generate(t.Context(), 9500*time.Microsecond, tracker, func(context.Context, int) error { return nil }))
	assert.Equal(t, 30, tracker.getCounts().events)

	refused := errors.New("refused")
	require.ErrorIs(t, profile.generate(t.Context(), time.Hour, tracker, func(context.Context, int) error { return refused }), refused)
}

func TestTableAdd_EvaluatesTargets(t *testing.T) {
	t.Parallel()
	var out bytes.Buffer
	table := &table{out: &out, workload: "one"}
	table.add(row{measure: "rate", postern: 800, reference: 200, ceiling: 900, target: atLeast(4)})
	table.add(row{measure: "p99", postern: 3.1, reference: 2, target: atMost(1.5)})
	table.add(row{measure: "memory", postern: 40, target: under(40)})
	assert.Equal(t, `| one | rate | 800 | 200 | 4.00× | 900 | ≥ 4× | met |
| one | p99 | 3.10 | 2 | 1.55× |  | ≤ 1.5× | **MISSED** |
| one | memory | 40 |  |  |  | < 40 | **MISSED** |
`, out.String())
}
