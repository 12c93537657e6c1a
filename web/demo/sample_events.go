package demo

import (
	"context"
	"fmt"
	"io"
	"time"

	"postern/models"
	"postern/models/contract"
	"postern/models/queue"
	"postern/models/receivers"
)

// The first round of samples uses the shorter interval, so that the pages are not empty.
const initialInterval, steadyInterval = 250 * time.Millisecond, 5 * time.Second

func (d *Demo) emitSampleEvents(ctx context.Context, out io.Writer) {
	examples := contract.Deewan.Events
	next := time.NewTicker(initialInterval)
	defer next.Stop()
	for emitted := 0; ; {
		select {
		case <-ctx.Done():
			return
		case line := <-d.lines:
			fmt.Fprintln(out, line)
		case <-next.C:
			example := examples[emitted%len(examples)]
			_, _, err := d.store.Ingest.Emit(ctx, d.site, "", models.NewEvent{Name: example.Name, Data: []byte(example.Example)})
			if err != nil && ctx.Err() == nil {
				d.log.Warn("could not emit a demo event", "error", err)
			}
			if emitted++; emitted == len(examples) {
				next.Reset(steadyInterval)
			}
		}
	}
}

// Observe prints each attempt of the endpoint, and each batch of the build hook.
func (d *Demo) Observe(target *receivers.Target, event string, o queue.Outcome) {
	switch {
	case target.ID == d.receivers[endpointPath].ID:
		d.printLine(event, describeOutcome(o))
	case target.ID == d.receivers[buildHookPath].ID && !o.StartedAt.IsZero(): // only a batch's first member has the attempt
		d.printLine(fmt.Sprintf("batch of %d", max(1, len(o.MemberIDs))), describeOutcome(o))
	}
}

func describeOutcome(o queue.Outcome) string {
	switch o.State {
	case models.Delivered:
		return fmt.Sprintf("delivered  %d in %s, signature verified", o.Status, o.Duration.Round(10*time.Microsecond))
	case models.Pending:
		return fmt.Sprintf("retrying   %s Next attempt in %s.", o.Error, o.Wait.Round(100*time.Millisecond))
	default:
		return fmt.Sprintf("failed     %s Replay it from Dead letters.", o.Error)
	}
}

// printLine drops the line if the output buffer is full.
func (d *Demo) printLine(subject, result string) {
	select {
	case d.lines <- fmt.Sprintf("%s  %-21s  %s", time.Now().Format(time.TimeOnly), subject, result):
	default:
	}
}
