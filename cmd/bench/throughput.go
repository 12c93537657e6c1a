package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"postern/models/contract"
)

const (
	sqlClients = 32
	perSecond  = "deliveries a second"
)

// manyWorkers is for slow or hanging receivers: each request in flight occupies one River worker.
var manyWorkersFlags = []string{"-workers", "2000"}

func benchmarkOneReceiver(ctx context.Context, env *environment, t *table) error {
	return benchmarkFanOut(ctx, env, t, 1, atLeast(5))
}

func benchmarkTenReceivers(ctx context.Context, env *environment, t *table) error {
	return benchmarkFanOut(ctx, env, t, 10, atLeast(3.5))
}

func benchmarkFanOut(ctx context.Context, env *environment, t *table, receivers int, expected target) error {
	config := env.newDefaultConfig()
	config.receivers = receivers
	newDatabaseConfig := config
	newDatabaseConfig.newDatabase = true
	results, err := env.compare(ctx, env.newCandidate(postern, config), env.newCandidate(baseline, config), env.newCandidate(ceiling, config),
		env.newCandidate(postern, newDatabaseConfig).withSuffix("new database"))
	if err != nil {
		return err
	}
	actual, reference, ceilingSample := results[0], results[1], results[2]
	t.add(row{measure: perSecond, postern: actual.rate, reference: reference.rate, ceiling: ceilingSample.rate, target: expected})
	t.add(row{measure: perSecond, postern: actual.rate, against: "new database", reference: results[3].rate, target: atLeast(0.9)})
	t.addCPURow("", actual, reference, ceilingSample)
	t.add(row{measure: "idle memory, MiB", postern: actual.idle, reference: reference.idle, target: under(idleMemoryLimit)})
	t.addPeakMemoryRow("", actual, reference)
	return nil
}

// compareSenders compares Postern with the baseline and prints the rate, CPU time and peak memory.
func compareSenders(ctx context.Context, env *environment, t *table, prefix string, config runConfig, expected target) (actual, reference sample, err error) {
	results, err := env.compare(ctx, env.newCandidate(postern, config), env.newCandidate(baseline, config))
	if err != nil {
		return actual, reference, fmt.Errorf("%s%w", prefix, err)
	}
	actual, reference = results[0], results[1]
	t.add(row{measure: prefix + perSecond, postern: actual.rate, reference: reference.rate, target: expected})
	t.addCPURow(prefix, actual, reference, sample{})
	t.addPeakMemoryRow(prefix, actual, reference)
	return actual, reference, nil
}

func (env *environment) newSlowConfig() runConfig {
	config := env.newDefaultConfig()
	config.receivers, config.responseDelay, config.tls = 200, 100*time.Millisecond, true
	config.clients, config.window = 8, env.scaleCount(10_000)
	config.baselineFlags = manyWorkersFlags
	return config
}

func benchmarkSlowReceivers(ctx context.Context, env *environment, t *table) error {
	actual, reference, err := compareSenders(ctx, env, t, "", env.newSlowConfig(), atLeast(2))
	if err != nil {
		return err
	}
	t.add(row{measure: "connections opened", postern: actual.connections, reference: reference.connections})
	t.add(row{measure: "deliveries a connection", postern: actual.deliveriesPerConnection, reference: reference.deliveriesPerConnection})
	return nil
}

func benchmarkSQLEmit(ctx context.Context, env *environment, t *table) error {
	config := env.newDefaultConfig()
	config.clients, config.inTransaction = sqlClients, true
	actual, reference, err := compareSenders(ctx, env, t, "", config, target{})
	if err != nil {
		return err
	}
	t.add(row{measure: "commits a second", postern: actual.acceptRate, reference: reference.acceptRate, target: atLeast(2)})
	t.add(row{measure: "begin to arrival, p99 ms", postern: actual.p99, reference: reference.p99, target: under(250)})

	config.rate = lowRate
	lowRateSamples, err := env.compare(ctx, env.newCandidate(postern, config))
	if err != nil {
		return err
	}
	t.add(row{measure: "50 a second: begin to arrival, p99 ms", postern: lowRateSamples[0].p99, target: under(250)})
	return nil
}

func benchmarkEventSizes(ctx context.Context, env *environment, t *table) error {
	var failures []error
	for _, size := range []struct {
		prefix string
		bytes  int
	}{{"100 B: ", 100}, {"64 KB: ", 64 * kilobyte}, {"1 MiB: ", mebibyte}} {
		config := env.newDefaultConfig()
		config.size, config.window = size.bytes, env.scaleCount(64*mebibyte/size.bytes)
		_, _, err := compareSenders(ctx, env, t, size.prefix, config, target{})
		failures = append(failures, err)
	}

	const prefix = "1 MiB to 200 slow receivers: "
	config := env.newSlowConfig()
	config.size, config.clients, config.window = mebibyte, 1, env.scaleCount(400)
	results, err := env.compare(ctx, env.newCandidate(postern, config))
	if err == nil {
		t.add(row{measure: prefix + perSecond, postern: results[0].rate})
		t.addPeakMemoryRow(prefix, results[0], sample{})
	}
	return errors.Join(append(failures, err)...)
}

func benchmarkBatches(ctx context.Context, env *environment, t *table) error {
	var failures []error
	for _, batch := range []int{100, 1000} {
		config := env.newDefaultConfig()
		config.clients, config.batch, config.window = 4, batch, env.scaleCount(10_000)
		_, _, err := compareSenders(ctx, env, t, fmt.Sprint(batch, " a batch: "), config, atLeast(2.5))
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

func benchmarkContracts(ctx context.Context, env *environment, t *table) error {
	protocols := append(contract.ListByKind(contract.KindFixed), contract.Custom)
	var candidates []candidate
	for _, protocol := range protocols {
		config := env.newDefaultConfig()
		config.contract = protocol
		candidates = append(candidates, env.newCandidate(postern, config).withSuffix(protocol.Name))
	}
	results, err := env.compare(ctx, candidates...)
	if err != nil {
		return err
	}
	for i, protocol := range protocols {
		r := row{measure: protocol.Name + ": " + perSecond, postern: results[i].rate, against: contract.Default, reference: results[0].rate}
		if protocol == contract.Custom {
			r.measure, r.target = "custom, with a template: "+perSecond, atLeast(0.85)
		}
		t.add(r)
	}
	// custom has the signature and headers of standard, so this ratio is the cost of the template alone.
	t.add(row{
		measure: "custom, with a template: " + perSecond, postern: results[slices.Index(protocols, contract.Custom)].rate,
		against: contract.Standard.Name, reference: results[slices.Index(protocols, contract.Standard)].rate,
	})
	return nil
}

// benchmarkBaselineSettings changes one flag at a time, to show whether the baseline's defaults are its best.
func benchmarkBaselineSettings(ctx context.Context, env *environment, t *table) error {
	changes := []string{
		"", "-workers 100", "-workers 2000", "-cooldown 1ms", "-cooldown 25ms",
		"-pool 16", "-pool 64", "-copy-from 1", "-copy-from 100",
	}
	for _, receivers := range []int{1, 10} {
		var candidates []candidate
		for _, change := range changes {
			config := env.newDefaultConfig()
			config.receivers, config.baselineFlags = receivers, strings.Fields(change)
			candidates = append(candidates, env.newCandidate(baseline, config).withSuffix(fmt.Sprintf("fan-out %d %s", receivers, change)))
		}
		results, err := env.compare(ctx, candidates...)
		if err != nil {
			return err
		}
		for i, result := range results {
			t.printCells(cells{measure: candidates[i].name + ": " + perSecond, reference: formatNumber(result.rate)})
		}
	}
	return nil
}
