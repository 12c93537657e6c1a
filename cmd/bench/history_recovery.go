package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"postern/cmd/internal/harness"
)

// lineCounter counts the lines that are written to it.
type lineCounter int

func (c *lineCounter) Write(text []byte) (int, error) {
	*c += lineCounter(bytes.Count(text, []byte("\n")))
	return len(text), nil
}

func (h historyClient) measureExports(ctx context.Context) error {
	var deadLetterCount lineCounter
	if err := h.db.QueryRow(ctx, "SELECT count(*) FROM postern.dead_letters").Scan(&deadLetterCount); err != nil {
		return err
	}
	var failures []error
	for _, format := range []string{"jsonl", "csv"} {
		measure := fmt.Sprintf("export %d dead letters as %s: rows a second", deadLetterCount, format)
		failures = append(failures, h.reportMedian(measure, target{}, func(int) (float64, error) {
			var lines lineCounter
			startedAt := time.Now()
			_, err := h.api.SendChecked(ctx, harness.Request{Path: "/dead-letters/export?format=" + format, Output: &lines})
			if err == nil && lines < deadLetterCount {
				err = fmt.Errorf("the %s export has %d lines for %d dead letters", format, lines, deadLetterCount)
			}
			return float64(deadLetterCount) / time.Since(startedAt).Seconds(), err
		}))
	}
	return errors.Join(failures...)
}

// measureRecoveries times the counts over the whole history, then each kind of recovery over a part of it.
func (h historyClient) measureRecoveries(ctx context.Context) error {
	failing := h.receiverIDs[0]
	newReceiverID, err := h.addReceiver(ctx, h.api)
	if err != nil {
		return err
	}
	resend := fmt.Sprintf(`"kind":"resend","receiver_id":%q`, failing)
	backfill := fmt.Sprintf(`"kind":"backfill","receiver_id":%q`, newReceiverID)
	count := func(measure, fields string) error {
		return h.measureRequest(ctx, measure, target{}, h.api, newPost("/recoveries/count", []byte("{"+fields+"}")))
	}
	// A resent delivery is no longer failed, so each run of each kind has its own period.
	part := historySpan / time.Duration(2*h.runCount)
	return errors.Join(
		count("count a bulk resend, ms", resend),
		count("count a backfill of every event, ms", backfill),
		h.measureRecovery(ctx, "bulk resend", "/recoveries", resend, 0, part),
		h.measureRecovery(ctx, "bulk replay", "/dead-letters/replay", fmt.Sprintf(`"receiver_id":%q`, failing), historySpan/2, part),
		h.measureRecovery(ctx, "backfill", "/recoveries", backfill, 0, part/20),
		h.measureBulkRetry(ctx, newReceiverID, part/20),
	)
}

// measureBulkRetry times a bulk retry while a delivery of every event waits for its next attempt at receiverID, the newest receiver.
func (h historyClient) measureBulkRetry(ctx context.Context, receiverID string, period time.Duration) error {
	if err := h.seed(ctx, 0, "retries"); err != nil {
		return err
	}
	timed := h.measureRecovery(ctx, "bulk retry", "/recoveries", fmt.Sprintf(`"kind":"retry","receiver_id":%q`, receiverID), 0, period)
	_, err := h.db.Exec(ctx, `DELETE FROM postern.queue WHERE attempts > 0 AND receiver_id = $1`, receiverID)
	return errors.Join(timed, err)
}

// recoveryResponse is the response to a recovery or a replay. Each sets one of the counts.
type recoveryResponse struct {
	Total    int64 `json:"total"`
	Replayed int64 `json:"replayed"`
}

// measureRecovery measures from the request to the last arrival. The first run's period ends age ago, and each later run's is older.
func (h historyClient) measureRecovery(ctx context.Context, name, path, fields string, age, period time.Duration) error {
	return h.reportMedian(name+": "+perSecond, target{}, func(run int) (float64, error) {
		until := age + time.Duration(run)*period
		body := fmt.Appendf(nil, `{%s,"since":%q,"until":%q}`, fields, formatTimeAgo(until+period), formatTimeAgo(until))
		startedAt, before := time.Now(), h.arrivalCount.Load()
		response, err := fetchJSON[recoveryResponse](ctx, h.api, newPost(path, body))
		if err != nil {
			return 0, err
		}
		total := response.Total + response.Replayed
		if total == 0 {
			return 0, fmt.Errorf("%s found nothing to send", name)
		}
		if err := harness.WaitUntil(ctx, "deliveries", 5*time.Millisecond, func() (bool, error) { return h.arrivalCount.Load()-before >= total, nil }); err != nil {
			return 0, fmt.Errorf("%s: %d of %d arrived: %w", name, h.arrivalCount.Load()-before, total, err)
		}
		return float64(total) / time.Since(startedAt).Seconds(), nil
	})
}
