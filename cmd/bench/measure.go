package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"
)

// idleTimeout exceeds the lease duration, so a delivery whose lease expired still arrives in time.
const idleTimeout = 25 * time.Second

// sample is the outcome of a run, or the medians of several.
type sample struct {
	rate                    float64 // deliveries a second
	acceptRate              float64 // events a second
	p50, p99                float64 // milliseconds
	cpu                     cpuTime // microseconds a delivery
	idle, peak              float64 // MiB
	connections             float64 // that the receivers accepted, including the warm-up
	deliveriesPerConnection float64 // deliveries per connection
}

// emitAndWait emits for duration and waits for the deliveries. It returns the actual time spent emitting.
func (r *benchmarkRun) emitAndWait(ctx context.Context, duration time.Duration) (time.Duration, error) {
	startedAt := time.Now()
	err := r.generate(ctx, duration, r.tracker, r.emit)
	emitDuration := time.Since(startedAt)
	if err == nil {
		err = r.tracker.waitForDeliveries(ctx, idleTimeout)
	}
	if err != nil && r.sender != nil {
		err = r.sender.stopAndWrapError(err)
	}
	return emitDuration, err
}

func (r *benchmarkRun) measure(ctx context.Context) (sample, error) {
	idle, err := r.sender.readMemory()
	if err != nil {
		return sample{}, err
	}
	if _, err := r.emitAndWait(ctx, r.env.duration/4); err != nil {
		return sample{}, fmt.Errorf("warm up: %w", err)
	}
	first := r.tracker.getCounts().events
	before, err := r.env.readCPUTime(r.sender)
	if err != nil {
		return sample{}, err
	}
	emitDuration, err := r.emitAndWait(ctx, r.duration)
	if err != nil {
		return sample{}, err
	}
	after, cpuErr := r.env.readCPUTime(r.sender)
	usage, memoryErr := r.sender.readMemory()

	total := r.tracker.getCounts()
	if total.duplicates > 0 {
		log.Printf("%d deliveries arrived more than once", total.duplicates)
	}
	timing, connections := r.tracker.summarize(first, total.events), float64(r.pool.connections.Load())
	return sample{
		rate: timing.getRate(), acceptRate: float64(total.events-first) / emitDuration.Seconds(),
		p50: timing.p50, p99: timing.p99,
		cpu:  after.since(before, 1e6/float64(timing.deliveries)),
		idle: idle.now, peak: usage.peak,
		connections: connections, deliveriesPerConnection: float64(total.events*r.receivers) / connections,
	}, errors.Join(cpuErr, memoryErr)
}

// candidate is one side of a comparison.
type candidate struct {
	name string
	run  func(context.Context) (sample, error)
}

func (env *environment) newCandidate(sys system, config runConfig) candidate {
	return candidate{string(sys), func(ctx context.Context) (sample, error) {
		r, err := env.setUp(ctx, sys, config)
		if err != nil {
			return sample{}, err
		}
		defer r.tearDown()
		return r.measure(ctx)
	}}
}

func (c candidate) withSuffix(suffix string) candidate {
	return candidate{c.name + ", " + suffix, c.run}
}

// compare alternates between the candidates for runCount rounds, and returns the medians of each.
func (env *environment) compare(ctx context.Context, candidates ...candidate) ([]sample, error) {
	samples := make([][]sample, len(candidates))
	for round := range env.runCount {
		for i, c := range candidates {
			s, err := c.run(ctx)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", c.name, err)
			}
			log.Printf("run %d, %s: %.0f deliveries/s, %.0f events/s in, p50 %.1f ms, p99 %.1f ms, CPU %s µs, %.0f MiB",
				round+1, c.name, s.rate, s.acceptRate, s.p50, s.p99, s.cpu, s.peak)
			samples[i] = append(samples[i], s)
		}
	}
	medians := make([]sample, len(candidates))
	for i := range samples {
		medians[i] = computeMedianSample(samples[i])
	}
	return medians, nil
}

func computeMedianSample(samples []sample) (result sample) {
	for i, value := range result.listMetrics() {
		*value = computeMedianOf(samples, func(s sample) float64 { return *s.listMetrics()[i] })
	}
	return result
}

func (s *sample) listMetrics() []*float64 {
	return []*float64{
		&s.rate, &s.acceptRate, &s.p50, &s.p99, &s.cpu.sender, &s.cpu.postgres, &s.cpu.generator,
		&s.idle, &s.peak, &s.connections, &s.deliveriesPerConnection,
	}
}
