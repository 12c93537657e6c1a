package receivers

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"postern/models"
	"postern/models/audit"
	"postern/models/redact"
)

// listChanges compares two drafts. The result has no secret, no header value, and of a URL only the origin.
func listChanges(a, b draft) []audit.AuditChange {
	joinSorted := func(texts []string) string { return strings.Join(slices.Sorted(slices.Values(texts)), ", ") }
	joinNames := func(headers map[string]string) string { return joinSorted(slices.Collect(maps.Keys(headers))) }
	changes := audit.FilterChanged(
		audit.CompareRedacted("url", redact.GetOrigin(a.fullURL), redact.GetOrigin(b.fullURL), a.fullURL != b.fullURL),
		audit.Compare("external_id", a.ExternalID, b.ExternalID),
		audit.Compare("description", a.Description, b.Description),
		audit.Compare("events", joinSorted(a.Events), joinSorted(b.Events)),
		audit.Compare("filter", a.Filter, b.Filter),
		audit.CompareRedacted("secret", models.Masked, models.Masked, a.Secret != b.Secret),
		audit.CompareRedacted("headers", joinNames(a.HeaderValues), joinNames(b.HeaderValues), !maps.Equal(a.HeaderValues, b.HeaderValues) || isReleased("headers", a, b)),
		compareAuth(a.AuthValues, b.AuthValues),
		compareCertificates(a, b),
		audit.Compare("enabled", a.Enabled, b.Enabled),
		audit.Compare("paused", a.Paused, b.Paused),
		audit.Compare("ordered", a.Ordered, b.Ordered),
		audit.Compare("rate_per_second", a.RatePerSecond, b.RatePerSecond),
		audit.Compare("disable_after_days", a.DisableAfterDays, b.DisableAfterDays),
		audit.Compare("timeout_seconds", a.TimeoutSeconds, b.TimeoutSeconds),
		audit.Compare("max_in_flight", a.MaxInFlight, b.MaxInFlight),
		audit.Compare("transport", a.Transport, b.Transport),
		audit.Compare("batch", a.Batch.FormatSettings(), b.Batch.FormatSettings()),
		audit.Compare("retry", formatRetry(a.Retry), formatRetry(b.Retry)),
	)
	return append(changes, listTemplateChanges(a, b)...)
}

func formatRetry(r models.Retry) string {
	text := r.Preset
	for _, override := range []struct {
		name  string
		value float64
	}{{"attempts", float64(r.Attempts)}, {"base_seconds", r.BaseSeconds}, {"cap_seconds", r.CapSeconds}} {
		if override.value != 0 {
			text += fmt.Sprintf(", %s %v", override.name, override.value)
		}
	}
	return text
}

// getUpdateAction returns the audit action of an update, which is specific if one switch is all that changed.
func getUpdateAction(changes []audit.AuditChange) string {
	if len(changes) == 1 {
		switch changes[0].Field + "=" + changes[0].New {
		case "enabled=true":
			return "receiver.enabled"
		case "enabled=false":
			return "receiver.disabled"
		case "paused=true":
			return "receiver.paused"
		case "paused=false":
			return "receiver.resumed"
		}
	}
	return "receiver.updated"
}
