// Package listen is a receiver for development: it prints each request and
// whether it verified, under the contract detected from its headers. It can also
// fetch the requests of a polling receiver, and forward them.
package listen

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"postern/models/wait"
	"postern/web/receiver"
)

// Options configures verification and responses. The zero value acknowledges
// every webhook immediately, without verification.
type Options struct {
	// Secrets are tried in order. With none, nothing is verified.
	Secrets []string
	// Site and Events, when set, reject other sites and other events.
	Site   string
	Events []string
	// Status, when set, is the response status for every request, verified or not.
	Status int
	// Delay is the delay before each response.
	Delay time.Duration
}

type handler struct {
	options Options
	mu      sync.Mutex // serialises writes to out
	out     io.Writer
}

// New returns a handler that prints each request to out.
func New(out io.Writer, options Options) (http.Handler, error) { return newHandler(out, options) }

func newHandler(out io.Writer, options Options) (*handler, error) {
	if options.Status != 0 && (options.Status < 200 || options.Status > 599) {
		return nil, fmt.Errorf("status %d is not between 200 and 599", options.Status)
	}
	if options.Delay < 0 {
		return nil, errors.New("the delay cannot be negative")
	}
	h := &handler{options: options, out: out}
	// Deewan accepts a secret of any format, so this rejects only secrets that no contract accepts.
	for _, secret := range options.Secrets {
		if _, err := h.newVerifier(receiver.Deewan, secret); err != nil {
			return nil, err
		}
	}
	return h, nil
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	received := h.inspectRequest(r)
	h.printText(received.format())

	if wait.Sleep(r.Context(), h.options.Delay) != nil {
		// Returning would send a 200 to a sender that is still connected.
		panic(http.ErrAbortHandler)
	}
	if h.options.Status != 0 {
		w.WriteHeader(h.options.Status)
		return
	}
	receiver.Answer(w, received.err)
}

func (h *handler) inspectRequest(r *http.Request) receivedRequest {
	received := receivedRequest{receivedAt: time.Now(), request: r}
	received.contract, _ = receiver.Detect(r.Header)
	hasStandardHeaders := received.contract == receiver.Standard
	if hasStandardHeaders && r.Method != http.MethodPost { // only custom has other methods, which ReadBody rejects
		received.contract, r = receiver.Custom, r.Clone(r.Context())
		r.Method = http.MethodPost
	}
	received.body, received.err = receiver.ReadBody(r)
	if received.err == nil && len(h.options.Secrets) > 0 {
		received.event, received.err = h.verify(received.contract, r.Header, received.body)
		if hasStandardHeaders && errors.Is(received.err, receiver.ErrMalformed) { // signed, but not the standard envelope
			received.contract = receiver.Custom
			received.event, received.err = h.verify(received.contract, r.Header, received.body)
		}
		received.verified = received.err == nil
	}
	received.status = cmp.Or(h.options.Status, receiver.Status(received.err))
	return received
}

// verify tries the secrets separately, because some may be invalid for the contract.
func (h *handler) verify(contract receiver.Contract, header http.Header, body []byte) (receiver.Event, error) {
	if contract == "" {
		return receiver.Event{}, fmt.Errorf("%w: no contract's signature header is present", receiver.ErrSignature)
	}
	var mismatchErr, secretErr error
	for _, secret := range h.options.Secrets {
		verifier, err := h.newVerifier(contract, secret)
		if err != nil {
			secretErr = fmt.Errorf("%w: %w", receiver.ErrSignature, err)
			continue
		}
		event, err := verifier.Verify(header, body)
		if !errors.Is(err, receiver.ErrSignature) {
			return event, err
		}
		mismatchErr = err
	}
	return receiver.Event{}, cmp.Or(mismatchErr, secretErr)
}

func (h *handler) newVerifier(contract receiver.Contract, secret string) (*receiver.Verifier, error) {
	return receiver.NewVerifier(receiver.Config{
		Contract: contract,
		Secrets:  []string{secret},
		Site:     cmp.Or(h.options.Site, receiver.AnySite),
		Events:   h.options.Events,
	})
}

func (h *handler) printText(text string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	_, _ = io.WriteString(h.out, text) // an output error must not fail the webhook
}
