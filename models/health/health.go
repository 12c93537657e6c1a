package health

import (
	"context"
	"time"

	"postern/models"
	"postern/models/database"
)

// MaxBacklog is the limit on Health.Backlog.
const MaxBacklog = 10_000

// Health summarises a receiver's recent attempts and its backlog.
type Health struct {
	ReceiverID    models.ID  `json:"-"`
	LastSuccessAt *time.Time `json:"last_success_at"`
	LastFailureAt *time.Time `json:"last_failure_at"`
	LastError     string     `json:"last_error"`
	// LastPolledAt is a polling receiver's latest poll, to within ten seconds.
	LastPolledAt *time.Time `json:"last_polled_at"`
	// FailingSince is set while every attempt fails.
	FailingSince *time.Time `json:"failing_since"`
	// Backlog counts pending deliveries, up to MaxBacklog.
	Backlog int `json:"backlog"`
	// SlowedRate is the adaptive rate of a throttled receiver, in requests a second. No request is sent before HeldUntil.
	SlowedRate *float64   `json:"slowed_rate"`
	HeldUntil  *time.Time `json:"held_until"`
	// BlockedBy is the delivery whose retry holds back an ordered or batching receiver.
	BlockedBy *models.DeliveryID `json:"blocked_by"`
	// Hours are the last 24, oldest first.
	Hours []Hour `json:"hours" gorm:"serializer:json"`
}

// Hour counts the attempts of one hour. DurationMS is their sum.
type Hour struct {
	Start      time.Time `json:"start"`
	Succeeded  int64     `json:"succeeded"`
	Failed     int64     `json:"failed"`
	DurationMS float64   `json:"duration_ms"`
}

// SumDay sums the hours.
func (h Health) SumDay() (day Hour) {
	for _, hour := range h.Hours {
		day.Succeeded, day.Failed, day.DurationMS = day.Succeeded+hour.Succeeded, day.Failed+hour.Failed, day.DurationMS+hour.DurationMS
	}
	return day
}

// ListHealth reports on some of a site's receivers, in the order given.
func (s *Store) ListHealth(ctx context.Context, site models.Site, receiverIDs ...models.ID) ([]Health, error) {
	var healths []Health
	err := s.db.WithContext(ctx).Raw(`
		SELECT r.id AS receiver_id, h.last_success_at, h.last_failure_at, h.last_error, h.failing_since, p.adaptive_rate AS slowed_rate,
		       CASE WHEN p.adaptive_rate IS NOT NULL AND p.next_send_at > now() THEN p.next_send_at END AS held_until,
		       (SELECT count(*) FROM (SELECT FROM postern.queue WHERE receiver_id = r.id ORDER BY due_at LIMIT ?) q) AS backlog,
		       (SELECT CASE WHEN round_attempt_count > 0 THEN id END FROM postern.queue WHERE receiver_id = r.id AND (r.ordered OR r.batch IS NOT NULL)
		        ORDER BY due_at LIMIT 1) AS blocked_by,
		       (SELECT last_polled_at FROM postern.receiver_polls WHERE receiver_id = r.id) AS last_polled_at,
		       (SELECT json_agg(json_build_object('start', start, 'succeeded', a.succeeded, 'failed', a.failed, 'duration_ms', a.duration_ms) ORDER BY start)
		        FROM generate_series(date_trunc('hour', now(), 'UTC') - interval '23 hours', now(), '1 hour') start
		        LEFT JOIN postern.hourly_attempts a ON a.receiver_id = r.id AND a.hour = start) AS hours
		FROM unnest(CAST(? AS uuid[])) WITH ORDINALITY requested (id, position)
		JOIN postern.receivers r ON r.id = requested.id AND r.site_id = ?
		LEFT JOIN postern.health h ON h.receiver_id = r.id
		LEFT JOIN postern.receiver_throttles p ON p.receiver_id = r.id
		ORDER BY requested.position`, MaxBacklog, database.IDArray[models.ID](receiverIDs), site.ID).Scan(&healths).Error
	return healths, err
}

// unhealthySQL is true of a receiver that is failing, or that Postern disabled.
const unhealthySQL = `(disabled_reason <> '' OR enabled AND EXISTS (
	SELECT FROM postern.health h WHERE h.receiver_id = receivers.id AND h.failing_since IS NOT NULL))`

// ListReceiversUnhealthyFirst lists all of a site's receivers: the unhealthy first, then the newest.
func (s *Store) ListReceiversUnhealthyFirst(ctx context.Context, site models.Site) (receivers []models.Receiver, err error) {
	err = s.db.WithContext(ctx).Omit("encrypted_credentials").Where("site_id = ?", site.ID).Order(unhealthySQL + " DESC, created_at DESC").Find(&receivers).Error
	if err == nil {
		err = database.LoadReceiverURLs(s.db.WithContext(ctx), receivers)
	}
	return receivers, err
}

// CountUnhealthyReceivers counts a site's unhealthy receivers.
func (s *Store) CountUnhealthyReceivers(ctx context.Context, site models.Site) (count int64, err error) {
	err = s.db.WithContext(ctx).Model(&models.Receiver{}).Where("site_id = ?", site.ID).Where(unhealthySQL).Count(&count).Error
	return count, err
}
