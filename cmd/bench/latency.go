package main

import "context"

const lowRate = 50

// newLowRateConfig doubles the duration, to have enough samples for a p99 and to exceed the receiver timeout.
func (env *environment) newLowRateConfig() runConfig {
	config := env.newDefaultConfig()
	config.rate, config.duration = lowRate, 2*env.duration
	return config
}

func benchmarkLatency(ctx context.Context, env *environment, t *table) error {
	alone, withHanging := env.newLowRateConfig(), env.newLowRateConfig()
	withHanging.hanging, withHanging.baselineFlags = 9, manyWorkersFlags
	results, err := env.compare(ctx,
		env.newCandidate(postern, alone), env.newCandidate(baseline, alone),
		env.newCandidate(postern, withHanging).withSuffix("9 hanging"), env.newCandidate(baseline, withHanging).withSuffix("9 hanging"))
	if err != nil {
		return err
	}
	actual, reference, actualHanging, referenceHanging := results[0], results[1], results[2], results[3]
	t.add(row{measure: "p50 ms", postern: actual.p50, reference: reference.p50, target: atMost(1)})
	t.add(row{measure: "p99 ms", postern: actual.p99, reference: reference.p99, target: atMost(1)})
	t.add(row{measure: "9 hanging: p50 ms", postern: actualHanging.p50, against: "alone", reference: actual.p50, target: atMost(1.5)})
	t.add(row{measure: "9 hanging: p99 ms", postern: actualHanging.p99, against: "alone", reference: actual.p99, target: atMost(5)})
	t.add(row{measure: "9 hanging: p99 ms", postern: actualHanging.p99, reference: referenceHanging.p99})
	t.addPeakMemoryRow("9 hanging: ", actualHanging, referenceHanging)
	return nil
}
