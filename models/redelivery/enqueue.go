package redelivery

import (
	"time"

	"gorm.io/gorm"

	"postern/models"
	"postern/models/database"
)

// A periodic job runs the statements in this file, so they follow the rules in models/database/jobs.go.

type idArray = database.IDArray[models.DeliveryID]

// lockRows runs lookupSQL, which selects and locks ctid, for each requested.id. It returns the text of a tid[].
// Only a later statement can use that: an earlier snapshot may not see the locked row version.
func lockRows(tx *gorm.DB, ids idArray, lookupSQL string, args ...any) (rowIDs string, err error) {
	err = tx.Raw(`
		SELECT CAST(ARRAY(SELECT locked.ctid FROM unnest(CAST(? AS uuid[])) requested (id), LATERAL (`+lookupSQL+`) locked) AS text)`,
		append([]any{ids}, args...)...).Scan(&rowIDs).Error
	return rowIDs, err
}

// lockByID is lockRows for a table whose primary key is (site_id, id).
func lockByID(tx *gorm.DB, table, lockStrength string, siteID int64, ids idArray) (rowIDs string, err error) {
	return lockRows(tx, ids, `
		SELECT ctid FROM postern.`+table+` WHERE site_id = ? AND id BETWEEN requested.id AND requested.id ORDER BY id FOR `+lockStrength, siteID)
}

// lockEvents locks the deliveries' events until the transaction ends. Pruning skips locked events.
func lockEvents(tx *gorm.DB, siteID int64, ids idArray) error {
	eventIDs := make(idArray, len(ids))
	for i, id := range ids {
		eventIDs[i] = models.DeliveryID(id.EventID())
	}
	_, err := lockByID(tx, "events", "KEY SHARE", siteID, eventIDs)
	return err
}

// markReplayed marks the dead letters that lockRows finds with these arguments.
func markReplayed(tx *gorm.DB, ids idArray, lookupSQL string, args ...any) error {
	rowIDs, err := lockRows(tx, ids, lookupSQL, args...)
	if err != nil {
		return err
	}
	return tx.Exec(`UPDATE postern.dead_letters SET replayed = true WHERE ctid = ANY (CAST(? AS tid[]))`, rowIDs).Error
}

// resetRetries gives pending deliveries a new round that is due now, and counts them.
func resetRetries(tx *gorm.DB, siteID int64, ids idArray) (int64, error) {
	ids, err := addBatchMembers(tx, siteID, ids)
	if err != nil {
		return 0, err
	}
	rowIDs, err := lockByID(tx, "queue", "UPDATE", siteID, ids)
	if err != nil {
		return 0, err
	}
	updated := tx.Exec(`
		UPDATE postern.queue
		SET round_attempt_count = 0, expired_lease_count = 0, resent = true, changed_xid = pg_current_xact_id(),
		    wake_at = CASE WHEN round_attempt_count = 0 THEN wake_at END,
		    due_at = CASE WHEN round_attempt_count = 0 THEN due_at ELSE least(due_at, now()) END,
		    locked_until = CASE WHEN lease IS NOT NULL THEN locked_until END
		WHERE ctid = ANY (CAST(? AS tid[]))`, rowIDs)
	return updated.RowsAffected, updated.Error
}

// requeue moves finished deliveries back to the queue, in the order of their events, and counts them. It keeps
// the last attempt's error, but no other reason for having failed, such as a cancellation.
func requeue(tx *gorm.DB, siteID int64, ids idArray, delay time.Duration) (int64, error) {
	if err := lockEvents(tx, siteID, ids); err != nil {
		return 0, err
	}
	rowIDs, err := lockByID(tx, "finished_deliveries", "UPDATE", siteID, ids)
	if err != nil {
		return 0, err
	}
	var movedIDs []models.DeliveryID
	err = tx.Raw(`
		WITH moved AS (
			DELETE FROM postern.finished_deliveries WHERE ctid = ANY (CAST(? AS tid[])) AND NOT erased
			RETURNING site_id, id, event_id, receiver_id, event, url_id, test, attempts, last_status, last_error, last_error_code,
			          cause, started_at, duration_ms, location, excerpt, headers, queue_ms, timings, response_headers, template_version, batch_id
		), kept AS (
			INSERT INTO postern.delivery_attempts (site_id, delivery_id, number, started_at, duration_ms, status, location, excerpt, headers,
			                                       queue_ms, timings, response_headers, template_version, batch_id)
			SELECT site_id, id, attempts, started_at, duration_ms, last_status, location, excerpt, headers, queue_ms, timings, response_headers, template_version, batch_id
			FROM moved WHERE started_at IS NOT NULL
		)
		INSERT INTO postern.queue (site_id, id, event_id, receiver_id, event, url_id, test, attempts, last_status, last_error, last_error_code,
		                           data_bytes, due_at, wake_at)
		SELECT site_id, id, event_id, receiver_id, event, url_id, test, attempts, last_status,
		       CASE WHEN is_attempt_error THEN last_error END, CASE WHEN is_attempt_error THEN last_error_code END,
		       (SELECT octet_length(e.data) FROM postern.events e
		        WHERE e.site_id = m.site_id AND e.id BETWEEN m.event_id AND m.event_id ORDER BY e.id LIMIT 1), due_at, due_at
		FROM (SELECT *, cause IN ('refused', 'transport') AS is_attempt_error,
		             statement_timestamp() + make_interval(secs => ?) + row_number() OVER (ORDER BY id) * interval '1 microsecond' AS due_at
		      FROM moved) m
		RETURNING id`, rowIDs, delay.Seconds()).Scan(&movedIDs).Error
	if err != nil {
		return 0, err
	}
	return int64(len(movedIDs)), markReplayed(tx, movedIDs, `
		SELECT ctid FROM postern.dead_letters WHERE site_id = ? AND delivery_id BETWEEN requested.id AND requested.id
		ORDER BY delivery_id FOR UPDATE`, siteID)
}

// backfillEvents creates a delivery of each event for r's receiver, and counts them. It marks the dead letters
// that these deliveries replace as replayed.
func backfillEvents(tx *gorm.DB, r Recovery, filter string, eventIDs idArray) (int64, error) {
	rowIDs, err := lockByID(tx, "events", "NO KEY UPDATE", r.SiteID, eventIDs)
	if err != nil {
		return 0, err
	}
	var backfilledIDs []models.DeliveryID
	err = tx.Raw(`
		WITH numbered AS (
			UPDATE postern.events c SET backfills = backfills + 1
			WHERE ctid = ANY (CAST(@RowIDs AS tid[])) AND erased_at IS NULL
			  AND postern.delivery_id(id, @FirstNumber + backfills) < postern.last_delivery_id(id)
			RETURNING site_id, id, name, backfills, octet_length(data) AS data_bytes, `+buildMatchesReceiverSQL(patternsSQL)+` IS NOT TRUE AS filter_failed)
		INSERT INTO postern.queue (site_id, id, event_id, receiver_id, event, url_id, test, data_bytes, filter_failed, due_at)
		SELECT site_id, postern.delivery_id(id, @FirstNumber + backfills), id, @ReceiverID, name, @URLID, false, data_bytes, filter_failed,
		       statement_timestamp() + row_number() OVER (ORDER BY id) * interval '1 microsecond'
		FROM numbered
		RETURNING event_id`,
		struct {
			RowIDs, Filter string
			ReceiverID     models.ID
			URLID          int32
			FirstNumber    int
		}{rowIDs, filter, r.ReceiverID, r.URL.ID, models.FirstBackfill}).Scan(&backfilledIDs).Error
	if err != nil {
		return 0, err
	}
	return int64(len(backfilledIDs)), markReplayed(tx, backfilledIDs, `
		SELECT ctid FROM postern.dead_letters
		WHERE site_id = ? AND receiver_id BETWEEN ? AND ? AND delivery_id BETWEEN requested.id AND postern.last_delivery_id(requested.id) AND NOT replayed
		ORDER BY receiver_id, delivery_id FOR UPDATE`, r.SiteID, r.ReceiverID, r.ReceiverID)
}
