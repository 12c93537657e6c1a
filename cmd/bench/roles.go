package main

import (
	"context"
	"fmt"

	"postern/cmd/internal/harness"
)

// sparseRate leaves both processes idle between two events, and is no multiple of the scheduler's poll interval.
const sparseRate = 3

// benchmarkRoles measures the latency from an emit on a web process to the arrival from a scheduler process.
func benchmarkRoles(ctx context.Context, env *environment, t *table) error {
	for _, rate := range []float64{lowRate, sparseRate} {
		config := env.newLowRateConfig()
		config.rate = rate
		combined := env.newCandidate(postern, config)
		config.separateRoles = true
		results, err := env.compare(ctx, env.newCandidate(postern, config).withSuffix("separate roles"), combined)
		if err != nil {
			return err
		}
		prefix := fmt.Sprint(rate, " events a second: ")
		t.add(row{measure: prefix + "p50 ms", postern: results[0].p50, against: "role all", reference: results[1].p50, target: under(10)})
		t.add(row{measure: prefix + "p99 ms", postern: results[0].p99, against: "role all", reference: results[1].p99})
	}
	return nil
}

// serveSeparateRoles is servePostern with a process for each role. It returns the scheduler, and a client of the web process.
func (r *benchmarkRun) serveSeparateRoles(ctx context.Context) (*service, *harness.Client, error) {
	web, api, err := r.env.servePostern(ctx, r.db, mainSite, "--role=web")
	if err != nil {
		return nil, nil, err
	}
	r.addCleanup(web.stop)
	scheduler, err := r.env.startPostern(ctx, r.db, "--role=scheduler")
	return scheduler, api, err
}
