package health

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"gorm.io/gorm"

	"postern/models"
	"postern/models/database"
)

type systemEventData struct {
	ReceiverID models.ID          `json:"receiver_id"`
	Origin     string             `json:"url"`
	Reason     string             `json:"reason,omitempty"`
	DeliveryID *models.DeliveryID `json:"delivery_id,omitempty"`
	Count      int64              `json:"count,omitempty"`
}

// emitSystemEvent emits an event in its own site, and queues it for the reserved site's next digest.
func emitSystemEvent(tx *gorm.DB, siteID int64, event string, data systemEventData) error {
	alert := operatorAlert{systemEventData: data}
	if err := tx.Raw(`SELECT slug FROM postern.sites WHERE id = ?`, siteID).Scan(&alert.Site).Error; err != nil {
		return err
	}
	if alert.Site == models.OperatorSlug {
		return insertSystemEvent(tx, siteID, event, newOperatorDigest(event, []operatorAlert{alert}), data.ReceiverID)
	}
	if err := insertSystemEvent(tx, siteID, event, data, data.ReceiverID); err != nil {
		return err
	}
	return queueOperatorAlert(tx, event, alert)
}

func insertSystemEvent[Data systemEventData | operatorDigest](tx *gorm.DB, siteID int64, event string, data Data, excludedReceiverID models.ID) error {
	encoded, err := json.Marshal(data)
	if err != nil {
		return err
	}
	return tx.Exec(`SELECT FROM postern.insert_events(ARRAY[CAST(? AS bigint)], ARRAY[?], ARRAY[?], '{NULL}', '{NULL}', excluded_receiver_id => ?)`,
		siteID, event, string(encoded), excludedReceiverID).Error
}

// systemEventRule selects the health rows that are due a system event, and marks them so that only one replica
// emits it. Each where and orderBy match a partial index that holds no other rows.
type systemEventRule struct{ event, where, orderBy, set, columns string }

var systemEventRules = []systemEventRule{
	{
		event:   models.SystemEventFailing,
		where:   `failing_since IS NOT NULL AND consecutive_failures >= 5 AND NOT failure_notified AND failure_notified_at < now() - interval '15 minutes'`,
		orderBy: `failure_notified_at`,
		set:     `failure_notified = true, failure_notified_at = now()`,
		columns: `last_error AS reason`,
	},
	{
		event:   models.SystemEventRecovered,
		where:   `failure_notified AND failing_since IS NULL AND last_success_at >= last_failure_at`,
		orderBy: `failure_notified_at`,
		set:     `failure_notified = false`,
		columns: `'' AS reason`,
	},
	{
		event:   models.SystemEventDeliveryFailed,
		where:   `unnotified_dead_letter_count > 0 AND dead_letters_notified_at < now() - interval '5 minutes'`,
		orderBy: `dead_letters_notified_at`,
		set:     `unnotified_dead_letter_count = 0, dead_letters_notified_at = now()`,
		columns: `last_dead_letter_id AS delivery_id, unnotified_dead_letter_count AS count`,
	},
}

func (r systemEventRule) fromSQL() string {
	return ` FROM postern.health WHERE ` + r.where + ` ORDER BY ` + r.orderBy
}

// EmitSystemEvents emits the system events that are due, up to 100 of each kind, and the reserved site's digests.
func (s *Store) EmitSystemEvents(ctx context.Context) error {
	var checks []string
	for i, rule := range systemEventRules {
		checks = append(checks, `(SELECT `+strconv.Itoa(i)+rule.fromSQL()+` LIMIT 1)`)
	}
	ruleIndexes, err := database.QueryJob(ctx, s.db, pgx.RowTo[int], strings.Join(checks, " UNION ALL "))
	for _, i := range ruleIndexes {
		err = errors.Join(err, s.db.RunJobTransaction(ctx, systemEventRules[i].apply))
	}
	return errors.Join(err, s.emitOperatorDigests(ctx))
}

func (r systemEventRule) apply(tx *gorm.DB) error {
	var rows []struct {
		SiteID  int64
		Deleted bool
		Data    systemEventData `gorm:"embedded"`
	}
	err := tx.Raw(`SELECT site_id, receiver_id, ` + r.columns + `,
		(SELECT ` + originSQL + ` FROM postern.receivers WHERE id = receiver_id) AS origin,
		(SELECT deleted_at FROM postern.receivers WHERE id = receiver_id) IS NOT NULL AS deleted` +
		r.fromSQL() + ` LIMIT 100 FOR UPDATE SKIP LOCKED`).Scan(&rows).Error
	if err != nil {
		return err
	}
	var receiverIDs database.IDArray[models.ID]
	for _, row := range rows {
		receiverIDs = append(receiverIDs, row.Data.ReceiverID)
		if row.Deleted {
			continue
		}
		if err := emitSystemEvent(tx, row.SiteID, r.event, row.Data); err != nil {
			return err
		}
	}
	return tx.Exec(`UPDATE postern.health SET `+r.set+` WHERE receiver_id = ANY (?)`, receiverIDs).Error
}
