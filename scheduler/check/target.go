package check

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"net/url"
	"regexp"
	"time"
	"uuid"

	"postern/models"
	"postern/models/contract"
)

// placeholderID replaces the entry, job and receiver IDs in probes.
const placeholderID = "postern-check"

// Target is the receiver to check. Site, URL, Contract and Key are required.
type Target struct {
	Site     string
	URL      *url.URL
	Contract *contract.Contract
	// Key is the result of Contract.Key for the receiver's secret.
	Key        []byte
	ReceiverID string
	// Headers are the receiver's extra headers.
	Headers []contract.Header
	// Mask, if set, redacts credentials in response bodies and errors.
	Mask func(string) string
	// Timeout limits each probe, and defaults to the contract's.
	Timeout time.Duration
	// Event is one that the receiver supports. It defaults to progress under
	// nextpdf and to content.updated otherwise: both are safe to repeat.
	Event string
	// Data is a JSON object. It defaults to the event's built-in example, with
	// placeholder IDs, so that it affects no real record.
	Data []byte
}

func (t Target) withDefaults() Target {
	defaultEvent := "content.updated"
	if t.Contract == contract.NextPDF {
		defaultEvent = "progress"
	}
	t.Event = cmp.Or(t.Event, defaultEvent)
	t.ReceiverID = cmp.Or(t.ReceiverID, placeholderID)
	t.Timeout = cmp.Or(t.Timeout, t.Contract.Timeout)
	if len(t.Data) == 0 {
		t.Data = buildExampleData(t.Event)
	}
	return t
}

// exampleIDPattern matches the ids in the built-in examples, such as "a1" and "m1".
var exampleIDPattern = regexp.MustCompile(`"([a-z][0-9])"`)

func buildExampleData(event string) []byte {
	for _, c := range contract.All() {
		for _, builtIn := range c.Events {
			if builtIn.Name == event {
				return exampleIDPattern.ReplaceAll([]byte(builtIn.Example), []byte(`"`+placeholderID+`-$1"`))
			}
		}
	}
	return []byte("{}")
}

// newMessage generates new IDs, so that deduplication cannot mask a verification failure.
func (t Target) newMessage() contract.Message {
	return contract.Message{
		EventID: uuid.New().String(), DeliveryID: hex.EncodeToString(generateRandomBytes(16)), ReceiverID: t.ReceiverID,
		Site: t.Site, Event: t.Event, OccurredAt: models.GetDatabaseTime(), Data: t.Data,
	}
}

type request struct {
	headers []contract.Header
	body    []byte
}

func (t Target) sign(m contract.Message, now time.Time) request {
	body := t.Contract.Body(m)
	return request{headers: t.Contract.Headers(m, body, [][]byte{t.Key}, now), body: body}
}

func generateRandomBytes(size int) []byte {
	b := make([]byte, size)
	_, _ = rand.Read(b) // documented never to fail
	return b
}
