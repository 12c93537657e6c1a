package ingest

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"postern/migrations"
	"postern/models"
	"postern/models/database"
	"postern/models/queue"
)

// forceSynchronousCommitSQL makes the commit wait for the disk even where the database's default does not.
const forceSynchronousCommitSQL = `CASE WHEN current_setting('synchronous_commit') = 'off' THEN set_config('synchronous_commit', 'on', true) END`

// The short lock timeout keeps a key that another transaction holds from stalling the requests beside it.
// It is set inside the keys' argument, so that it is in force before the function runs.
const insertEventsSQL = `
	SELECT accepted_at, event_ids, new_ids, delivery_ids, receiver_ids, leased, ` + forceSynchronousCommitSQL + ` FROM postern.insert_events(
		$1, $2, $3, $4, $5, $6, CASE WHEN $7::text[] IS NOT NULL AND set_config('lock_timeout', '20ms', true) <> '' THEN $7 END,
		NULL, NULL, $8, $9, $10, $11, $12, $13)`

// insertResult is what postern.insert_events returns: two ids for each event, then three values for each delivery.
type insertResult struct {
	at                       time.Time
	eventIDs, newIDs         pgtype.FlatArray[pgtype.UUID]
	deliveryIDs, receiverIDs pgtype.FlatArray[pgtype.UUID]
	leased                   []bool
}

// insertEvents stores requests in one statement and fills in their receipts. The caller must call dispatch,
// also after an error: it tells the dispatcher what was stored.
func (s *Store) insertEvents(ctx context.Context, requests []*request, reserveCapacity func([]int64, [][]byte) queue.Reservation) (dispatch func(), err error) {
	conn, err := s.db.Pool.Acquire(ctx)
	if err != nil {
		return func() {}, err
	}
	defer conn.Release()

	c := buildEventColumns(requests)
	reservation := reserveCapacity(c.siteIDs, c.datas)
	var reservedReceivers pgtype.FlatArray[pgtype.UUID]
	for _, id := range reservation.ReceiverIDs {
		reservedReceivers = append(reservedReceivers, database.ToPgUUID(id))
	}
	var result insertResult
	batch := database.NewTimedBatch(ctx)
	batch.Queue(insertEventsSQL,
		c.siteIDs, c.names, c.datas, c.occurredAts, c.jobIDs, c.requests, c.keys,
		migrations.Version, reservation.Lease, reservedReceivers, reservation.Versions, reservation.MaxEventIndexes, c.traceContexts,
	).QueryRow(func(row pgx.Row) error {
		return row.Scan(&result.at, &result.eventIDs, &result.newIDs, &result.deliveryIDs, &result.receiverIDs, &result.leased, nil)
	})
	if err := conn.SendBatch(ctx, batch).Close(); err != nil {
		return func() { reservation.Complete(nil) }, err
	}

	claims, waiting := result.assignReceipts(requests, reservation.Lease)
	wake := s.queue.Dispatcher().Wake // read now, since dispatch may run after the requests have returned
	return func() {
		reservation.Complete(claims)
		for receiverID := range waiting {
			wake(receiverID, result.at)
		}
	}, nil
}

type eventColumns struct {
	siteIDs     []int64
	names       []string
	datas       pgtype.FlatArray[[]byte]
	occurredAts pgtype.FlatArray[*time.Time]
	jobIDs      pgtype.FlatArray[pgtype.Text]
	requests    []int32
	keys        pgtype.FlatArray[pgtype.Text]
	// traceContexts is nil if no event has one.
	traceContexts pgtype.FlatArray[[]byte]
}

func buildEventColumns(requests []*request) (c eventColumns) {
	keyed := slices.ContainsFunc(requests, func(r *request) bool { return r.key != "" })
	isTraced := slices.ContainsFunc(requests, func(r *request) bool { return r.events[0].TraceContext != nil })
	for number, r := range requests {
		for _, event := range r.events {
			c.siteIDs = append(c.siteIDs, r.siteID)
			c.names = append(c.names, event.Name)
			c.datas = append(c.datas, event.Data)
			c.occurredAts = append(c.occurredAts, event.OccurredAt)
			c.jobIDs = append(c.jobIDs, database.OptionalText(event.JobID))
			if isTraced {
				c.traceContexts = append(c.traceContexts, event.TraceContext)
			}
			if keyed {
				c.requests = append(c.requests, int32(number))
				c.keys = append(c.keys, database.OptionalText(r.key))
			}
		}
	}
	return c
}

// assignReceipts writes the receipts. It returns the deliveries that were stored leased, and the receivers of the rest.
func (result insertResult) assignReceipts(requests []*request, lease int64) (claims []queue.Claim, waiting map[models.ID]bool) {
	type stored struct {
		event   *models.NewEvent
		receipt *models.Receipt
	}
	byID := make(map[models.ID]stored, len(result.newIDs))
	receipts := make([]models.Receipt, len(result.newIDs))
	index := 0
	for _, r := range requests {
		r.conflict, r.repeated = !result.eventIDs[index].Valid, result.eventIDs[index] != result.newIDs[index]
		r.receipts = receipts[index : index+len(r.events)]
		for i := range r.events {
			r.receipts[i].ID = result.eventIDs[index].Bytes
			byID[result.newIDs[index].Bytes] = stored{&r.events[i], &r.receipts[i]}
			index++
		}
	}

	waiting = map[models.ID]bool{}
	for i, deliveryID := range result.deliveryIDs {
		id, receiverID := models.DeliveryID(deliveryID.Bytes), models.ID(result.receiverIDs[i].Bytes)
		source := byID[id.EventID()]
		source.receipt.Deliveries++
		if !result.leased[i] {
			waiting[receiverID] = true
			continue
		}
		claim := queue.Claim{
			ID: id, ReceiverID: receiverID, Lease: lease, Event: source.event.Name, OccurredAt: result.at,
			JobID: source.event.JobID, Data: source.event.Data, TraceContext: source.event.TraceContext,
		}
		models.SetIfGiven(&claim.OccurredAt, source.event.OccurredAt)
		claims = append(claims, claim)
	}
	return claims, waiting
}

// countOriginalDeliveries completes the receipts of a repeat. Backfills made since do not count.
func (s *Store) countOriginalDeliveries(ctx context.Context, site models.Site, receipts []models.Receipt) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	counts, err := database.QueryJob(ctx, s.db, pgx.RowTo[int], `
		SELECT (SELECT count(*) FROM postern.queue WHERE site_id = $1 AND id > e.id AND id < postern.delivery_id(e.id, $2))
		     + (SELECT count(*) FROM (SELECT FROM postern.finished_deliveries
		                              WHERE site_id = $1 AND id > e.id AND id < postern.delivery_id(e.id, $2) ORDER BY id OFFSET 0) d)
		FROM unnest($3::uuid[]) WITH ORDINALITY e (id, position) ORDER BY position`,
		site.ID, models.FirstBackfill, database.ToColumnArray(receipts, func(r *models.Receipt) pgtype.UUID { return database.ToPgUUID(r.ID) }))
	for i, count := range counts {
		receipts[i].Deliveries = count
	}
	return err
}
