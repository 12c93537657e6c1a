package models

import (
	"slices"

	"postern/models/message"
)

// ProbeResult is the result of one probe of a receiver.
type ProbeResult string

// A probe is skipped when an earlier failure would make its response meaningless.
const (
	ProbePassed        ProbeResult = "passed"
	ProbeFailed        ProbeResult = "failed"
	ProbeNotApplicable ProbeResult = "not applicable"
	ProbeSkipped       ProbeResult = "skipped"
)

// CheckProbe is one request of a receiver check, and its result.
type CheckProbe struct {
	Name   message.Text `json:"name"`
	Result ProbeResult  `json:"result"`
	// Status is 0 if there was no HTTP response.
	Status int `json:"status,omitempty"`
	// Response is one printable line: the status and the start of the body, or the transport error. It is empty if no
	// request was sent.
	Response string `json:"answer,omitempty"`
	// Advice says how to fix a failure, or why the probe was not sent.
	Advice message.Message `json:"advice,omitzero"`
}

// CheckReport is the outcome of an acceptance run against one receiver.
type CheckReport struct {
	Contract string          `json:"contract"`
	Event    string          `json:"event"`
	Summary  message.Message `json:"summary"`
	Probes   []CheckProbe    `json:"probes"`
	// Limitations lists what the probes cannot verify.
	Limitations message.Text `json:"unseen"`
}

// Passed reports whether the receiver passed every probe that applies to it.
func (r CheckReport) Passed() bool {
	return len(r.Probes) > 0 && !slices.ContainsFunc(r.Probes, func(probe CheckProbe) bool {
		return probe.Result == ProbeFailed || probe.Result == ProbeSkipped
	})
}
