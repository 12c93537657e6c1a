package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// sendTimeout is the receivers' timeout. It is short because a lease is ten seconds longer.
	sendTimeout = 2 * time.Second
	// loadDurationPerFault sets the emit rate, so that the events are spread over the faults.
	loadDurationPerFault = time.Second
)

// suite is an environment with a cluster into which faults can be injected.
type suite struct {
	*environment
	cluster *cluster
	verbose bool
	// peakResident is the maximum resident size of a replica in any overload.
	peakResident float64

	mu             sync.Mutex
	injectedCounts map[string]int
}

type result struct {
	options
	elapsed           time.Duration
	injectedCounts    map[string]int
	maintenanceCounts map[string]int
	totals            totals
	findings          *findings
}

// runSuite returns an error if it could not finish. Postern's violations are in the findings.
func runSuite(ctx context.Context, directory string, o options) (_ result, err error) {
	started := time.Now()
	if o.Binary == "" {
		if o.Binary, err = buildPostern(ctx, directory); err != nil {
			return result{}, err
		}
	}
	s := &suite{verbose: o.Verbose, injectedCounts: map[string]int{}}
	if s.cluster, err = startCluster(ctx, directory); err != nil {
		return result{}, err
	}
	defer s.cluster.close()
	if s.environment, err = newEnvironment(ctx, directory, o.Binary, s.cluster.getURL(), sendTimeout); err != nil {
		return result{}, err
	}
	defer func() {
		if s.close(); err != nil { // the violations so far may explain err
			err = errors.New(strings.Join(append(s.findings.listViolations(), err.Error()), "\n"))
		}
	}()

	stopMaintenance, err := s.startMaintenance(ctx, o.Seed)
	if err != nil {
		return result{}, err
	}
	defer stopMaintenance()
	if err := s.checkForLeaks(ctx, o.FailedSends); err != nil {
		return result{}, fmt.Errorf("failed sends: %w", err)
	}
	if err := s.injectFaultsUnderLoad(ctx, o); err != nil {
		return result{}, err
	}
	s.checkPeakMemory()
	totals, err := s.drainAndReconcile(ctx)
	return result{o, time.Since(started), s.injectedCounts, stopMaintenance(), totals, s.findings}, err
}

// injectFaultsUnderLoad injects receiver faults concurrently with Postern and PostgreSQL faults.
func (s *suite) injectFaultsUnderLoad(ctx context.Context, o options) error {
	perSecond := float64(o.Events) / (float64(o.Faults) * loadDurationPerFault.Seconds())
	s.discardsItems.Store(true)
	defer s.startLoad(ctx, o.Seed, perSecond)()

	senderFaults, receiverFaults := shuffleFaults(o.Seed, o.Faults)
	group, groupCtx := errgroup.WithContext(ctx)
	permits := make(chan struct{}, len(receiverFaults))
	group.Go(func() error {
		random := rand.New(rand.NewPCG(o.Seed, 1))
		defer close(permits)
		for i, k := range senderFaults {
			for range (i+1)*len(receiverFaults)/len(senderFaults) - i*len(receiverFaults)/len(senderFaults) {
				permits <- struct{}{}
			}
			if err := s.inject(groupCtx, k, random); err != nil {
				return err
			}
		}
		return nil
	})
	group.Go(func() error {
		random := rand.New(rand.NewPCG(o.Seed, 2))
		for _, k := range receiverFaults {
			<-permits
			if err := s.inject(groupCtx, k, random); err != nil {
				return err
			}
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return err
	}
	return s.waitForAccepted(ctx, o.Events)
}

func (s *suite) inject(ctx context.Context, k faultType, random *rand.Rand) error {
	sleep(ctx, randomDuration(random, time.Second))
	started := time.Now()
	// A separate generator, so that a fault that retries does not change the random sequence of later ones.
	if err := k.inject(s, ctx, rand.New(rand.NewPCG(random.Uint64(), 0))); err != nil {
		return fmt.Errorf("%s: %w", k.name, err)
	}
	if s.verbose {
		fmt.Fprintf(os.Stderr, "%s %5.1fs  %s; %d accepted\n",
			started.Format(time.TimeOnly), time.Since(started).Seconds(), k.name, s.tracker.countAccepted())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.injectedCounts[k.name]++
	return nil
}

func (r result) writeSummary(w io.Writer) {
	t := r.totals
	fmt.Fprintf(w, "Seed %d, %d faults, %s\n", r.Seed, r.Faults, r.elapsed.Round(time.Second))
	for _, k := range faultTypes {
		fmt.Fprintf(w, "%6d  %s\n", r.injectedCounts[k.name], k.name)
	}
	for _, command := range maintenanceCommands {
		fmt.Fprintf(w, "%6d  %s\n", r.maintenanceCounts[command], command)
	}
	fmt.Fprintf(w, "Events: %d accepted, %d refused, %d rolled back, %d in doubt\n",
		t.events[accepted], t.events[refused], t.events[rolledBack], t.events[inDoubt])
	fmt.Fprintf(w, "Deliveries: %d arrived, %d failed with a reason, %d lost; %d acknowledged more than once\n",
		t.arrived, t.failed, t.lost, t.repeated)
	for _, line := range r.findings.listMeasurements() {
		fmt.Fprintln(w, line)
	}
	violations := r.findings.listViolations()
	for _, line := range violations {
		fmt.Fprintln(w, "FAIL", line)
	}
	if len(violations) == 0 {
		fmt.Fprintln(w, "PASS")
	}
}
