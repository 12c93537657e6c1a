package views

import (
	"context"
	"slices"
	"strings"

	"postern/models"
	"postern/models/catalog"
)

func containsCatalogType(types []catalog.EventType) bool {
	return slices.ContainsFunc(types, func(t catalog.EventType) bool { return t.InCatalog })
}

// formatEventDescription translates a built-in description, and returns the catalog's or the site's own verbatim.
func formatEventDescription(ctx context.Context, t catalog.EventType) string {
	if t.Origin == "" || t.Edited {
		return t.Description
	}
	return translateBuiltIn(ctx, t.Description)
}

// offersSystemEvents is false for customers of a product that has its own catalog or name: the names start with "postern.".
func offersSystemEvents(ctx context.Context, hasCatalog bool) bool {
	layout := getLayoutData(ctx)
	return layout.Principal.Owner || !hasCatalog && layout.Settings.Brand.Name == ""
}

func appendGroup(groups []eventGroup, group eventGroup) []eventGroup {
	if len(group.Events) == 0 {
		return groups
	}
	return append(groups, group)
}

// groupVisibleTypes returns the types that the reader is offered. Without a catalog, they are one group without a title.
func groupVisibleTypes(ctx context.Context, types []catalog.EventType, hasCatalog bool) []eventGroup {
	filterTypes := func(isIncluded func(catalog.EventType) bool) []catalog.EventType {
		return slices.DeleteFunc(slices.Clone(types), func(t catalog.EventType) bool { return !isIncluded(t) })
	}
	if !offersSystemEvents(ctx, hasCatalog) {
		types = filterTypes(func(t catalog.EventType) bool { return t.Origin != catalog.SystemOrigin })
	}
	if !hasCatalog {
		return appendGroup(nil, eventGroup{Events: types})
	}
	var groups []eventGroup
	for _, group := range groupByPrefix(ctx, filterTypes(func(t catalog.EventType) bool { return t.InCatalog }), "", tr(ctx, "More events")) {
		group.Events = slices.DeleteFunc(group.Events, func(t catalog.EventType) bool { return strings.HasSuffix(t.Name, "*") })
		groups = appendGroup(groups, group)
	}
	types = filterTypes(func(t catalog.EventType) bool { return !t.InCatalog })
	groups = appendGroup(groups, eventGroup{
		Title: tr(ctx, "On this site"), Events: filterTypes(func(t catalog.EventType) bool { return t.Origin == "" && t.Edited }),
	})
	if getLayoutData(ctx).Principal.Owner {
		groups = appendGroup(groups, eventGroup{
			Title: tr(ctx, "Not in the catalog, and not offered to customers"), Events: filterTypes(func(t catalog.EventType) bool { return t.Origin == "" && !t.Edited }),
		})
	}
	return appendGroup(groups, eventGroup{Title: tr(ctx, "System events"), Events: filterTypes(func(t catalog.EventType) bool { return t.Origin != "" })})
}

// listTestEventNames returns the names whose example the reader is offered as a test, besides the test event.
func listTestEventNames(ctx context.Context, types []catalog.EventType) (names []string) {
	for _, group := range groupVisibleTypes(ctx, types, containsCatalogType(types)) {
		for _, t := range group.Events {
			if t.Name != models.TestEvent {
				names = append(names, t.Name)
			}
		}
	}
	return names
}
