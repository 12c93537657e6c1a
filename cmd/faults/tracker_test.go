package main

import (
	"bytes"
	"crypto/tls"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"testing"
	"time"
	"uuid"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func buildTestBody(serial int) []byte { return bytes.Join(buildData(serial, defaultPadding), nil) }

func listViolations(f *findings) []violation {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Collect(maps.Keys(f.counts))
}

func TestDeliveryTracker_DetectsEachViolation(t *testing.T) {
	t.Parallel()
	type step func(*deliveryTracker)
	arrive := func(receiver int, id uuid.UUID, body []byte) step {
		return func(tracker *deliveryTracker) { tracker.recordArrival(receiver, id, body, true) }
	}
	fail := func(reason string) step {
		return func(tracker *deliveryTracker) { tracker.recordDeadLetter(deewanReceiver, 1, reason) }
	}
	first, second := arrive(deewanReceiver, uuid.Nil(), buildTestBody(0)), arrive(deewanReceiver, uuid.Nil(), buildTestBody(1))
	unacknowledged := func(tracker *deliveryTracker) {
		tracker.recordArrival(deewanReceiver, uuid.Nil(), buildTestBody(1), false)
	}
	reencoded := arrive(deewanReceiver, uuid.Nil(), bytes.Replace(buildTestBody(1), []byte("1.10"), []byte("1.1"), 1))
	rewrapped := arrive(deewanReceiver, uuid.Nil(), append([]byte(" "), buildTestBody(1)...))
	renamed := func() step { return arrive(deewanReceiver, uuid.New(), buildTestBody(1)) }

	for _, c := range []struct {
		name     string
		attempts []emitResult
		steps    []step
		expected []violation
	}{
		{"all arrive, one twice", []emitResult{accepted}, []step{first, second, second}, nil},
		{"one fails with a reason", []emitResult{accepted}, []step{first, fail("Timed out")}, nil},
		{"in doubt and absent", []emitResult{inDoubt}, nil, nil},
		{"in doubt, then refused, and complete", []emitResult{inDoubt, refused}, []step{first, second}, nil},
		{"one is missing", []emitResult{accepted}, []step{first}, []violation{lostEvent}},
		{"accepted, then in doubt, and absent", []emitResult{accepted, inDoubt}, nil, []violation{lostEvent}},
		{"one fails without a reason", []emitResult{accepted}, []step{first, fail("")}, []violation{lostEvent}},
		{"one is never acknowledged", []emitResult{accepted}, []step{first, unacknowledged}, []violation{lostEvent}},
		{"half a batch", []emitResult{inDoubt}, []step{first}, []violation{partialWrite}},
		{"rolled back", []emitResult{rolledBack}, []step{unacknowledged}, []violation{uncommittedEvent}},
		{"refused", []emitResult{refused}, []step{fail("Timed out")}, []violation{uncommittedEvent}},
		{"other data", []emitResult{accepted}, []step{first, reencoded}, []violation{changedBody}},
		{"another body on a retry", []emitResult{accepted}, []step{first, second, rewrapped}, []violation{changedBody}},
		{"stored twice", []emitResult{accepted}, []step{first, renamed(), renamed()}, []violation{changedID}},
		{"not subscribed", []emitResult{inDoubt}, []step{arrive(blockingReceiver, uuid.Nil(), buildTestBody(0))}, []violation{unexpectedEvent}},
		{"never emitted", []emitResult{inDoubt}, []step{arrive(deewanReceiver, uuid.Nil(), buildTestBody(2))}, []violation{unexpectedEvent}},
	} {
		t.Run(c.name, func(t *testing.T) {
			tracker := &deliveryTracker{findings: newFindings()}
			batch := tracker.newRequest(singleReceiverTopic, 2, defaultPadding)
			for _, emitResult := range c.attempts {
				tracker.recordResult(batch, emitResult)
			}
			for _, step := range c.steps {
				step(tracker)
			}
			tracker.reconcile()
			assert.ElementsMatch(t, c.expected, listViolations(tracker.findings))
		})
	}
}

func TestRecordingReceiver_DetectsBadSignatureAndUnverifiedTLS(t *testing.T) {
	t.Parallel()
	certificates, err := newCertificates(filepath.Join(t.TempDir(), "ca.pem"))
	require.NoError(t, err)
	insecureClient := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}}
	for receiver, expected := range map[int][]violation{
		deewanReceiver: {badSignature}, nextPDFReceiver: {badSignature}, standardReceiver: {badSignature, trustedBadTLS},
	} {
		tracker := &deliveryTracker{findings: newFindings()}
		tracker.newRequest(fanOutTopic, 1, defaultPadding)
		s, err := newRecordingReceiver(receiver, tracker, certificates)
		require.NoError(t, err)
		s.behaviour.Store(int32(badCertificate))

		id := uuid.New().String()
		request, err := http.NewRequest(http.MethodPost, s.getURL(), bytes.NewReader(append([]byte(`{"id":"`+id+`","data":`), buildTestBody(0)...)))
		require.NoError(t, err)
		request.Header.Set("Webhook-Id", id)
		response, err := insecureClient.Do(request)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		require.NoError(t, s.server.Close())
		assert.ElementsMatch(t, expected, listViolations(tracker.findings), s.contract)
	}
}

func TestApplyTimeLimits_RecordsExceededLimit(t *testing.T) {
	t.Parallel()
	f := newFindings()
	f.recordDuration(resendLimit, time.Now().Add(-resendLimit.limit-time.Second))
	assert.Empty(t, listViolations(f))
	f.applyTimeLimits()
	assert.Equal(t, []violation{timeLimitExceeded}, listViolations(f))
}
