package views

import (
	"cmp"
	"net/http"
	"strings"

	"postern/models"
	"postern/models/contract"
	"postern/models/message"
)

// TroubleshootingHint returns advice for a failure. cause is empty while the delivery is being retried, and status is nil
// if there was no HTTP response.
func TroubleshootingHint(cause models.Cause, status *int) message.Text {
	switch cause {
	case models.CauseBlocked:
		return "Use a public HTTPS address, or ask whoever runs Postern to allow this one."
	case models.CauseChanged:
		return "If the receiver is disabled, enable it and resend. If its URL changed, backfill it from Recovery."
	case models.CauseLost:
		return "Look in Postern's log for crashes or database errors, then resend."
	case models.CauseFilterError:
		return "Correct the receiver's filter and backfill from Recovery, or resend this delivery alone if the receiver should get it. Bulk replay and resend skip it."
	case models.CauseTemplateError:
		return "Shorten the receiver's template, or have it repeat less of the event, then resend."
	case models.CauseErased:
		return "The event's data was erased, so it cannot be sent again."
	case models.CauseCancelled:
		return "Resend it if it should go out after all."
	}
	if status == nil {
		return "Check that the receiver is running, can be reached from Postern, and responds within the timeout."
	}
	return getStatusHint(*status)
}

// getFailureHint is TroubleshootingHint for a failure whose receiver and error code are known.
func getFailureHint(r models.Receiver, cause models.Cause, status *int, errorCode string) message.Text {
	var contractHint message.Text
	switch {
	case errorCode == "not_acknowledged":
		return "Check that the poller acknowledges each item that it has handled, within the receiver's timeout."
	case strings.HasPrefix(errorCode, "oauth_"):
		return "Check the receiver's token URL, client ID, client secret and scopes."
	case status != nil && (cause == "" || cause == models.CauseRefused):
		contractHint = getTemplatedStatusHint(getContract(r).Kind, *status)
	}
	return cmp.Or(contractHint, TroubleshootingHint(cause, status))
}

// getTemplatedStatusHint returns "" where the hint of getStatusHint also applies to kind.
func getTemplatedStatusHint(kind contract.Kind, status int) message.Text {
	isDenied := status == http.StatusUnauthorized || status == http.StatusForbidden
	isNotFound := status == http.StatusNotFound || status == http.StatusMethodNotAllowed
	switch {
	case kind == contract.KindChat && (isDenied || isNotFound):
		return "Check that the webhook or bot still exists and may post to this chat, and enter its URL or token again."
	case kind != contract.KindCustom:
		return ""
	case isDenied:
		return "Check the credentials that the API requires, in the receiver's authentication, headers or template secrets."
	case isNotFound:
		return "Check the URL's path and the request's method."
	case status/100 == 2:
		return "If this status means success, add it to the receiver's success statuses."
	}
	return ""
}

func getStatusHint(status int) message.Text {
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return "Check that the receiver has the same secret and contract, and gets any header that it requires."
	case http.StatusNotFound, http.StatusMethodNotAllowed:
		return "Check the URL's path, and that the receiver takes POST there."
	case http.StatusRequestTimeout, http.StatusGatewayTimeout:
		return "Have the receiver respond at once and do its work afterwards."
	case http.StatusGone:
		return "The receiver reports that it accepts no more events. If that is a mistake, fix it and make sure that it is enabled here."
	case http.StatusRequestEntityTooLarge:
		return "Raise the receiver's limit on request size, or emit less data."
	case http.StatusTooManyRequests:
		return "Set a rate limit that the receiver can keep up with."
	}
	switch {
	case status >= 500:
		return "The fault is on the receiver's side: look in its log."
	case status >= 400:
		return "The receiver rejected the request. Read its response, and check that it supports this event and contract."
	default:
		return "Redirects are never followed. Change the receiver's URL to the final address."
	}
}
