package receiver

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
)

// MaxBody is Postern's limit on data, 1 MiB, plus 64 KiB for the envelope.
const MaxBody = 1<<20 + 64<<10

// Func handles a verified event. An error makes the sender retry, unless
// it wraps [ErrRejected].
type Func func(ctx context.Context, event Event) error

// Handler returns an HTTP handler that passes each verified event to handle, and
// acknowledges it once handle has returned nil.
func (v *Verifier) Handler(handle Func) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		err := v.receive(r, handle)
		if Status(err) == http.StatusInternalServerError {
			slog.ErrorContext(r.Context(), "webhook not handled", "error", err)
		}
		Answer(w, err)
	})
}

func (v *Verifier) receive(r *http.Request, handle Func) error {
	body, err := ReadBody(r)
	if err != nil {
		return err
	}
	event, err := v.Verify(r.Header, body)
	if err != nil {
		return err
	}
	if err := handle(r.Context(), event); err != nil {
		return fmt.Errorf("event %s: %w", event.ID, err)
	}
	return nil
}

// ReadBody returns the raw body of a POST, for [Verifier.Verify]. It rejects
// a body longer than [MaxBody].
func ReadBody(r *http.Request) ([]byte, error) {
	if r.Method != http.MethodPost {
		return nil, ErrMethod
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, MaxBody+1))
	if err != nil {
		return nil, fmt.Errorf("reading the body: %w", err)
	}
	if len(body) > MaxBody {
		return nil, ErrTooLarge
	}
	return body, nil
}

// Answer writes the [Status] for err. A rejection includes its reason. The text of any
// other error is omitted, because the sender's history stores the response.
func Answer(w http.ResponseWriter, err error) {
	switch status := Status(err); status {
	case http.StatusNoContent:
		w.WriteHeader(status)
	case http.StatusInternalServerError:
		http.Error(w, "the event was not handled; retry the request", status)
	case http.StatusMethodNotAllowed:
		w.Header().Set("Allow", http.MethodPost)
		fallthrough
	default:
		http.Error(w, err.Error(), status)
	}
}
