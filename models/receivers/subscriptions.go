package receivers

import (
	"slices"
	"strings"

	"postern/models"
)

const maxSubscriptions = 500

// normalizeSubscriptions trims names and drops blank and repeated ones.
func normalizeSubscriptions(names []string) ([]string, error) {
	if len(names) > maxSubscriptions {
		return names, models.InvalidField("events", "too_many_subscriptions", "A receiver subscribes to at most %d event names. A wildcard, as in content.*, covers many.", maxSubscriptions)
	}
	normalized := []string{}
	for _, name := range names {
		name = models.TrimInvisible(name)
		switch {
		case name == "" || slices.Contains(normalized, name):
			continue
		case !models.IsEventName(strings.ReplaceAll(name, "*", "x")) || strings.Count(name, "*") > 3:
			return names, models.InvalidField("events", "invalid_subscription", "%.140q is not an event name: use %s, and up to three * as wildcards.", name, models.EventNameRule)
		case strings.HasPrefix(strings.ToLower(name), "postern.") && strings.Contains(name, "*"):
			return names, models.InvalidField("events", "system_event_wildcard", "A wildcard never matches Postern's own notices. Name each one, as in %s.", models.SystemEventFailing)
		}
		normalized = append(normalized, name)
	}
	if len(normalized) == 0 && len(names) > 0 {
		return names, models.InvalidField("events", "blank_subscriptions", "The event names are all blank. To get every event, leave the list empty.")
	}
	return normalized, nil
}

// expandOperatorSubscriptions makes "every event" mean every system event, since the reserved site gets no others.
func expandOperatorSubscriptions(names []string) []string {
	if len(names) > 0 && !slices.Contains(names, "*") {
		return names
	}
	var expanded []string
	for _, systemEvent := range models.SystemEvents {
		expanded = append(expanded, systemEvent.Name)
	}
	return expanded
}
