package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"

	"postern/cmd/internal/harness"
	"postern/web/receiver"
)

const receiversPerActiveSite = 2

// activeSites are sites that each have their own key. Their receivers share receiversPerActiveSite ports.
type activeSites struct {
	*isolationRun
	tracker *deliveryTracker
	data    payloads
	keys    []string // by site index
}

func benchmarkActiveSites(ctx context.Context, env *environment, t *table) error {
	f, err := env.newFixture(ctx, mainSite, 0)
	if err != nil {
		return err
	}
	defer f.close(ctx)
	sites := &activeSites{
		isolationRun: &isolationRun{fixture: f, env: env}, tracker: newDeliveryTracker(receiversPerActiveSite),
		data: newPayloads(kilobyte), keys: make([]string, env.scaleCount(5000)),
	}
	if err := sites.create(ctx); err != nil {
		return err
	}
	if err := f.vacuum(ctx); err != nil {
		return err
	}
	config := env.newDefaultConfig()
	// The periodic jobs' work for each site comes in bursts, which a short run would miss or overweight.
	config.receivers, config.duration = receiversPerActiveSite, 3*env.duration
	results, err := env.compare(ctx,
		candidate{fmt.Sprintf("postern, %d sites", len(sites.keys)), func(ctx context.Context) (sample, error) { return sites.measure(ctx, config) }},
		env.newCandidate(postern, config).withSuffix("one site"))
	if err != nil {
		return err
	}
	t.add(row{measure: perSecond, postern: results[0].rate, against: "one site", reference: results[1].rate, target: atLeast(0.8)})
	t.addCPURow("", results[0], sample{}, sample{})
	t.addCPURow("one site: ", results[1], sample{}, sample{})
	t.addPeakMemoryRow("", results[0], sample{})
	return nil
}

// create creates the sites, with their receivers and keys, through the API.
func (s *activeSites) create(ctx context.Context) (err error) {
	verifiers := map[string]*receiver.Verifier{} // by slug, which is the query of a receiver's URL
	for index := range s.keys {
		slug := formatNeighborSlug(index)
		if verifiers[slug], err = s.pool.newVerifier(slug); err != nil {
			return err
		}
	}
	inputs := make([]receiverInput, receiversPerActiveSite)
	for i := range inputs {
		inputs[i], err = s.pool.open(func(w http.ResponseWriter, r *http.Request) {
			newRecordingHandler(verifiers[r.URL.RawQuery], s.tracker, i, s.data, 0)(w, r)
		})
		if err != nil {
			return err
		}
	}
	if err := s.startSender(ctx); err != nil {
		return err
	}
	defer s.stopSender()
	return forEachConcurrently(ctx, len(s.keys), func(ctx context.Context, index int) error {
		api, err := s.createSite(ctx, formatNeighborSlug(index))
		for i := 0; i < len(inputs) && err == nil; i++ {
			input := inputs[i]
			input.URL += "?" + formatNeighborSlug(index)
			_, err = createReceiver(ctx, api, input)
		}
		if err != nil {
			return err
		}
		created, err := fetchJSON[struct{ Key string }](ctx, api, newPost("/keys", []byte(`{"scope":"emit"}`)))
		s.keys[index] = created.Key
		return err
	})
}

// measure starts Postern, emits one event to each site, and then measures events to random sites.
func (s *activeSites) measure(ctx context.Context, config runConfig) (sample, error) {
	if err := s.startSender(ctx); err != nil {
		return sample{}, err
	}
	defer s.stopSender()
	emitters := make([]emitter, len(s.keys))
	for index, key := range s.keys {
		api := s.getSiteClient(formatNeighborSlug(index))
		api.Header = api.Header.Clone()
		api.Header.Set("Authorization", "Bearer "+key)
		emitters[index] = newHTTPEmitter(api, s.data, 1)
	}
	run := &benchmarkRun{runConfig: config, env: s.env, db: s.db, sender: s.sender, pool: s.pool, tracker: s.tracker}
	run.maxRequests = len(emitters)
	run.emit = func(ctx context.Context, serial int) error { return emitters[serial%len(emitters)](ctx, serial) }
	if _, err := run.emitAndWait(ctx, harness.WaitTimeout); err != nil {
		return sample{}, fmt.Errorf("emit to each site: %w", err)
	}
	run.maxRequests = 0
	run.emit = func(ctx context.Context, serial int) error { return emitters[rand.IntN(len(emitters))](ctx, serial) }
	return run.measure(ctx)
}
