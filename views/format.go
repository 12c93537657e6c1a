package views

import (
	"context"
	"slices"
	"time"

	"postern/models/message"
)

type timeUnit struct {
	size  time.Duration
	forms message.Text
}

var timeUnits = []timeUnit{
	{24 * time.Hour, "%s day|%s days"},
	{time.Hour, "%s hour|%s hours"},
	{time.Minute, "%s minute|%s minutes"},
	{time.Second, "%s second|%s seconds"},
}

func (u timeUnit) format(ctx context.Context, duration time.Duration) string {
	return pluralize(ctx, int64(duration/u.size), u.forms)
}

// formatRelativeTime formats t relative to now, rounded to its largest unit: "3 hours ago", "in 2 days".
func formatRelativeTime(ctx context.Context, t, now time.Time) string {
	distance := t.Sub(now).Abs().Round(time.Second)
	if distance == 0 || distance < 5*time.Second && t.Before(now) {
		return tr(ctx, "just now")
	}
	var text string
	for i, unit := range slices.Backward(timeUnits) {
		if rounded := distance.Round(unit.size); i == 0 || rounded < timeUnits[i-1].size {
			text = unit.format(ctx, rounded)
			break
		}
	}
	if t.After(now) {
		return tr(ctx, "in %s", text)
	}
	return tr(ctx, "%s ago", text)
}

// formatDuration rounds down to the two largest units: "7 minutes 30 seconds".
func formatDuration(ctx context.Context, duration time.Duration) string {
	for i, unit := range timeUnits {
		if duration < unit.size {
			continue
		}
		text := unit.format(ctx, duration)
		if rest := duration % unit.size; i+1 < len(timeUnits) && rest >= timeUnits[i+1].size {
			text += " " + timeUnits[i+1].format(ctx, rest)
		}
		return text
	}
	return pluralize(ctx, duration.Milliseconds(), "%s millisecond|%s milliseconds")
}
