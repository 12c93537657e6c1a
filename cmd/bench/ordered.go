package main

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	databaseDelay  = time.Millisecond // each way
	minOrderedRate = 270
)

// benchmarkOrdered measures ordered receivers that always have a backlog, with the database at a distance.
func benchmarkOrdered(ctx context.Context, env *environment, t *table) error {
	var addedDelays []float64
	newCandidate := func(receiverCount int) candidate {
		config := env.newDefaultConfig()
		config.controls, config.receivers = controls{Ordered: true}, receiverCount
		config.clients, config.batch, config.window = 1, 100, 100*receiverCount
		return candidate{fmt.Sprint("postern, ", receiverCount, " ordered"), func(ctx context.Context) (sample, error) {
			s, addedDelay, err := env.measureThroughDelayProxy(ctx, config)
			addedDelays = append(addedDelays, addedDelay)
			return s, err
		}}
	}
	results, err := env.compare(ctx, newCandidate(1), newCandidate(10))
	if err != nil {
		return err
	}
	t.add(row{measure: "delay that the proxy adds each way, ms", postern: computeMedian(addedDelays)})
	t.add(row{measure: "1 receiver: " + perSecond, postern: results[0].rate, target: target{
		fmt.Sprint("≥ ", minOrderedRate), func(rate, _ float64) bool { return rate >= minOrderedRate },
	}})
	t.addCPURow("1 receiver: ", results[0], sample{}, sample{})
	t.add(row{measure: "10 receivers: " + perSecond, postern: results[1].rate, against: "1 receiver", reference: results[0].rate})
	return nil
}

// measureThroughDelayProxy also returns the milliseconds that the proxy adds in each direction.
func (env *environment) measureThroughDelayProxy(ctx context.Context, config runConfig) (_ sample, addedDelay float64, err error) {
	db, err := env.newUsedDatabase(ctx, postern)
	if err != nil {
		return sample{}, 0, err
	}
	defer db.drop(ctx)
	proxy, proxyURL, err := startDelayProxy(db, databaseDelay)
	if err != nil {
		return sample{}, 0, err
	}
	defer proxy.Close()
	direct, directErr := measureRoundTrip(ctx, db.url)
	proxied, proxiedErr := measureRoundTrip(ctx, proxyURL)
	if err := errors.Join(directErr, proxiedErr); err != nil {
		return sample{}, 0, err
	}
	db.url, config.database = proxyURL, db
	s, err := env.newCandidate(postern, config).run(ctx)
	return s, (proxied - direct) / 2, err
}
