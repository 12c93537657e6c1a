package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"
	"time"
)

type options struct {
	runCount      int
	duration      time.Duration // of a run
	scale         float64
	baselineFlags []string
}

// scaleCount multiplies count by -scale. The minimum is 1.
func (o options) scaleCount(count int) int { return max(1, int(float64(count)*o.scale)) }

// scaleDuration multiplies d by -scale. The minimum is -seconds.
func (o options) scaleDuration(d time.Duration) time.Duration {
	return max(o.duration, time.Duration(float64(d)*o.scale))
}

func main() {
	log.SetFlags(log.Ltime)
	runCount := flag.Int("runs", 3, "runs of each system in a workload")
	seconds := flag.Float64("seconds", 4, "length of a run")
	scale := flag.Float64("scale", 1, "factor on row counts, long waits and the rate of transaction and backup")
	baseline := flag.String("baseline", "", `flags for the baseline, such as "-workers 1000 -cooldown 20ms -pool 16"`)
	flag.Usage = printUsage
	flag.Parse()

	selected, err := selectWorkloads(flag.Args())
	if err != nil {
		log.Fatal(err)
	}
	if *runCount < 1 || *seconds <= 0 || *scale <= 0 {
		log.Fatal("-runs, -seconds and -scale must be above 0")
	}
	debug.SetGCPercent(400) // the generator's CPU time is taken from the system under test
	if err := runWorkloads(selected, options{*runCount, time.Duration(*seconds * float64(time.Second)), *scale, strings.Fields(*baseline)}); err != nil {
		log.Fatal(err)
	}
}

func printUsage() {
	fmt.Fprintln(os.Stderr, "Usage: go run -C cmd/bench . [flags] [workload...]")
	flag.PrintDefaults()
	fmt.Fprintln(os.Stderr, "Workloads:")
	for _, w := range workloads {
		fmt.Fprintf(os.Stderr, "  %-12s %s\n", w.name, w.description)
	}
}

func runWorkloads(selected []workload, opts options) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	env, err := newEnvironment(ctx, opts)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, env.close()) }()

	machine, err := env.describeMachine(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("%s. Median of %d runs of %s, at scale %g.\n\n", machine, opts.runCount, opts.duration, opts.scale)
	table := newTable(os.Stdout)
	var failures []error
	for _, w := range selected {
		table.workload = w.name
		if err := w.run(ctx, env, table); err != nil {
			table.addFailure(err)
			failures = append(failures, fmt.Errorf("%s: %w", w.name, err))
		}
		if ctx.Err() != nil {
			break
		}
	}
	fmt.Printf("\nTargets met: %d. Missed: %d. Workloads that failed: %d.\n", table.met, table.missed, len(failures))
	return errors.Join(failures...)
}
