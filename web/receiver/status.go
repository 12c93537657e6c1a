package receiver

import (
	"errors"
	"net/http"
)

// Errors that reject a request permanently. Match them with [errors.Is].
var (
	ErrMethod      error = &rejection{http.StatusMethodNotAllowed, "the method must be POST"}
	ErrTooLarge    error = &rejection{http.StatusRequestEntityTooLarge, "the body exceeds the limit of 1 MiB + 64 KiB"}
	ErrSignature   error = &rejection{http.StatusUnauthorized, "invalid signature"}
	ErrStale       error = &rejection{http.StatusBadRequest, "timestamp outside the window"}
	ErrMalformed   error = &rejection{http.StatusBadRequest, "malformed event"}
	ErrOtherSite   error = &rejection{http.StatusForbidden, "the event is for another site"}
	ErrUnsupported error = &rejection{http.StatusUnprocessableEntity, "unsupported event"}

	// ErrRejected is for an effect to wrap when a retry cannot succeed. The sender
	// is shown the error's text.
	ErrRejected error = &rejection{http.StatusUnprocessableEntity, "event rejected"}
)

type rejection struct {
	status int
	reason string
}

func (r *rejection) Error() string { return r.reason }

// Status returns the HTTP status for err: 204 for nil, a 4xx for a rejection,
// and otherwise 500, which every contract retries. It is never 410, which
// would disable a Standard receiver, nor 408, on which the contracts differ.
func Status(err error) int {
	if err == nil {
		return http.StatusNoContent
	}
	if rejected, ok := errors.AsType[*rejection](err); ok {
		return rejected.status
	}
	return http.StatusInternalServerError
}
