package views

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"postern/models"
	"postern/models/contract"
	"postern/models/health"
	"postern/models/message"
)

// formatReceiverName returns the display name of r. For roles that may not read the URL's path, an ID suffix
// distinguishes receivers on the same host.
func formatReceiverName(ctx context.Context, r models.Receiver) string {
	address, err := url.Parse(formatURL(ctx, r.URL))
	switch {
	case r.Description != "" || err != nil:
		return cmp.Or(r.Description, r.URL.String())
	case r.IsPolling():
		return fmt.Sprintf("%s (%x)", tr(ctx, "Polling"), r.ID[13:])
	case getContract(r).Kind == contract.KindChat: // its path is a token
		return fmt.Sprintf("%s (%x)", getContract(r).Title, r.ID[13:])
	case hasRole(ctx, models.Admin):
		return address.Host + strings.TrimSuffix(address.Path, "/")
	}
	return fmt.Sprintf("%s (%x)", address.Host, r.ID[13:])
}

func buildReceiverPath(ctx context.Context, r models.Receiver, action string) string {
	return sitePath(ctx, "/receivers/"+r.ID.String()+action)
}

func getReceiverBadge(r models.Receiver, h health.Health) (tone, message.Text) {
	switch {
	case r.DeletedAt.Valid:
		return neutral, "Deleted"
	case r.DisabledReason != "":
		return danger, "Disabled by Postern"
	case !r.Enabled:
		return neutral, "Disabled"
	case r.Paused:
		return warning, "Paused"
	case h.FailingSince != nil:
		return danger, "Failing"
	case h.SlowedRate != nil:
		return warning, "Slowed"
	default:
		return success, "Enabled"
	}
}

func formatSubscriptions(ctx context.Context, events []string) string {
	switch {
	case len(events) == 0:
		return tr(ctx, "all events")
	case len(events) > 2:
		return tr(ctx, "%s and %d more", events[0], len(events)-1)
	default:
		return strings.Join(events, ", ")
	}
}

// formatSuccessRate rounds down, so that 100% means no failure at all.
func formatSuccessRate(day health.Hour) string {
	if day.Succeeded+day.Failed == 0 {
		return "–"
	}
	return fmt.Sprintf("%g%%", float64(day.Succeeded*1000/(day.Succeeded+day.Failed))/10)
}

func formatMeanLatency(day health.Hour) string {
	if day.Succeeded+day.Failed == 0 {
		return "–"
	}
	return formatMilliseconds(day.DurationMS / float64(day.Succeeded+day.Failed))
}

func formatMilliseconds(ms float64) string {
	if ms >= 1000 {
		return fmt.Sprintf("%.1f s", ms/1000)
	}
	return fmt.Sprintf("%.0f ms", max(ms, 1))
}

func formatBacklog(h health.Health) string {
	if h.Backlog >= health.MaxBacklog {
		return strconv.Itoa(h.Backlog) + "+"
	}
	return strconv.Itoa(h.Backlog)
}
