package views

import (
	"context"

	"postern/models"
)

var (
	// The event log has the data of events that no receiver got, so it is closed to guests.
	eventLogSection = section{"Event log", "list", "/event-log", models.Admin}
	usageSection    = section{"Usage", "chart", "/usage", models.Viewer}
	erasureSection  = section{"Erasure", "trash", "/erasure", models.Admin}
)

// forAllSites returns the owner's section with the same title and path.
func (s section) forAllSites() section {
	s.minRole = ""
	return s
}

// selectSection returns s on a site's page, and otherwise the owner's section.
func selectSection(ctx context.Context, s section) section {
	if getLayoutData(ctx).Site.ID == 0 {
		return s.forAllSites()
	}
	return s
}
