package views

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"postern/models"
)

func TestGetFailureHint_FitsContractAndErrorCode(t *testing.T) {
	for _, test := range []struct {
		contract            string
		cause               models.Cause
		status              *int
		errorCode, expected string
	}{
		{"standard", models.CauseRefused, new(401), "http_status", "the same secret"},
		{"standard", models.CauseRefused, new(405), "http_status", "takes POST"},
		{"slack", models.CauseRefused, new(403), "http_status", "webhook or bot"},
		{"telegram", models.CauseRefused, new(401), "http_status", "webhook or bot"},
		{"discord", models.CauseRefused, new(404), "http_status", "webhook or bot"},
		{"slack", "", new(429), "http_status", "rate limit"},
		{"slack", models.CauseCancelled, new(403), "cancelled", "Resend it"},
		{"custom", models.CauseRefused, new(401), "http_status", "credentials"},
		{"custom", models.CauseRefused, new(405), "http_status", "method"},
		{"custom", "", new(200), "http_status", "success statuses"},
		{"custom", models.CauseRefused, new(302), "redirect_not_followed", "Redirects"},
		{"standard", "", nil, "oauth_request_rejected", "token URL"},
		{"standard", models.CauseTransport, nil, "oauth_endpoint_unreachable", "token URL"},
		{"standard", "", nil, "not_acknowledged", "poller"},
	} {
		hint := getFailureHint(models.Receiver{Contract: test.contract}, test.cause, test.status, test.errorCode)
		assert.Contains(t, string(hint), test.expected, "%s: %s", test.contract, test.errorCode)
	}
}
