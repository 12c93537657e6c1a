package main

import "context"

// controls are a receiver's optional settings.
type controls struct {
	Filter         string            `json:"filter,omitempty"`
	Headers        map[string]string `json:"headers,omitempty"`
	Ordered        bool              `json:"ordered,omitempty"`
	RatePerSecond  float64           `json:"rate_per_second,omitempty"`
	TimeoutSeconds float64           `json:"timeout_seconds,omitempty"`
	Retry          retrySettings     `json:"retry,omitzero"`
}

type retrySettings struct {
	BaseSeconds float64 `json:"base_seconds"`
}

func benchmarkControls(ctx context.Context, env *environment, t *table) error {
	candidates := []candidate{env.newCandidate(postern, env.newDefaultConfig())}
	var names []string
	add := func(name string, settings controls, window int) {
		config := env.newDefaultConfig()
		config.controls, config.window = settings, window
		candidates, names = append(candidates, env.newCandidate(postern, config).withSuffix(name)), append(names, name)
	}
	add("a filter and an extra header", controls{Filter: `$.locale != "xx"`, Headers: map[string]string{"Authorization": "Bearer bench-token"}}, 0)
	add("ordered", controls{Ordered: true}, 200)
	add("a rate of 200", controls{RatePerSecond: 200}, 100)
	results, err := env.compare(ctx, candidates...)
	if err != nil {
		return err
	}
	for i, result := range results[1:] {
		t.add(row{measure: names[i] + ": " + perSecond, postern: result.rate, against: "no controls", reference: results[0].rate})
	}
	return nil
}
