package check

import (
	"net/http"

	"postern/models/contract"
	"postern/models/message"
	"postern/scheduler/egress"
)

// diagnose returns advice if result fails p, and the zero value if it passes. A correct rejection
// is a 4xx that neither requests a retry nor disables the receiver.
func (p probe) diagnose(c *contract.Contract, result egress.Result) message.Message {
	verdict := c.ClassifyStatus(result.Status)
	switch {
	case result.Failure == egress.Blocked:
		return message.New("Nothing was sent. Use a public HTTPS address, or ask whoever runs Postern to allow this one.")
	case result.Failure == egress.LocalResource:
		return message.New("The failure is on Postern's host, not at the receiver. Run the check again.")
	case verdict == contract.Acknowledged && p.valid:
		return message.Message{}
	case verdict == contract.Acknowledged:
		return p.advice.With()
	case result.Status/100 == 3:
		return message.New("Redirects are never followed. Use the final URL, and exempt it from sign-in redirects.")
	case result.Status == http.StatusRequestTimeout || result.Status == http.StatusTooManyRequests:
		return message.New("This status requests a retry, so it is inconclusive. Run the check again when the receiver is less busy.")
	case verdict == contract.Gone:
		return message.New("Under this contract a 410 disables the receiver. Use it only for a receiver that is permanently removed.")
	case result.Status/100 == 4 && p.valid:
		return p.advice.With()
	case result.Status/100 == 4:
		return message.Message{}
	case !p.valid:
		return message.New("A server error or a missing response is not a rejection: it is retried as an outage. Respond with a 4xx.")
	case result.Status == 0:
		return message.New("Check that the receiver is running at this URL and responds within the timeout.")
	default:
		return message.New("The receiver failed on a valid request: see its log. %s", p.advice)
	}
}
