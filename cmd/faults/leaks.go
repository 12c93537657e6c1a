package main

import (
	"bytes"
	"context"
	"fmt"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"postern/cmd/internal/harness"
)

// resourceUsage is read from a replica's metrics.
type resourceUsage struct{ files, goroutines, heap, resident float64 }

// leakTolerance allows for the database pool, which grows to 16 connections and does not shrink.
var leakTolerance = resourceUsage{files: 20, goroutines: 10, heap: 6 << 20}

func (u resourceUsage) String() string {
	return fmt.Sprintf("%.0f open files, %.0f goroutines, %.1f MiB of heap", u.files, u.goroutines, u.heap/(1<<20))
}

func (u resourceUsage) isWithinTolerance(initial resourceUsage) bool {
	return u.files <= initial.files+leakTolerance.files && u.goroutines <= initial.goroutines+leakTolerance.goroutines && u.heap <= initial.heap+leakTolerance.heap
}

func (env *environment) readUsage(ctx context.Context, r *replica) (u resourceUsage, _ error) {
	response, err := env.client.Send(ctx, harness.Request{Path: r.address.Load().metrics + "/metrics"})
	if err != nil {
		return u, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(response.Body))
	if err != nil {
		return u, err
	}
	for name, value := range map[string]*float64{
		"process_open_fds": &u.files, "go_goroutines": &u.goroutines,
		"go_memstats_heap_alloc_bytes": &u.heap, "process_resident_memory_bytes": &u.resident,
	} {
		if families[name] == nil {
			return u, fmt.Errorf("metric %s is missing", name)
		}
		*value = families[name].GetMetric()[0].GetGauge().GetValue()
	}
	return u, nil
}

// readIdleUsage excludes garbage and keep-alive connections.
func (env *environment) readIdleUsage(ctx context.Context, r *replica) (resourceUsage, error) {
	env.receivers[failingReceiver].dropConnections()
	env.client.Close()
	if _, err := env.client.Send(ctx, harness.Request{Path: r.address.Load().metrics + "/debug/pprof/heap?gc=1"}); err != nil {
		return resourceUsage{}, err
	}
	return env.readUsage(ctx, r)
}

// checkForLeaks causes sends failed attempts, and expects each replica's resourceUsage to return to its initial value.
func (env *environment) checkForLeaks(ctx context.Context, sends int) (err error) {
	initialUsages := make([]resourceUsage, len(env.replicas))
	for i, r := range env.replicas {
		if initialUsages[i], err = env.readIdleUsage(ctx, r); err != nil {
			return err
		}
	}
	receiver := env.receivers[failingReceiver]
	receiver.behaviour.Store(int32(failing))
	const batch = 100
	events := 0
	for ; events*receiver.attempts < sends; events += batch {
		if err := env.emitUntilAccepted(ctx, env.replicas[events/batch%2], env.tracker.newRequest(failingTopic, batch, defaultPadding)); err != nil {
			return err
		}
	}
	err = harness.WaitForZero(ctx, "every delivery to fail", func() (int, error) {
		failed, err := queryOne[int](ctx, env.databaseURL, `SELECT count(*) FROM postern.dead_letters`)
		return max(0, events-failed), err
	})
	if err != nil {
		return err
	}
	for i, r := range env.replicas {
		var current resourceUsage
		waitErr := waitUntil(ctx, "a replica to release its resources", func() bool {
			current, err = env.readIdleUsage(ctx, r)
			return err != nil || current.isWithinTolerance(initialUsages[i])
		})
		if err != nil {
			return err
		}
		if waitErr != nil {
			env.findings.addViolation(leak, "from %s to %s", initialUsages[i], current)
		}
		env.findings.addNote("Replica %d after %d failed sends: %s (before: %s)", i+1, receiver.faultHitCount.Load(), current, initialUsages[i])
	}
	return nil
}
