// Package contract defines the wire format of a delivery: the body, the signed
// headers, the classification of responses and the retry schedule.
// It does no I/O and reads no clock.
//
// Each contract is one file that registers itself.
package contract

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"time"
)

// Default names the contract of a receiver that specifies none.
const Default = "deewan"

// Kind says where a contract's body comes from.
type Kind int

// The kinds of contract.
const (
	KindFixed  Kind = iota // the contract's own envelope, around one event
	KindCustom             // the receiver's template is the body
	KindChat               // the receiver's template is the text of a message
)

// Contract is one wire format with its signature and retry rules.
type Contract struct {
	Name    string
	Kind    Kind
	Title   string
	Summary string
	// Timeout limits an attempt unless the receiver sets its own.
	Timeout time.Duration
	// BlocksUnknownHost makes a name that does not exist a blocked destination
	// rather than a network error to retry.
	BlocksUnknownHost bool
	// SignsWithSeveralKeys lets an old and a new secret overlap.
	SignsWithSeveralKeys bool
	// Events are the built-in event names.
	Events []EventType
	// Method and ContentType are those of every request.
	Method, ContentType string
	// DefaultURL is the URL of a receiver that specifies none.
	DefaultURL string
	// RecipientExample shows the form of a recipient, if the contract RequiresRecipient.
	RecipientExample string
	// Authorization is the service's rule for the header of that name.
	Authorization AuthorizationRule

	// A KindFixed contract has buildBody, and any other has configure, which sets render.
	buildBody    func(m Message) []byte
	configure    func(c *Contract, s Settings) error
	render       func(m Message) ([]byte, error)
	renderText   func(m Message) string
	chat         *chatService
	buildHeaders func(m Message, body []byte, keys [][]byte, now time.Time) []Header
	parseKey     func(secret string) ([]byte, error)
	newSecret    func() string
	// overloadStatuses are the statuses other than 429 that throttle the receiver.
	overloadStatuses []int
	// successStatuses replaces 2xx, if it is not empty.
	successStatuses []int
	// classifyStatus is called only with statuses that do not mean success.
	classifyStatus func(status int) Verdict
	policy         Policy
}

// EventType describes a built-in event. Example is a JSON object.
type EventType struct {
	Name        string
	Description string
	Example     string
}

// Message is one event on its way to one receiver.
type Message struct {
	EventID    string
	DeliveryID string // 32 hex digits
	ReceiverID string
	Site       string
	Event      string
	JobID      string // optional
	OccurredAt time.Time
	Data       []byte // a JSON object, sent unmodified
	// RoundStart is the number of attempts made before the current round, so only a resend changes it.
	RoundStart int
	// Batch is set if the request carries several events. The other fields are then those of the latest.
	Batch *Batch
}

// Batch is the events of one request. Only contracts other than KindFixed support it.
type Batch struct {
	ID      string    // a UUID, sent as webhook-id and as LINE's retry key
	Members []Message // oldest first
}

// NewBatchMessage returns the message for a batch of at least one member.
func NewBatchMessage(id string, members []Message) Message {
	m := members[len(members)-1]
	m.Batch = &Batch{ID: id, Members: members}
	return m
}

// Header is a request header, with its name in the case that is sent.
type Header struct {
	Name  string
	Value string
}

// Verdict is the effect of a response on the delivery.
type Verdict int

// The verdicts.
const (
	Acknowledged Verdict = iota // delivered
	Retry                       // retry while attempts remain
	Final                       // fail immediately
	Gone                        // fail immediately and disable the receiver
)

var registered []*Contract

func register(c *Contract) *Contract {
	c.Method, c.ContentType = http.MethodPost, ContentTypeJSON
	registered = append(registered, c)
	slices.SortFunc(registered, func(a, b *Contract) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name)) })
	return c
}

// All returns every contract, ordered by kind and name. The default is first.
func All() []*Contract { return slices.Clone(registered) }

// ListByKind returns the contracts of one kind, in the order of All.
func ListByKind(kind Kind) []*Contract {
	return slices.DeleteFunc(All(), func(c *Contract) bool { return c.Kind != kind })
}

// ListNames returns the name of each of contracts.
func ListNames(contracts []*Contract) (names []string) {
	for _, c := range contracts {
		names = append(names, c.Name)
	}
	return names
}

// Lookup finds a contract by its exact name.
func Lookup(name string) (*Contract, bool) {
	for _, c := range registered {
		if c.Name == name {
			return c, true
		}
	}
	return nil, false
}

// Body is Render for a KindFixed contract, where it cannot fail.
func (c *Contract) Body(m Message) []byte { return c.buildBody(m) }

// Render returns the request body, the same bytes for the same message and settings every time.
// c must be a result of Configure. The only error is template.OutputTooLargeError.
func (c *Contract) Render(m Message) ([]byte, error) {
	if c.Kind == KindFixed {
		return c.buildBody(m), nil
	}
	return c.render(m)
}

// IsSigned reports whether the contract's receivers have a signing secret.
func (c *Contract) IsSigned() bool { return c.Kind != KindChat }

// GetRequestURL returns the URL to which requests for a receiver at receiverURL are sent.
func (c *Contract) GetRequestURL(receiverURL *url.URL) *url.URL {
	if c.chat == nil || c.chat.adjustURL == nil {
		return receiverURL
	}
	adjusted := *receiverURL
	c.chat.adjustURL(&adjusted)
	return &adjusted
}

// Headers returns the contract's own headers for an attempt made at now.
// keys holds at least one result of Key, the current one first; the others are
// used only if the contract SignsWithSeveralKeys.
func (c *Contract) Headers(m Message, body []byte, keys [][]byte, now time.Time) []Header {
	return c.buildHeaders(m, body, keys, now)
}

// HeaderNames lists the names that Headers sets, in the same order.
func (c *Contract) HeaderNames() []string {
	dummyKey := make([]byte, newSecretBytes)
	var names []string
	for _, header := range c.buildHeaders(Message{}, nil, [][]byte{dummyKey}, time.Time{}) {
		names = append(names, header.Name)
	}
	return names
}

// Key converts a receiver's secret to its signing key. The error is suitable for
// a form field and never quotes the secret.
func (c *Contract) Key(secret string) ([]byte, error) { return c.parseKey(secret) }

// NewSecret returns a random secret in the form that the contract's receivers expect.
func (c *Contract) NewSecret() string { return c.newSecret() }

// ClassifyStatus returns the verdict for an HTTP status. Status 0 (no response) is always retried.
func (c *Contract) ClassifyStatus(status int) Verdict {
	switch {
	case status == 0:
		return Retry
	case status/100 == 2 && len(c.successStatuses) == 0, slices.Contains(c.successStatuses, status):
		return Acknowledged
	default:
		return c.classifyStatus(status)
	}
}

// ShouldThrottle reports whether status means that the receiver is overloaded,
// so that the rate of requests to it should be reduced.
func (c *Contract) ShouldThrottle(status int) bool {
	return status == http.StatusTooManyRequests || slices.Contains(c.overloadStatuses, status)
}

// GetRetryAfter returns the delay that a response asks for in its Retry-After header or, for some services, in its body.
func (c *Contract) GetRetryAfter(header, body string, now time.Time) time.Duration {
	delay := ParseRetryAfter(header, now)
	if c.chat != nil && c.chat.parseRetrySeconds != nil {
		const maxSeconds = 1e9 // fits in a Duration
		delay = max(delay, time.Duration(min(c.chat.parseRetrySeconds([]byte(body)), maxSeconds)*float64(time.Second)))
	}
	return delay
}
