package scheduler_test

import (
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/modeltest"
	"postern/models/receivers"
	"postern/models/testsupport"
)

const activeSecret = "the secret before the rotation"

// requireSignature returns a handler that responds with rejectionStatus unless secret signed the request.
func requireSignature(secret string, rejectionStatus int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); r.Header.Get("X-Deewan-Signature") != signature(secret, string(body)) {
			w.WriteHeader(rejectionStatus)
		}
	}
}

func (f *fixture) stageSecret(id models.ID) string {
	_, secret, err := f.Receivers.RotateSecret(f.t.Context(), f.Main, modeltest.Actor, id, receivers.DefaultOverlap)
	require.NoError(f.t, err)
	return secret
}

func (f *fixture) isStagedSecretAccepted(id models.ID) bool {
	stored, err := f.Receivers.GetReceiver(f.t.Context(), f.Main, id)
	require.NoError(f.t, err)
	return stored.StagedSecretAcceptedAt != nil
}

func TestDeliver_RetriesWithStagedSecret(t *testing.T) {
	f := newFixture(t)
	server, receiver := f.startReceiver(requireSignature(activeSecret, 401), models.ReceiverInput{Secret: new(activeSecret), Retry: newRetryInput(1, 1)})
	for _, status := range []int{400, 401, 403} {
		server.SetHandler(requireSignature(activeSecret, status))
		staged := f.stageSecret(receiver.ID)
		assert.Equal(t, 1, f.waitUntilFinished(f.SendEvent("a", `{}`)).Attempts)
		assert.False(t, f.isStagedSecretAccepted(receiver.ID), "staging resets the acceptance")

		server.SetHandler(requireSignature(staged, status))
		delivery := f.waitUntilFinished(f.SendEvent("a", `{"n":1}`))
		assert.Equal(t, models.Delivered, delivery.State)
		require.Len(t, delivery.AttemptLog, 2)
		assert.Equal(t, status, *delivery.AttemptLog[0].Status)
		assert.Contains(t, *delivery.AttemptLog[0].Error, "signed with the staged secret")
		assert.Contains(t, delivery.AttemptLog[0].Headers, signature(activeSecret, delivery.Body))
		assert.Contains(t, delivery.AttemptLog[1].Headers, signature(staged, delivery.Body))
		assert.True(t, f.isStagedSecretAccepted(receiver.ID))
	}
}

func TestDeliver_LimitsStagedSecretRetries(t *testing.T) {
	for name, test := range map[string]struct {
		isStaged                     bool
		status, expectedRequestCount int
	}{"no staged secret": {false, 401, 1}, "other status": {true, 404, 1}, "both secrets rejected": {true, 401, 2}} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			server, receiver := f.startReceiver(respondWithStatus(test.status), models.ReceiverInput{})
			if test.isStaged {
				f.stageSecret(receiver.ID)
			}
			delivery := f.waitUntilFinished(f.SendEvent("a", `{}`))
			assert.Equal(t, models.Failed, delivery.State)
			assert.Len(t, server.Requests(), test.expectedRequestCount)
			assert.Len(t, delivery.AttemptLog, test.expectedRequestCount)
			assert.False(t, f.isStagedSecretAccepted(receiver.ID))
		})
	}
}

func TestDeliver_IgnoresAcceptanceOfReplacedSecret(t *testing.T) {
	f := newFixture(t)
	server, receiver := f.startReceiver(respondWithStatus(200), models.ReceiverInput{})
	handler, unblock := testsupport.NewBlockingHandler(t, requireSignature(f.stageSecret(receiver.ID), 401))
	server.SetHandler(handler)
	receipt := f.SendEvent("a", `{}`)
	server.WaitForRequests(1)
	f.stageSecret(receiver.ID)
	unblock()
	assert.Equal(t, models.Delivered, f.waitUntilFinished(receipt).State)
	assert.False(t, f.isStagedSecretAccepted(receiver.ID))
}
