package redelivery

import (
	"gorm.io/gorm"

	"postern/models"
	"postern/models/history"
)

// category classifies a row that a recovery reads. A row that it never sends has none: NULL in SQL.
type category string

const (
	categoryDefault   category = "default"   // always sent
	categoryCancelled category = "cancelled" // sent with IncludeCancelled
	categoryDelivered category = "delivered" // sent with IncludeDelivered
)

// candidateSource has the SQL fragments that select the rows of one kind of recovery. They refer to the
// row as c, and to the fields of candidateParams.
type candidateSource struct {
	table string
	// columns includes id, and every column that category reads.
	columns string
	// indexRange and order select exactly one index, as the rules in models/database/jobs.go require.
	indexRange, order string
	category          string
	// parsedBytes is the size of the data that category parses, if any.
	parsedBytes string
	// withClause, if any, has the common table expressions that category reads.
	withClause string
}

// failedCategorySQL classifies a failed delivery c for a bulk resend or replay. It leaves out a delivery that a
// backfill has replaced: backfilled deliveries have higher ids than their event's earlier ones.
const failedCategorySQL = `
	CASE WHEN c.cause = 'filter_error' THEN NULL
	     WHEN coalesce(
	         (SELECT true FROM postern.finished_deliveries
	          WHERE receiver_id = c.receiver_id AND id > c.id AND id <= postern.last_delivery_id(c.id) ORDER BY id LIMIT 1),
	         (SELECT true FROM (SELECT receiver_id FROM postern.queue
	                            WHERE site_id = c.site_id AND id > c.id AND id <= postern.last_delivery_id(c.id) OFFSET 0) q
	          WHERE q.receiver_id = c.receiver_id LIMIT 1)) THEN NULL
	     WHEN c.cause = 'cancelled' THEN 'cancelled'
	     ELSE 'default' END`

// deadLetterURLSQL is the URL of the dead letter c.
const deadLetterURLSQL = `(SELECT url_id FROM postern.finished_deliveries WHERE site_id = c.site_id AND id BETWEEN c.id AND c.id ORDER BY id LIMIT 1)`

// patternsSQL is the receiver's subscriptions. As an argument, it keeps PostgreSQL from inlining matches_subscription.
const patternsSQL = `(SELECT patterns FROM postern.receivers WHERE id = @ReceiverID)`

// buildMatchesReceiverSQL reports whether the receiver gets the event c. It is NULL if the filter cannot evaluate c.
func buildMatchesReceiverSQL(patterns string) string {
	return `postern.matches_receiver(` + patterns + `, @Filter, c.name,
		postern.matches_filter((SELECT compiled_filter FROM postern.receivers WHERE id = @ReceiverID), postern.try_parse_jsonb(c.data)))`
}

// windowDeliveriesSQL reads the receiver's deliveries of the events in a window, with one range scan of each table.
const windowDeliveriesSQL = `
	WITH bounds AS MATERIALIZED (
		SELECT ids[1] AS first_id, postern.last_delivery_id(ids[cardinality(ids)]) AS last_id
		FROM (SELECT ARRAY(SELECT id FROM postern.events WHERE site_id = @SiteID` + idRangeSQL + ` ORDER BY id LIMIT @MaxRows) OFFSET 0) events (ids)
	), deliveries AS MATERIALIZED (
		(SELECT event_id, url_id, state, cause FROM postern.finished_deliveries
		 WHERE receiver_id = @ReceiverID AND id > (SELECT first_id FROM bounds) AND id <= (SELECT last_id FROM bounds) ORDER BY id OFFSET 0)
		UNION ALL
		SELECT event_id, url_id, 'pending', NULL
		FROM (SELECT event_id, url_id, receiver_id FROM postern.queue
		      WHERE site_id = @SiteID AND id > (SELECT first_id FROM bounds) AND id <= (SELECT last_id FROM bounds) OFFSET 0) q
		WHERE receiver_id = @ReceiverID)`

// buildHasDeliverySQL reports whether the event c has a row of windowDeliveriesSQL that meets condition. The array
// hides the row estimate, so PostgreSQL builds a hash table under any statistics.
func buildHasDeliverySQL(condition string) string {
	return `c.id IN (SELECT unnest(ARRAY(SELECT event_id FROM deliveries WHERE ` + condition + `)))`
}

// backfillCategorySQL classifies an event c by its deliveries to the receiver. One to the current URL excludes the
// event, unless a change of the receiver or a filter error failed it. An event that the filter cannot evaluate
// gets one delivery, which fails.
var backfillCategorySQL = `
	CASE WHEN c.test OR c.erased_at IS NOT NULL OR postern.is_system_event(c.name) OR NOT postern.matches_subscription(c.patterns, c.name) THEN NULL
	     WHEN ` + buildHasDeliverySQL(`url_id = @URLID AND coalesce(cause, '') NOT IN ('receiver_changed', 'filter_error')`) + ` THEN NULL
	     WHEN NOT coalesce(` + buildMatchesReceiverSQL("c.patterns") + `, NOT ` + buildHasDeliverySQL(`cause = 'filter_error'`) + `) THEN NULL
	     WHEN ` + buildHasDeliverySQL(`state = 'delivered'`) + ` THEN 'delivered'
	     WHEN ` + buildHasDeliverySQL(`cause = 'cancelled'`) + ` THEN 'cancelled'
	     ELSE 'default' END`

const idRangeSQL = ` AND id > @Cursor AND id >= @FromID AND id < @ToID`

var candidateSources = map[RecoveryKind]candidateSource{
	RecoverResend: {
		table: "finished_deliveries", columns: "id, site_id, receiver_id, url_id, cause, erased",
		indexRange: "receiver_id = @ReceiverID AND state = 'failed'" + idRangeSQL, order: "id, site_id",
		category: "CASE WHEN c.url_id = @URLID AND NOT c.erased THEN" + failedCategorySQL + " END",
	},
	RecoverRetry: {
		table: "queue", columns: "id, receiver_id, url_id, round_attempt_count, lease, due_at, locked_until",
		indexRange: "site_id = @SiteID" + idRangeSQL, order: "id",
		category: `CASE WHEN c.receiver_id = @ReceiverID AND c.url_id = @URLID AND c.round_attempt_count > 0 AND c.lease IS NULL
		                     AND greatest(c.due_at, c.locked_until) > now() THEN 'default' END`,
	},
	RecoverReplay: {
		table: "dead_letters", columns: "delivery_id AS id, site_id, receiver_id, event, cause, failed_at",
		indexRange: "site_id = @SiteID AND receiver_id BETWEEN @ReceiverID AND @ReceiverID AND delivery_id > @Cursor AND NOT replayed",
		order:      "receiver_id, delivery_id",
		category:   "CASE WHEN EXISTS (@DeadLetterMatch) AND " + deadLetterURLSQL + " = @URLID THEN" + failedCategorySQL + " END",
	},
	RecoverBackfill: {
		table: "events", columns: "id, test, name, data, erased_at, " + patternsSQL + " AS patterns", withClause: windowDeliveriesSQL,
		indexRange: "site_id = @SiteID" + idRangeSQL, order: "id",
		category: backfillCategorySQL, parsedBytes: "CASE WHEN @Filter = '' THEN 0 ELSE octet_length(data) END",
	},
}

type candidateParams struct {
	SiteID                           int64
	ReceiverID, Cursor, FromID, ToID models.ID
	URLID                            int32
	Filter                           string
	// DeadLetterMatch is a subquery that has a row if the dead letter c matches a replay's filter.
	DeadLetterMatch *gorm.DB
	Categories      []category
	// MaxRows is the size of a window.
	MaxRows int
}

func (r Recovery) buildCandidateParams(db *gorm.DB, receiver models.Receiver, maxRows int) (candidateParams, error) {
	ids := models.NewIDRange(r.Since, r.Until)
	filter := history.DeadLetterFilter{Event: r.Event, Cause: r.Cause, Since: r.Since, Until: r.Until}
	deadLetterMatch, err := filter.ApplyConditions(db.Table("(SELECT c.event, c.cause, c.failed_at) AS l").Select("1"))
	return candidateParams{
		SiteID: r.SiteID, ReceiverID: r.ReceiverID, Cursor: r.Cursor, FromID: ids.From, ToID: ids.To, URLID: r.URL.ID,
		Filter: receiver.Filter, DeadLetterMatch: deadLetterMatch, Categories: r.listCategories(), MaxRows: maxRows,
	}, err
}

// listCategories returns the categories that r sends.
func (r Recovery) listCategories() []category {
	categories := []category{categoryDefault}
	if r.IncludeCancelled {
		categories = append(categories, categoryCancelled)
	}
	if r.IncludeDelivered {
		categories = append(categories, categoryDelivered)
	}
	return categories
}
