package api

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"strings"

	"postern/models"
)

type eventInput struct {
	Event      string    `json:"event"`
	Data       eventData `json:"data" jsonschema:"Up to 1 MiB. Receivers get the same bytes."`
	OccurredAt string    `json:"occurred_at,omitempty" jsonschema:"A time with its zone. The default is now."`
	JobID      string    `json:"job_id,omitempty"`
}

func (in eventInput) toEvent() (models.NewEvent, error) {
	event := models.NewEvent{Name: in.Event, Data: in.Data, JobID: in.JobID}
	if strings.TrimSpace(in.OccurredAt) == "" {
		return event, nil
	}
	occurredAt, err := models.ParseTime("occurred_at", in.OccurredAt)
	event.OccurredAt = &occurredAt
	return event, err
}

// eventData is a copy of the request's bytes, so that a pending delivery does not retain the whole batch in memory.
type eventData []byte

func (d *eventData) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	return json.UnmarshalDecode(decoder, (*jsontext.Value)(d), models.DataSyntax)
}

type batchInput struct {
	Events batchEvents `json:"events" jsonschema:"Up to 1,000 events and 16 MiB, stored atomically."`
}

type batchEvent struct {
	siteFields
	eventInput
}

type batchEvents []batchEvent

// UnmarshalJSONFrom stops after MaxBatchEvents: a body within the size limit can contain millions of empty events.
func (b *batchEvents) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() != '[' {
		return json.UnmarshalDecode(decoder, (*[]batchEvent)(b))
	}
	_, err := decoder.ReadToken()
	for err == nil && decoder.PeekKind() != ']' {
		*b = append(*b, batchEvent{})
		if err = json.UnmarshalDecode(decoder, &(*b)[len(*b)-1]); err == nil && len(*b) > models.MaxBatchEvents {
			return models.ErrBatchTooLong
		}
	}
	if err == nil {
		_, err = decoder.ReadToken()
	}
	return err
}

func (in batchInput) toEvents(site models.Site) ([]models.NewEvent, error) {
	events := make([]models.NewEvent, len(in.Events))
	for i, input := range in.Events {
		err := input.checkSite(site)
		if err == nil {
			events[i], err = input.toEvent()
		}
		if err != nil {
			return nil, models.WrapBatchError(i, err)
		}
	}
	return events, nil
}
