package health

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"gorm.io/gorm"

	"postern/models"
)

const (
	// maxDigestAlerts and maxAlertReasonLength keep a digest's data below 1 MiB.
	maxDigestAlerts      = 1000
	maxAlertReasonLength = 80
	maxSummarySites      = 10

	operatorSiteIDSQL = `(SELECT id FROM postern.sites WHERE slug BETWEEN '` + models.OperatorSlug + `' AND '` + models.OperatorSlug + `' AND deleted_at IS NULL ORDER BY slug LIMIT 1)`
	isDigestDueSQL    = `(SELECT true FROM postern.operator_alerts ORDER BY created_at LIMIT 1)
		AND coalesce((SELECT emitted_at FROM postern.operator_digest WHERE only_row), '-infinity') <= now() - interval '1 minute'`
)

// digestOrder is the order in which one receiver's system events occur.
var digestOrder = []string{models.SystemEventFailing, models.SystemEventDeliveryFailed, models.SystemEventDisabled, models.SystemEventRecovered}

var summaryLabels = map[string]string{
	models.SystemEventFailing:        "Receivers failing",
	models.SystemEventDeliveryFailed: "Receivers with failed deliveries",
	models.SystemEventDisabled:       "Receivers disabled",
	models.SystemEventRecovered:      "Receivers recovered",
}

// operatorAlert is a system event with the slug of its site.
type operatorAlert struct {
	Site string `json:"site"`
	systemEventData
}

// operatorDigest is the data of a system event in the reserved site. It repeats the fields of its first item, so a
// handler of a site's own system events can read it.
type operatorDigest struct {
	Summary string `json:"summary"`
	operatorAlert
	SiteCount int             `json:"site_count"`
	Items     []operatorAlert `json:"items"`
}

func newOperatorDigest(event string, alerts []operatorAlert) operatorDigest {
	digest := operatorDigest{operatorAlert: alerts[0], Items: alerts}
	var slugs []string
	for i, alert := range alerts {
		slugs = append(slugs, alert.Site)
		if len(alerts) > 1 {
			alerts[i].Reason = fmt.Sprintf("%.*s", maxAlertReasonLength, alert.Reason)
		}
	}
	slugs = slices.Compact(slices.Sorted(slices.Values(slugs)))
	digest.SiteCount = len(slugs)
	digest.Summary = fmt.Sprintf("%s: %d, in %s", summaryLabels[event], len(alerts), strings.Join(slugs[:min(len(slugs), maxSummarySites)], ", "))
	if len(slugs) > maxSummarySites {
		digest.Summary += fmt.Sprintf(" and %d more", len(slugs)-maxSummarySites)
	}
	if len(alerts) == 1 { // a chat receiver's default message is the summary alone
		digest.Summary += strings.TrimRight(fmt.Sprintf(" (%s). %s", cmp.Or(digest.Origin, digest.ReceiverID.String()), digest.Reason), " ")
	}
	return digest
}

// queueOperatorAlert stores an alert for the next digest, if the reserved site has a receiver.
func queueOperatorAlert(tx *gorm.DB, event string, alert operatorAlert) error {
	if event == models.SystemEventFailing { // a digest reports recoveries last, and this one is over
		err := tx.Exec(`DELETE FROM postern.operator_alerts WHERE receiver_id = ? AND event = ?`, alert.ReceiverID, models.SystemEventRecovered).Error
		if err != nil {
			return err
		}
	}
	return tx.Exec(`
		INSERT INTO postern.operator_alerts AS a (receiver_id, event, site, origin, reason, delivery_id, count)
		SELECT $1, $2, $3, $4, $5, $6, $7
		WHERE EXISTS (SELECT FROM postern.receivers WHERE site_id = `+operatorSiteIDSQL+` AND deleted_at IS NULL OFFSET 0)
		ON CONFLICT (receiver_id, event) DO UPDATE
		SET origin = excluded.origin, reason = excluded.reason, delivery_id = excluded.delivery_id, count = a.count + excluded.count`,
		alert.ReceiverID, event, alert.Site, alert.Origin, alert.Reason, alert.DeliveryID, alert.Count).Error
}

// emitOperatorDigests emits the oldest alerts as one event of each kind. All replicas together do so at most
// once a minute, and an alert is deleted only in the transaction that emits it.
func (s *Store) emitOperatorDigests(ctx context.Context) error {
	var isDue bool
	if err := s.db.QueryJobRow(ctx, `SELECT (`+isDigestDueSQL+`) IS TRUE`).Scan(&isDue); err != nil || !isDue {
		return err
	}
	return s.db.RunJobTransaction(ctx, func(tx *gorm.DB) error {
		var isLocked bool
		if err := tx.Raw(`SELECT pg_try_advisory_xact_lock(hashtextextended('postern.operator_digest', 0))`).Scan(&isLocked).Error; err != nil || !isLocked {
			return err
		}
		// The condition is checked again, in a snapshot that is later than the lock.
		started := tx.Exec(`
			INSERT INTO postern.operator_digest (emitted_at) SELECT now() WHERE ` + isDigestDueSQL + `
			ON CONFLICT (only_row) DO UPDATE SET emitted_at = excluded.emitted_at`)
		if started.Error != nil || started.RowsAffected == 0 {
			return started.Error
		}
		return consumeOperatorAlerts(tx)
	})
}

func consumeOperatorAlerts(tx *gorm.DB) error {
	var rows []struct {
		OperatorSiteID int64
		Event, Site    string
		Data           systemEventData `gorm:"embedded"`
	}
	err := tx.Raw(`
		DELETE FROM postern.operator_alerts
		WHERE ctid = ANY (ARRAY(SELECT ctid FROM postern.operator_alerts ORDER BY created_at LIMIT ? FOR UPDATE SKIP LOCKED))
		RETURNING `+operatorSiteIDSQL+` AS operator_site_id, event, site, receiver_id, origin, reason, delivery_id, count`, maxDigestAlerts).Scan(&rows).Error
	if err != nil {
		return err
	}
	alertsByEvent := map[string][]operatorAlert{}
	for _, row := range rows {
		alertsByEvent[row.Event] = append(alertsByEvent[row.Event], operatorAlert{row.Site, row.Data})
	}
	for _, event := range digestOrder {
		if alerts := alertsByEvent[event]; len(alerts) > 0 {
			if err := insertSystemEvent(tx, rows[0].OperatorSiteID, event, newOperatorDigest(event, alerts), models.ID{}); err != nil {
				return err
			}
		}
	}
	return nil
}
