package history

import (
	"context"

	"postern/models"
	"postern/models/database"
)

// maxPagePayloadBytes ends a page early, so that large events and bodies cannot fill the memory.
const maxPagePayloadBytes = 4 << 20

// ListDeadLetters lists dead letters with their payloads.
func (s *Store) ListDeadLetters(ctx context.Context, site models.Site, filter DeadLetterFilter, paging models.Paging) (models.Page[DeadLetter], error) {
	page, err := s.ListDeadLetterSummaries(ctx, site, filter, paging)
	if err != nil {
		return page, err
	}
	count, bytes := len(page.Items), 0
	for i, letter := range page.Items {
		if bytes += letter.Size; bytes > maxPagePayloadBytes {
			count = i
			break
		}
	}
	if count, err = s.addPayloads(ctx, site, page.Items[:count]); err == nil && count < len(page.Items) {
		page = models.NewPage(page.Items, count, getDeadLetterCursor)
	}
	return page, err
}

// addPayloads renders the body of each letter's last failed attempt. Without an attempt, or if its batch is incomplete, it
// renders the letter's own event. It stops after maxPagePayloadBytes of output, and returns how many of letters are complete.
func (s *Store) addPayloads(ctx context.Context, site models.Site, letters []DeadLetter) (count int, err error) {
	var deliveryIDs database.IDArray[models.DeliveryID]
	var eventIDs, receiverIDs database.IDArray[models.ID]
	for _, letter := range letters {
		deliveryIDs, eventIDs, receiverIDs = append(deliveryIDs, letter.ID), append(eventIDs, letter.EventID), append(receiverIDs, letter.ReceiverID)
	}
	var parts []struct {
		models.Event
		Contract                 string
		Ordinal, TemplateVersion int
		BatchID                  *models.ID
	}
	db := s.db.WithContext(ctx)
	err = db.Raw(`
		SELECT e.name, e.occurred_at, e.job_id, e.data, l.ordinal, r.contract, a.batch_id, coalesce(a.template_version, r.template_version) AS template_version
		FROM unnest(CAST(? AS uuid[]), CAST(? AS uuid[]), CAST(? AS uuid[])) WITH ORDINALITY l (delivery_id, event_id, receiver_id, ordinal)
		CROSS JOIN LATERAL (SELECT name, occurred_at, job_id, data FROM postern.events WHERE site_id = ? AND id = l.event_id AND erased_at IS NULL OFFSET 0) e
		CROSS JOIN LATERAL (SELECT contract, template_version FROM postern.receivers WHERE id = l.receiver_id OFFSET 0) r
		LEFT JOIN LATERAL (
			SELECT template_version, batch_id FROM postern.delivery_attempts
			WHERE r.template_version > 0 AND site_id = ? AND delivery_id = l.delivery_id ORDER BY number DESC LIMIT 1) a ON true
		ORDER BY l.ordinal`,
		deliveryIDs, eventIDs, receiverIDs, site.ID, site.ID).Scan(&parts).Error
	if err != nil {
		return 0, err
	}
	renderer, bytes := newBodyRenderer(db), 0
	for _, part := range parts {
		if bytes > maxPagePayloadBytes {
			return part.Ordinal - 1, nil
		}
		letter := &letters[part.Ordinal-1]
		receiver := models.Receiver{ID: letter.ReceiverID, Contract: part.Contract}
		if part.BatchID != nil {
			letter.Payload, err = renderer.renderBatchBody(site, receiver, part.TemplateVersion, *part.BatchID)
		}
		if letter.Payload == "" && err == nil {
			message := models.NewMessage(site.Slug, letter.ReceiverID, letter.ID, part.Name, part.OccurredAt, part.JobID, []byte(part.Data))
			letter.Payload, err = renderer.renderBody(receiver, part.TemplateVersion, message)
		}
		if err != nil {
			return 0, err
		}
		bytes += len(letter.Payload)
	}
	return len(letters), nil
}
