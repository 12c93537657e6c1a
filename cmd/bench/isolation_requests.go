package main

import (
	"context"
	"errors"
	"fmt"

	"postern/cmd/internal/harness"
)

// benchmarkLargeBodies has one site's clients post 1 MB events back to back, ignoring Retry-After.
func benchmarkLargeBodies(ctx context.Context, env *environment, t *table) error {
	var failures []error
	for _, clientCount := range []int{64, 400} {
		failures = append(failures, env.withIsolationRun(ctx, func(r *isolationRun) error {
			if _, err := r.createNeighborReceivers(ctx, 1, ""); err != nil {
				return err
			}
			healthy, err := r.addHealthyTraffic(ctx, 20*kilobyte)
			if err != nil {
				return err
			}
			request := newEventRequest(newPayloads(1000 * kilobyte).buildData(0))
			neighbor := newRequestTraffic(newClosedLoopProfile(clientCount), r.getSiteClient(neighborSite), request)
			if err := runTogether(ctx, env.scaleDuration(isolationDuration), healthy, neighbor); err != nil {
				return err
			}
			prefix := fmt.Sprintf("%d clients, ", clientCount)
			t.addDeliveryRows(prefix+"healthy site: ", healthy, under(25), target{})
			return t.addNeighborRow(prefix+"posting site: ", neighbor)
		}))
	}
	return errors.Join(failures...)
}

// benchmarkSearches times a list call of the healthy site while 24 clients of another search its history, then export it.
func benchmarkSearches(ctx context.Context, env *environment, t *table) error {
	return env.withIsolationRun(ctx, func(r *isolationRun) error {
		if _, err := r.addReceiver(ctx, r.getSiteClient(neighborSite)); err != nil {
			return err
		}
		if err := r.seedWhileStopped(ctx, func() error { return r.seedHistory(ctx, env.scaleCount(200_000)) }); err != nil {
			return err
		}
		return errors.Join(
			r.measureListCalls(ctx, t, "searches", "/deliveries?data_field=entry&data_value=absent"),
			r.measureListCalls(ctx, t, "exports", "/dead-letters/export?format=csv"))
	})
}

func (r *isolationRun) measureListCalls(ctx context.Context, t *table, name, neighborPath string) error {
	slug := "during-" + name
	healthy, err := r.createSiteWithTraffic(ctx, slug, newRateProfile(healthyRate), controls{})
	if err != nil {
		return err
	}
	lists := newRequestTraffic(newRateProfile(5), r.getSiteClient(slug), harness.Request{Path: "/deliveries"})
	neighbor := newRequestTraffic(newClosedLoopProfile(24), r.getSiteClient(neighborSite), harness.Request{Path: neighborPath})
	if err := runTogether(ctx, r.env.scaleDuration(isolationDuration), healthy, lists, neighbor); err != nil {
		return err
	}
	prefix := fmt.Sprintf("24 %s, ", name)
	latency := lists.summarizeAll()
	t.addRefusalRow(prefix+"list calls: ", lists, exactlyZero)
	t.add(row{measure: prefix + "list calls: p50 ms", postern: latency.p50})
	t.add(row{measure: prefix + "list calls: p99 ms", postern: latency.p99, target: under(250)})
	t.addDeliveryRows(prefix+"healthy site: ", healthy, target{}, target{})
	return t.addNeighborRow(prefix+"busy site: ", neighbor)
}

// addNeighborRow prints the refusals of a load that Postern may shed. If it shed all of it, the measurement is void.
func (t *table) addNeighborRow(prefix string, load *traffic) error {
	t.addRefusalRow(prefix, load, target{})
	if counts := load.getCounts(); counts.refused == counts.events {
		return fmt.Errorf("%sall %d requests were refused: %w", prefix, counts.events, counts.lastRefusal)
	}
	return nil
}
