package scheduler

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"postern/models"
	"postern/models/contract"
	"postern/models/redact"
	"postern/scheduler/egress"
)

// classifyResponse sets the job's outcome from the result of its request, by the receiver's contract.
func (j *job) classifyResponse(result egress.Result) {
	target, code := j.target, string(result.Code)
	j.recordResponse(result)
	j.timedOut = result.Failure == egress.Timeout
	switch {
	case result.Failure == egress.Blocked:
		j.fail(models.CauseBlocked, code, result.Error)
	case result.Failure == egress.UnknownHost && target.Protocol.BlocksUnknownHost:
		j.fail(models.CauseBlocked, code, egress.BlockedPrefix+" "+result.Error)
	case result.Failure != egress.None:
		j.retry(models.CauseTransport, code, target.Mask(result.Error), 0)
	default:
		j.classifyStatus(result)
	}
}

// recordResponse copies result into the job's outcome, with credentials redacted.
func (j *job) recordResponse(result egress.Result) {
	j.outcome.Duration, j.outcome.Status = result.Duration, result.Status
	j.outcome.Location, j.outcome.Excerpt = j.target.Mask(result.Location), j.target.Mask(result.Excerpt)
	j.outcome.Timings, j.outcome.ResponseHeaders = result.Phases.Encode(), models.EncodeResponseHeaders(result.Status, result.Header, j.target.Mask)
}

func describeStatus(status int) string {
	return strings.TrimSpace(fmt.Sprintf("The receiver answered %d %s", status, http.StatusText(status))) + "."
}

func (j *job) classifyStatus(result egress.Result) {
	verdict := j.target.Protocol.ClassifyStatus(result.Status)
	if verdict == contract.Acknowledged {
		j.outcome.State = models.Delivered
		return
	}
	code, reason := "http_status", describeStatus(result.Status)
	if result.Status/100 == 3 && result.Location != "" {
		// The reason goes into logs and system events, and the rest of the target URL may be a credential.
		origin := j.target.Mask(redact.ResolveOrigin(j.target.URL.String(), result.Location))
		code, reason = "redirect_not_followed", reason+" Its redirect to "+origin+" was not followed."
	}
	if verdict != contract.Retry {
		j.shouldDisable = verdict == contract.Gone
		j.fail(models.CauseRefused, code, reason)
		return
	}
	retryAfter := j.target.Protocol.GetRetryAfter(result.RetryAfter, result.Excerpt, models.GetDatabaseTime())
	j.shouldThrottle = j.target.Protocol.ShouldThrottle(result.Status) || retryAfter > 0
	j.pauseDuration = min(retryAfter, j.target.Policy.Cap)
	j.retry(models.CauseRefused, code, reason, retryAfter)
}

// retry keeps the delivery pending, unless this was the round's last attempt.
func (j *job) retry(cause models.Cause, code, reason string, retryAfter time.Duration) {
	attempt := j.claim.RoundAttemptCount + 1
	if attempt >= j.target.Policy.Attempts {
		j.fail(cause, code, reason)
		return
	}
	j.outcome.State, j.outcome.ErrorCode, j.outcome.Error = models.Pending, code, reason
	j.outcome.Wait = j.target.Policy.ComputeDelay(attempt, retryAfter, rand.Float64())
}

func (j *job) fail(cause models.Cause, code, reason string) {
	j.outcome.State, j.outcome.Cause, j.outcome.ErrorCode, j.outcome.Error = models.Failed, cause, code, reason
}
