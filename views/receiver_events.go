package views

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"postern/models"
	"postern/models/catalog"
	"postern/models/contract"
)

// eventGroup is a group of checkboxes in the receiver form.
type eventGroup struct {
	Title  string
	Events []catalog.EventType
	// Wide is for names that may be long.
	Wide bool
	// IsHidden is for another contract's events. receiver-form.js shows the group while one of them is checked.
	IsHidden bool
}

// groupEvents groups the catalog's entries or, if it has none, the built-in events and the site's own.
// The system events come last, for a reader who is offered them.
func (d ReceiverFormData) groupEvents(ctx context.Context) []eventGroup {
	groups := d.groupCatalogEntries(ctx)
	hasCatalog := containsCatalogType(d.EventTypes)
	if !hasCatalog {
		groups = append(d.groupBuiltInEvents(ctx), eventGroup{Title: tr(ctx, "On this site"), Wide: true, Events: d.listEventsByOrigin("")})
	}
	if offersSystemEvents(ctx, hasCatalog) {
		groups = append(groups, eventGroup{Title: tr(ctx, "System events"), Wide: true, Events: d.listEventsByOrigin(catalog.SystemOrigin)})
	}
	return slices.DeleteFunc(groups, func(g eventGroup) bool { return len(g.Events) == 0 })
}

func (d ReceiverFormData) listEventsByOrigin(origin string) []catalog.EventType {
	return slices.DeleteFunc(slices.Clone(d.EventTypes), func(e catalog.EventType) bool { return e.Origin != origin || e.Name == models.TestEvent })
}

// groupCatalogEntries offers a deprecated entry only to a receiver that already has it.
func (d ReceiverFormData) groupCatalogEntries(ctx context.Context) []eventGroup {
	entries := slices.DeleteFunc(slices.Clone(d.EventTypes), func(e catalog.EventType) bool {
		return !e.InCatalog || e.Deprecated && !slices.Contains(d.Receiver.Events, e.Name)
	})
	groups := groupByPrefix(ctx, entries, tr(ctx, "Events"), tr(ctx, "More events"))
	for i := range groups {
		groups[i].Wide = true
	}
	return groups
}

// groupBuiltInEvents shows the events of the receiver's contract, and any that the site has emitted. A contract
// without events of its own shows those of the default one.
func (d ReceiverFormData) groupBuiltInEvents(ctx context.Context) (groups []eventGroup) {
	shown := getContract(d.Receiver)
	if shown.Kind != contract.KindFixed && len(d.Offered) > 0 {
		shown = d.Offered[0]
	}
	for _, c := range d.Offered {
		var events []catalog.EventType
		for _, event := range c.Events {
			isSeen := slices.ContainsFunc(d.EventTypes, func(e catalog.EventType) bool { return e.Name == event.Name && e.Seen })
			events = append(events, catalog.EventType{Name: event.Name, Description: event.Description, Origin: c.Title, Seen: isSeen})
		}
		for _, group := range groupByPrefix(ctx, events, c.Title, tr(ctx, "More from %s", c.Title)) {
			group.IsHidden = c != shown && !slices.ContainsFunc(group.Events, func(e catalog.EventType) bool { return e.Seen })
			groups = append(groups, group)
		}
	}
	return groups
}

// groupByPrefix puts names that share a prefix together under their wildcard. The rest form a last group, with
// onlyTitle if there is no other and otherwise with restTitle.
func groupByPrefix(ctx context.Context, events []catalog.EventType, onlyTitle, restTitle string) (groups []eventGroup) {
	byPrefix := map[string][]catalog.EventType{}
	for _, event := range events {
		prefix := catalog.GetGroup(event.Name)
		byPrefix[prefix] = append(byPrefix[prefix], event)
	}
	rest := eventGroup{Title: onlyTitle}
	for _, event := range events {
		prefix := catalog.GetGroup(event.Name)
		if members := byPrefix[prefix]; len(prefix) < 2 || len(members) < 2 {
			rest.Events = append(rest.Events, event)
		} else if members[0].Name == event.Name {
			name := prefix[:len(prefix)-1]
			wildcard := catalog.EventType{Name: prefix + "*", Description: tr(ctx, "Every %s event, also those added later.", name), InCatalog: event.InCatalog}
			groups = append(groups, eventGroup{Title: capitalise(name), Events: slices.Insert(members, 0, wildcard)})
			rest.Title = restTitle
		}
	}
	return append(groups, rest)
}

func capitalise(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

// listCustomEvents returns the value of the text field: the subscriptions that have no checkbox.
func listCustomEvents(subscriptions []string, groups []eventGroup) url.Values {
	custom := slices.Clone(subscriptions)
	for _, group := range groups {
		for _, event := range group.Events {
			custom = slices.DeleteFunc(custom, func(name string) bool { return name == event.Name })
		}
	}
	return url.Values{"events": {strings.Join(custom, ", ")}}
}
