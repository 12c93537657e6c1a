package contract

import "postern/models/template"

// Settings are the fields of a receiver that shape its requests. A zero field selects the default.
type Settings struct {
	Template string
	// Method, ContentType, SuccessStatuses and Secrets apply to KindCustom.
	Method, ContentType string
	SuccessStatuses     []int
	Secrets             map[string]string
	// Recipient applies to a contract that RequiresRecipient.
	Recipient string
}

// Configure returns c for one receiver's settings. Its error is a *template.Error.
func (c *Contract) Configure(s Settings) (*Contract, error) {
	if c.Kind == KindFixed {
		return c, nil
	}
	configured := *c
	if err := c.configure(&configured, s); err != nil {
		return nil, err
	}
	return &configured, nil
}

// AuthorizationRule says whether a request may have an Authorization header.
type AuthorizationRule int

// The rules.
const (
	AuthorizationOptional AuthorizationRule = iota
	AuthorizationForbidden
	AuthorizationBearerRequired
)

// listEvents returns the events of m's request, oldest first.
func (m Message) listEvents() []template.Event {
	members := []Message{m}
	if m.Batch != nil {
		members = m.Batch.Members
	}
	events := make([]template.Event, len(members))
	for i, member := range members {
		events[i] = template.Event{ID: member.EventID, Name: member.Event, Site: member.Site, OccurredAt: member.OccurredAt, Data: member.Data}
	}
	return events
}
