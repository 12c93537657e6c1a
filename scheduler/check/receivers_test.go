package check_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"postern/models/contract"
	"postern/web/receiver"
)

// secret is valid under every contract.
const secret = "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8="

// newVerifier returns a correct verifier, as changed by edit.
func newVerifier(t *testing.T, c *contract.Contract, edit func(*receiver.Config)) *receiver.Verifier {
	t.Helper()
	config := receiver.Config{
		Contract: receiver.Contract(c.Name), Secrets: []string{secret},
		Site: "main", Events: []string{"content.updated", "progress"},
	}
	edit(&config)
	verifier, err := receiver.NewVerifier(config)
	require.NoError(t, err)
	return verifier
}

func keepConfig(*receiver.Config) {}

func allowAnySite(config *receiver.Config)  { config.Site = receiver.AnySite }
func allowAnyEvent(config *receiver.Config) { config.Events = nil }
func allowAnyAge(config *receiver.Config)   { config.Window = 365 * 24 * time.Hour }

func ignoreEvent(context.Context, receiver.Event) error { return nil }

func respondWith(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func abortConnection(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

// handleBadSignatureWith verifies correctly, but passes a request with a bad signature to other.
func handleBadSignatureWith(v *receiver.Verifier, other http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if _, err := v.Verify(r.Header, body); errors.Is(err, receiver.ErrSignature) {
			other(w, r)
		} else {
			receiver.Answer(w, err)
		}
	}
}

// verifyReencodedJSON verifies the compacted body instead of the raw bytes.
func verifyReencodedJSON(v *receiver.Verifier) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var compact bytes.Buffer
		_ = json.Compact(&compact, body)
		_, err := v.Verify(r.Header, compact.Bytes())
		receiver.Answer(w, err)
	}
}

// rejectDuplicates responds 409 to a verified request whose key it has seen.
func rejectDuplicates(v *receiver.Verifier, key func(*http.Request, receiver.Event) string) http.HandlerFunc {
	var seen sync.Map
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		event, err := v.Verify(r.Header, body)
		if err != nil {
			receiver.Answer(w, err)
		} else if _, isDuplicate := seen.LoadOrStore(key(r, event), true); isDuplicate {
			w.WriteHeader(http.StatusConflict)
		}
	}
}

func getEventID(_ *http.Request, event receiver.Event) string { return event.ID }

func getDeliveryHeader(r *http.Request, _ receiver.Event) string {
	return r.Header.Get("X-Deewan-Delivery")
}
