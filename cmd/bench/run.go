package main

import (
	"context"
	"crypto/tls"
	"net/http"
	"slices"
	"time"

	"postern/cmd/internal/harness"
	"postern/models/contract"
)

// runConfig holds the parameters of a run.
type runConfig struct {
	loadProfile
	size          int // of an event's data, in bytes
	contract      *contract.Contract
	receivers     int           // that respond
	responseDelay time.Duration // before each response
	hanging       int           // additional receivers that never respond
	tls           bool
	inTransaction bool
	separateRoles bool
	duration      time.Duration
	controls      controls
	baselineFlags []string
	database      *database // by default, a clone of the used database
	newDatabase   bool      // use an empty database instead
}

// newDefaultConfig returns the parameters of the workload "one", which the others vary.
func (env *environment) newDefaultConfig() runConfig {
	return runConfig{loadProfile: loadProfile{clients: 64, batch: 1}, size: kilobyte, contract: contract.Deewan, receivers: 1, duration: env.duration}
}

// benchmarkRun is a system set up for one run.
type benchmarkRun struct {
	runConfig
	env      *environment
	db       *database
	sender   *service // nil for the ceiling
	pool     *receiverPool
	tracker  *deliveryTracker
	emit     emitter
	cleanups []func()
}

func (env *environment) setUp(ctx context.Context, sys system, config runConfig) (_ *benchmarkRun, err error) {
	r := &benchmarkRun{runConfig: config, env: env, db: config.database, tracker: newDeliveryTracker(config.receivers)}
	defer func() {
		if err != nil {
			r.tearDown()
		}
	}()
	data := newPayloads(r.size)
	receivers, err := r.openReceivers(data)
	if err != nil {
		return nil, err
	}
	if sys == ceiling {
		direct := harness.NewClient("", "")
		r.addCleanup(direct.Close)
		r.emit, err = newDirectEmitter(direct, data, r.pool, receivers)
		return r, err
	}

	api, err := r.startSender(ctx, sys)
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, input := range receivers {
		id, err := createReceiver(ctx, api, input)
		if err != nil {
			return nil, err
		}
		ids = append(ids, id)
		if r.database != nil {
			r.addCleanup(func() {
				_ = sendAndDiscard(ctx, api, harness.Request{Method: http.MethodDelete, Path: "/receivers/" + id})
			})
		}
	}
	r.addCleanup(r.pool.close) // first, or the sender would wait for the hanging receivers

	switch {
	case !r.inTransaction:
		r.emit = newHTTPEmitter(api, data, r.batch)
	case sys == postern:
		r.emit = newSQLEmitter(r.db, mainSite, data)
	default:
		r.emit, err = newRiverEmitter(r.db, data, ids)
	}
	return r, err
}

func (r *benchmarkRun) openReceivers(data payloads) (receivers []receiverInput, err error) {
	r.pool = newReceiverPool(r.contract)
	r.addCleanup(r.pool.close)
	if r.tls {
		r.pool.tls = &tls.Config{Certificates: []tls.Certificate{*r.env.certificate}}
	}
	verifier, err := r.pool.newVerifier(mainSite)
	if err != nil {
		return nil, err
	}
	for number := range r.receivers + r.hanging {
		handler := hangUntilCanceled
		if number < r.receivers {
			handler = newRecordingHandler(verifier, r.tracker, number, data, r.responseDelay)
		}
		input, err := r.pool.open(handler)
		if err != nil {
			return nil, err
		}
		input.controls = r.controls
		receivers = append(receivers, input)
	}
	return receivers, nil
}

func (r *benchmarkRun) startSender(ctx context.Context, sys system) (api *harness.Client, err error) {
	if r.db == nil {
		if r.newDatabase {
			r.db, err = r.env.postgres.newDatabase(ctx)
		} else {
			r.db, err = r.env.newUsedDatabase(ctx, sys)
		}
		if err != nil {
			return nil, err
		}
		r.addCleanup(func() { r.db.drop(ctx) })
	}
	if err := r.env.postgres.checkpoint(ctx); err != nil {
		return nil, err
	}
	switch {
	case r.separateRoles:
		r.sender, api, err = r.serveSeparateRoles(ctx)
	case sys == postern:
		r.sender, api, err = r.env.servePostern(ctx, r.db, mainSite)
	default:
		r.sender, api, err = r.env.serveBaseline(ctx, r.db, r.baselineFlags)
	}
	if err != nil {
		return nil, err
	}
	r.addCleanup(r.sender.stop)
	r.addCleanup(api.Close)
	return api, nil
}

// addCleanup registers cleanup for tearDown, which calls them in reverse order.
func (r *benchmarkRun) addCleanup(cleanup func()) { r.cleanups = append(r.cleanups, cleanup) }

func (r *benchmarkRun) tearDown() {
	for _, cleanup := range slices.Backward(r.cleanups) {
		cleanup()
	}
}
