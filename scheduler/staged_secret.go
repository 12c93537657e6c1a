package scheduler

import (
	"net/http"
	"time"

	"postern/models/queue"
	"postern/scheduler/egress"
)

// stagedRetryAllowance is how far two requests together may exceed the receiver's timeout. The lease allows
// 10 s, and the rest is for recording the outcome.
const stagedRetryAllowance = 5 * time.Second

// isSignatureRejection reports whether a receiver may have sent status because of the signature.
func isSignatureRejection(status int) bool {
	return status == http.StatusBadRequest || status == http.StatusUnauthorized || status == http.StatusForbidden
}

// getStagedRetryTimeout returns the second request's timeout, if the first took elapsed.
func getStagedRetryTimeout(receiverTimeout, elapsed time.Duration) time.Duration {
	return min(receiverTimeout, receiverTimeout+stagedRetryAllowance-elapsed)
}

// retryWithStagedSecret keeps rejection for the history, and repeats the request at once with the staged secret.
func (s *Scheduler) retryWithStagedSecret(j *job, request outboundRequest, rejection egress.Result) egress.Result {
	j.recordResponse(rejection)
	rejected := &queue.RejectedAttempt{Outcome: j.outcome, SecretVersion: j.target.SecretVersion}
	rejected.ErrorCode = "retried_with_staged_secret"
	rejected.Error = describeStatus(rejection.Status) + " The next attempt followed at once, signed with the staged secret."
	j.outcome.Rejected = rejected
	return s.sendRequest(j, request, j.target.StagedKeys, getStagedRetryTimeout(j.target.Timeout, time.Since(rejected.StartedAt)))
}
