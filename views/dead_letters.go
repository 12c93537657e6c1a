package views

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"postern/models"
	"postern/models/history"
	"postern/models/message"
	"postern/models/redelivery"
)

// MaxDeadLetterCount is the highest count that the list shows.
const MaxDeadLetterCount = 10_000

// DeadLetterList is one page of the dead letters that match a filter.
type DeadLetterList struct {
	URL     *url.URL
	Filter  history.DeadLetterFilter
	Letters models.Page[history.DeadLetter]
	// Matching counts the matches, and Open those of them that are not replayed.
	Matching, Open int64
	// Replaying counts the matches whose delivery is pending again.
	Replaying int64
	// AsOf is when the list was read. Bulk actions exclude dead letters created after it.
	AsOf time.Time
	// Receivers holds the site's receivers, and the deleted ones that the list names.
	Receivers []models.Receiver
	// Selected holds the IDs of the rows that remain checked.
	Selected []string
	Replays  []redelivery.Recovery
	// Refusals are those of the replay in the current request.
	Refusals []redelivery.ReplayRefusal
}

// hasRunningReplay reports whether a replay may still be queueing some of the matches.
func (l DeadLetterList) hasRunningReplay() bool {
	return slices.ContainsFunc(l.Replays, func(r redelivery.Recovery) bool {
		return r.State == redelivery.RecoveryRunning && (l.Filter.ReceiverID.IsZero() || l.Filter.ReceiverID == r.ReceiverID)
	})
}

func checkReplayable(letter history.DeadLetter, receiver models.Receiver) error {
	if letter.IsErased {
		return models.ErrEventErased
	}
	return receiver.CheckDeliverable(letter.URL)
}

// getReplayBadge describes a dead letter that is marked replayed. Only a success is shown as one.
func getReplayBadge(letter history.DeadLetter) (tone, message.Text) {
	switch letter.State {
	case models.Pending:
		return info, "Replaying"
	case models.Delivered:
		return success, "Replayed"
	}
	return neutral, "Marked replayed"
}

// getCauseBadge distinguishes the statuses that share CauseRefused.
func getCauseBadge(letter history.DeadLetter) (tone, message.Text) {
	if letter.Cause == models.CauseRefused && letter.LastStatus != nil {
		switch status := *letter.LastStatus; {
		case status >= 500:
			return danger, "Server error"
		case status >= 400 && status != http.StatusRequestTimeout:
			return danger, "Refused by the receiver"
		}
	}
	return causeBadges[letter.Cause].tone, causeBadges[letter.Cause].label
}

func (l DeadLetterList) findReceiver(id models.ID) (found models.Receiver) {
	for _, receiver := range l.Receivers {
		if receiver.ID == id {
			return receiver
		}
	}
	return found
}

func (l DeadLetterList) listReceiverOptions(ctx context.Context) []option {
	options := []option{{"", tr(ctx, "Any")}}
	for _, receiver := range l.Receivers {
		label := cmp.Or(receiver.Description, formatURL(ctx, receiver.URL))
		if receiver.DeletedAt.Valid {
			label = tr(ctx, "%s (deleted)", label)
		}
		options = append(options, option{receiver.ID.String(), label})
	}
	return options
}

// buildDeadLetterPath returns the path of action, with query and more merged as its parameters.
func buildDeadLetterPath(ctx context.Context, action string, query, more url.Values) string {
	merged := maps.Clone(query)
	maps.Copy(merged, more)
	return sitePath(ctx, "/dead-letters"+action+"?"+merged.Encode())
}

func formatTimestamp(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

var causeBadges = map[models.Cause]struct {
	label message.Text
	tone  tone
}{
	models.CauseRefused:       {"Unsuccessful response", danger},
	models.CauseTransport:     {"Transport failure", warning},
	models.CauseBlocked:       {"Blocked destination", info},
	models.CauseChanged:       {"Receiver changed", neutral},
	models.CauseLost:          {"Lost in crashes", warning},
	models.CauseCancelled:     {"Cancelled", neutral},
	models.CauseFilterError:   {"Filter error", warning},
	models.CauseTemplateError: {"Template error", warning},
	models.CauseErased:        {"Erased", neutral},
}

func listCauseOptions(ctx context.Context) []option {
	options := []option{{"", tr(ctx, "Any")}}
	for _, cause := range models.Causes {
		options = append(options, option{string(cause), tr(ctx, causeBadges[cause].label)})
	}
	return options
}

// FormatDeadLetterCount returns, for example, "1 dead letter" or "1,200 dead letters".
func FormatDeadLetterCount(ctx context.Context, n int64) string {
	return pluralize(ctx, n, "%s dead letter|%s dead letters")
}

// formatCappedCount formats n, which is capped at MaxDeadLetterCount+1.
func formatCappedCount(ctx context.Context, n int64) string {
	if n > MaxDeadLetterCount {
		return tr(ctx, "over %s", FormatDeadLetterCount(ctx, MaxDeadLetterCount))
	}
	return FormatDeadLetterCount(ctx, n)
}

// FormatReplayOutcome summarises replay for the status line.
func FormatReplayOutcome(ctx context.Context, replay redelivery.Replay) string {
	outcome := tr(ctx, "Replaying %s. Any that fail again lose their mark.", FormatDeadLetterCount(ctx, replay.Replayed))
	if replay.Replayed == 0 {
		outcome = tr(ctx, "Nothing was replayed.")
	}
	if replay.Refused > 0 {
		outcome += " " + tr(ctx, "%s could not be sent.", FormatDeadLetterCount(ctx, replay.Refused))
	}
	if replay.Cancelled > 0 {
		outcome += " " + tr(ctx, "Left out as cancelled: %s.", FormatDeadLetterCount(ctx, replay.Cancelled))
	}
	if replay.Replaced > 0 {
		outcome += " " + tr(ctx, "Left out as already backfilled: %s.", FormatDeadLetterCount(ctx, replay.Replaced))
	}
	return outcome
}
