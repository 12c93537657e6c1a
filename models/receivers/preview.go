package receivers

import (
	"cmp"
	"context"
	"time"

	"gorm.io/gorm"

	"postern/models"
	"postern/models/contract"
)

// Preview is the request that a receiver's unsaved settings would make for one event.
type Preview struct {
	Event string `json:"event"`
	// IsExample says that the site has no recent event that the receiver subscribes to.
	IsExample   bool   `json:"is_example"`
	Method      string `json:"method"`
	ContentType string `json:"content_type"`
	// Body has models.Masked for each template secret.
	Body string `json:"body"`
	// Text is the message in Body, under a chat contract.
	Text string `json:"text,omitempty"`
}

const (
	exampleEventName = "content.published"
	exampleEventData = `{"instance_id":"a1","model":"article","title":"Opening hours","url":"https://example.com/opening-hours","locale":"en"}`
)

// PreviewRequest renders input, applied to the receiver id or to a new one if id is zero, and saves nothing. It uses
// the newest event that the receiver subscribes to, or else example's Name and Data, or else a built-in example.
func (s *Store) PreviewRequest(ctx context.Context, site models.Site, id models.ID, input models.ReceiverInput, example models.Event) (Preview, error) {
	d, err := s.loadOrCreateDraft(s.db.WithContext(ctx), site, id, input)
	if err != nil {
		return Preview{}, err
	}
	input.Contract = nil
	d.applyInput(input)
	d.normalizeTemplateFields()
	if err := d.checkRequestFields(); err != nil {
		return Preview{}, err
	}
	subscriptions, _ := normalizeSubscriptions(d.Events) // invalid ones are reported on saving
	event, err := s.findRecentEvent(ctx, site, subscriptions)
	if err != nil {
		return Preview{}, err
	}
	isExample := event.ID.IsZero()
	if isExample {
		event = models.Event{ID: models.NewID(), Name: cmp.Or(example.Name, exampleEventName), Data: cmp.Or(example.Data, exampleEventData), OccurredAt: time.Now()}
	}
	message := models.NewMessage(site.Slug, d.ID, models.NewDeliveryID(event.ID, 1), event.Name, event.OccurredAt, event.JobID, []byte(event.Data))
	if d.Batch != nil {
		message = contract.NewBatchMessage(message.EventID, []contract.Message{message})
	}
	configured, err := d.protocol.Configure(d.GetContractSettings(d.TemplateSecrets))
	if err != nil {
		return Preview{}, toTemplateError(err)
	}
	body, err := configured.Render(message)
	return Preview{
		Event: event.Name, IsExample: isExample, Method: configured.Method, ContentType: configured.ContentType,
		Body: string(body), Text: configured.RenderText(message),
	}, toTemplateError(err)
}

func (s *Store) loadOrCreateDraft(db *gorm.DB, site models.Site, id models.ID, input models.ReceiverInput) (draft, error) {
	if !id.IsZero() {
		return s.loadDraft(db, site, id)
	}
	if err := resolveContract(db, site, &input); err != nil {
		return draft{}, err
	}
	return newDraft(site, input)
}

// findRecentEvent searches the site's last 1,000 events. It returns the zero Event if subscriptions cover none.
func (s *Store) findRecentEvent(ctx context.Context, site models.Site, subscriptions []string) (event models.Event, err error) {
	err = s.db.RunHeavyRead(ctx, site.ID, func() error {
		return s.db.WithContext(ctx).Raw(`
			SELECT id, name, occurred_at, job_id, data
			FROM (SELECT id, name, occurred_at, job_id, data, test, erased_at FROM postern.events WHERE site_id = ? ORDER BY id DESC LIMIT 1000) recent,
			     (SELECT ? OFFSET 0) receiver (patterns)
			WHERE NOT test AND erased_at IS NULL AND postern.matches_subscription(patterns, name)
			ORDER BY id DESC LIMIT 1`, site.ID, buildPatternsSQL(subscriptions)).Scan(&event).Error
	})
	return event, err
}
