package main

import (
	"context"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"

	"postern/cmd/bench/baseline/job"
	"postern/cmd/internal/harness"
	"postern/models/contract"
)

// newHTTPEmitter emits through the API, which Postern and the baseline have in common.
func newHTTPEmitter(api *harness.Client, data payloads, batch int) emitter {
	const eventStart = `{"event":"` + eventName + `","data":`
	path, start, end := "/events", "", ""
	if batch > 1 {
		path, start, end = "/events/batch", `{"events":[`, "]}"
	}
	return func(ctx context.Context, first int) error {
		body := append(make([]byte, 0, len(start)+batch*(len(eventStart)+data.getSize()+2)+len(end)), start...)
		for serial := first; serial < first+batch; serial++ {
			body = append(data.append(append(body, eventStart...), serial), "},"...)
		}
		return sendAndDiscard(ctx, api, newPost(path, append(body[:len(body)-1], end...)))
	}
}

// newDirectEmitter measures the ceiling: it signs an event and posts it to each receiver in sequence.
func newDirectEmitter(direct *harness.Client, data payloads, pool *receiverPool, receivers []receiverInput) (emitter, error) {
	key, err := pool.contract.Key(pool.secret)
	return func(ctx context.Context, serial int) error {
		id, now := strconv.Itoa(serial), time.Now()
		message := contract.Message{
			EventID: id, DeliveryID: id, ReceiverID: id, Site: mainSite, Event: eventName, OccurredAt: now, Data: data.buildData(serial),
		}
		body, header := pool.contract.Body(message), http.Header{}
		for _, h := range pool.contract.Headers(message, body, [][]byte{key}, now) {
			header.Set(h.Name, h.Value)
		}
		for _, r := range receivers {
			if err := sendAndDiscard(ctx, direct, harness.Request{Path: r.URL, Header: header, Body: net.Buffers{body}}); err != nil {
				return err
			}
		}
		return nil
	}, err
}

// newSQLEmitter calls postern.emit in a transaction, like an application that shares Postern's database.
func newSQLEmitter(db *database, site string, data payloads) emitter {
	return func(ctx context.Context, serial int) error {
		return pgx.BeginFunc(ctx, db, func(tx pgx.Tx) error {
			_, err := tx.Exec(ctx, "SELECT postern.emit(site => $1, event => $2, data => $3)", site, eventName, string(data.buildData(serial)))
			return err
		})
	}
}

// newRiverEmitter inserts River jobs in a transaction. River's default cooldown limits
// its notifications, which favours the commit rate.
func newRiverEmitter(db *database, data payloads, receiverIDs []string) (emitter, error) {
	queue, err := river.NewClient(riverpgxv5.New(db.Pool), &river.Config{})
	return func(ctx context.Context, serial int) error {
		return pgx.BeginFunc(ctx, db, func(tx pgx.Tx) error {
			_, err := queue.InsertManyTx(ctx, tx, job.FanOut(nil, receiverIDs, eventName, data.buildData(serial)))
			return err
		})
	}, err
}
