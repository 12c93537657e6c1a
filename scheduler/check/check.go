// Package check tests a receiver with valid and invalid requests, whose
// responses show whether it verifies webhooks correctly.
package check

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"unicode"

	"postern/models"
	"postern/models/contract"
	"postern/models/message"
	"postern/scheduler/egress"
)

const limitations message.Text = "Responses cannot show whether a duplicate had a second effect, whether a rejected request had one, " +
	"or whether signatures are compared in constant time. Look at the receiver's own records: " +
	"a full run should leave exactly two effects, one for the valid event and one for the new id."

// Run sends the probes to target sequentially, through the address guard.
func Run(ctx context.Context, client egress.Poster, target Target) models.CheckReport {
	target = target.withDefaults()
	r := runner{client: client, target: target, validMessage: target.newMessage()}

	valid := r.runProbe(ctx, validEventProbe)
	report := models.CheckReport{
		Contract: target.Contract.Name, Event: target.Event, Limitations: limitations,
		Probes: []models.CheckProbe{valid},
	}
	// A receiver that rejects everything would pass every probe that expects a rejection.
	r.aborted = valid.Result != models.ProbePassed
	for _, p := range remainingProbes {
		report.Probes = append(report.Probes, r.runProbe(ctx, p))
	}
	report.Summary = r.summarize(report.Probes)
	return report
}

type runner struct {
	client       egress.Poster
	target       Target
	validMessage contract.Message
	aborted      bool
}

func (r runner) runProbe(ctx context.Context, p probe) models.CheckProbe {
	outcome := models.CheckProbe{Name: p.name}
	switch {
	case p.appliesTo != nil && !p.appliesTo(r.target.Contract):
		outcome.Result, outcome.Advice = models.ProbeNotApplicable, p.notApplicableReason.With()
	case ctx.Err() != nil:
		outcome.Result, outcome.Advice = models.ProbeSkipped, message.New("The check was stopped.")
	case r.aborted:
		outcome.Result = models.ProbeSkipped
	default:
		result := r.send(ctx, p.build(r.target, r.validMessage))
		outcome.Status, outcome.Response = result.Status, formatResult(result)
		outcome.Result, outcome.Advice = models.ProbePassed, p.diagnose(r.target.Contract, result)
		if outcome.Advice.Text != "" {
			outcome.Result = models.ProbeFailed
		}
	}
	return outcome
}

func (r runner) send(ctx context.Context, request request) egress.Result {
	header := http.Header{}
	for _, h := range append(request.headers, r.target.Headers...) {
		header[h.Name] = []string{h.Value}
	}
	result := r.client.Post(ctx, egress.Request{
		Site: r.target.Site, URL: r.target.URL, Header: header, Body: request.body, Timeout: r.target.Timeout,
	})
	if r.target.Mask != nil {
		result.Excerpt, result.Error = r.target.Mask(result.Excerpt), r.target.Mask(result.Error)
	}
	return result
}

func (r runner) summarize(probes []models.CheckProbe) message.Message {
	count := map[models.ProbeResult]int{}
	for _, p := range probes {
		count[p.Result]++
	}
	applicable := len(probes) - count[models.ProbeNotApplicable]
	switch {
	case r.aborted:
		return message.New("The valid event was not acknowledged, so nothing else was sent: rejections would be inconclusive.")
	case count[models.ProbeSkipped] > 0:
		return message.New("The check was stopped before it finished.")
	case count[models.ProbeFailed] > 0:
		return message.New("The receiver failed %d of %d probes.", count[models.ProbeFailed], applicable)
	default:
		return message.New("The receiver passed all %d probes.", applicable)
	}
}

// formatResult formats result as one short, printable line.
func formatResult(result egress.Result) string {
	text := result.Error
	if result.Status != 0 {
		text = fmt.Sprintf("%d %s", result.Status, http.StatusText(result.Status))
		if excerpt := strings.TrimSpace(result.Excerpt); excerpt != "" {
			text += fmt.Sprintf(": %.200s", excerpt)
		}
	}
	words := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) })
	return strings.Join(words, " ")
}
