package receiver

import (
	"encoding/json"
	"time"
)

// Event is a verified webhook. Nothing in it comes from an unsigned header.
type Event struct {
	// ID is the same on every retry and resend. Under NextPDF it is the delivery's id.
	ID   string
	Name string
	// Site is the configured site under Standard, whose bodies have no site field.
	Site       string
	OccurredAt time.Time
	// JobID is set under NextPDF only.
	JobID string
	// Data holds the bytes that the application emitted.
	Data json.RawMessage
}

func parseDeewan(body []byte) (Event, error) {
	var b struct {
		ID         string          `json:"id"`
		Event      string          `json:"event"`
		SiteID     string          `json:"site_id"`
		OccurredAt time.Time       `json:"occurred_at"`
		Data       json.RawMessage `json:"data"`
	}
	err := json.Unmarshal(body, &b)
	return Event{ID: b.ID, Name: b.Event, Site: b.SiteID, OccurredAt: b.OccurredAt, Data: b.Data}, err
}

func parseNextPDF(body []byte) (Event, error) {
	var b struct {
		DeliveryID string          `json:"delivery_id"`
		JobID      string          `json:"job_id"`
		EventType  string          `json:"event_type"`
		Data       json.RawMessage `json:"data"`
		Timestamp  time.Time       `json:"timestamp"`
		TenantID   string          `json:"tenant_id"`
	}
	err := json.Unmarshal(body, &b)
	return Event{
		ID: b.DeliveryID, Name: b.EventType, Site: b.TenantID,
		OccurredAt: b.Timestamp, JobID: b.JobID, Data: b.Data,
	}, err
}

func parseStandard(body []byte) (Event, error) {
	var b struct {
		Type      string          `json:"type"`
		Timestamp time.Time       `json:"timestamp"`
		Data      json.RawMessage `json:"data"`
	}
	err := json.Unmarshal(body, &b)
	return Event{Name: b.Type, OccurredAt: b.Timestamp, Data: b.Data}, err
}
