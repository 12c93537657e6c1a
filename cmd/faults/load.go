package main

import (
	"bytes"
	"context"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"
	"uuid"

	"github.com/jackc/pgx/v5"
	"golang.org/x/time/rate"

	"postern/cmd/internal/harness"
)

const (
	emitters    = 32
	sqlEmitters = 2
	// largeBatch exceeds the number of events that Postern includes in a group commit.
	largeBatch    = 300
	retryInterval = 100 * time.Millisecond
)

// emitter is one client of Postern.
type emitter struct {
	*environment
	random  *rand.Rand
	limiter *rate.Limiter
	// stopCtx ends the load. It cancels no request, because that would leave its result in doubt.
	stopCtx context.Context
}

// startLoad emits through every entry point until stop is called.
func (env *environment) startLoad(ctx context.Context, seed uint64, perSecond float64) (stop func()) {
	stopCtx, cancel := context.WithCancel(ctx)
	limiter := rate.NewLimiter(rate.Limit(perSecond), largeBatch)
	var all sync.WaitGroup
	for number := range emitters + sqlEmitters {
		e := emitter{env, rand.New(rand.NewPCG(seed, uint64(100+number))), limiter, stopCtx}
		work := e.emitOverHTTP
		if number < sqlEmitters {
			work = e.emitOverSQL
		}
		all.Go(func() {
			for stopCtx.Err() == nil {
				work(ctx)
			}
		})
	}
	return func() {
		cancel()
		all.Wait()
	}
}

func (env *environment) waitForAccepted(ctx context.Context, events int) error {
	return harness.WaitForZero(ctx, "the remaining events to be accepted", func() (int, error) {
		return max(0, events-env.tracker.countAccepted()), nil
	})
}

func (e emitter) nextRequest(count int) *request {
	_ = e.limiter.WaitN(e.stopCtx, count)
	if e.random.IntN(10) == 0 {
		return e.tracker.newRequest(fanOutTopic, count, defaultPadding)
	}
	return e.tracker.newRequest(singleReceiverTopic, count, defaultPadding)
}

func (e emitter) emitOverHTTP(ctx context.Context) {
	count := 1
	if draw := e.random.IntN(500); draw == 0 {
		count = largeBatch
	} else if draw < 100 {
		count = 2 + e.random.IntN(30)
	}
	r := e.nextRequest(count)
	if e.random.IntN(3) > 0 {
		if !e.emitValid(ctx, e.chooseReplica(), r, harness.Request{}).IsSuccess() {
			sleep(ctx, retryInterval)
		}
		return
	}
	for !e.emitValid(ctx, e.chooseReplica(), r, r.newIdempotentOptions()).IsSuccess() {
		if sleep(ctx, retryInterval); e.stopCtx.Err() != nil {
			return
		}
	}
	if e.random.IntN(10) == 0 {
		e.reuseKey(ctx, r)
	}
}

// reuseKey repeats an accepted request, then sends other events under its key.
func (e emitter) reuseKey(ctx context.Context, r *request) {
	if response := e.emitValid(ctx, e.chooseReplica(), r, r.newIdempotentOptions()); response.Status == http.StatusAccepted {
		e.findings.addViolation(unexpectedResponse, "a repeat of event %d was accepted as new", r.first)
	}
	response := e.emit(ctx, e.chooseReplica(), e.tracker.newRequest(r.topic, r.count, r.paddingBytes), r.newIdempotentOptions())
	if response.Status != http.StatusConflict && response.Status != 0 && !isTemporary(response) {
		e.findings.addViolation(unexpectedResponse, "other content under the key of event %d got %s", r.first, response)
	}
}

func (e emitter) chooseReplica() *replica {
	first := e.random.IntN(2)
	if e.replicas[first].address.Load() != nil {
		return e.replicas[first]
	}
	return e.replicas[1-first]
}

// emitOverSQL runs transactions on one connection until it fails.
func (e emitter) emitOverSQL(ctx context.Context) {
	_ = withConn(e.stopCtx, e.databaseURL, func(conn *pgx.Conn) (err error) {
		for err == nil && e.stopCtx.Err() == nil {
			err = e.emitInTransaction(ctx, conn, e.nextRequest(1+e.random.IntN(5)), e.random.IntN(3) > 0)
		}
		return err
	})
	sleep(ctx, retryInterval)
}

func (env *environment) emitInTransaction(ctx context.Context, conn *pgx.Conn, r *request, commit bool) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second) // the proxy may be dropping this connection's traffic
	defer cancel()
	env.tracker.recordResult(r, rolledBack)
	tx, err := conn.Begin(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback(ctx) }()
	ids := make([]uuid.UUID, r.count)
	for i := range ids {
		text := string(bytes.Join(buildData(r.first+i, r.paddingBytes), nil))
		var id string
		if err := tx.QueryRow(ctx, `SELECT postern.emit('main', $1, $2)`, r.topic.name, text).Scan(&id); err != nil {
			return err
		}
		if ids[i], err = uuid.Parse(id); err != nil {
			return err
		}
	}
	if !commit {
		return nil
	}
	env.tracker.recordResult(r, inDoubt)
	if err := tx.Commit(ctx); err != nil {
		return err
	}
	env.tracker.recordResult(r, accepted, ids...)
	return nil
}
