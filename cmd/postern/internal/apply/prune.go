package apply

import (
	"context"
	"slices"

	"postern/models"
)

func (a *applier) pruneEventTypes(ctx context.Context) error {
	entries, err := a.store.Catalog.ListAllEntries(ctx)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if !entry.CreatedByApply || slices.ContainsFunc(a.file.EventTypes, func(spec eventTypeSpec) bool { return spec.Name == entry.Name }) {
			continue
		}
		if err := a.store.Catalog.DeleteEntry(ctx, actor, entry.Name); err != nil {
			return err
		}
		a.changes = append(a.changes, Change{Action: Delete, Resource: "event type " + entry.Name})
	}
	return nil
}

func (a *applier) pruneReceivers(ctx context.Context) error {
	applied, err := a.store.Receivers.ListCreatedByApply(ctx)
	if err != nil {
		return err
	}
	specsBySlug := map[string][]receiverSpec{}
	for _, site := range a.file.Sites {
		specsBySlug[site.Slug] = site.Receivers
	}
	for _, row := range applied {
		site, receiver := models.Site{ID: row.SiteID, Slug: row.Slug}, models.Receiver{ID: row.ID, ExternalID: row.ExternalID}
		if slices.ContainsFunc(specsBySlug[site.Slug], func(spec receiverSpec) bool { return spec.matchesReceiver(receiver) }) {
			continue
		}
		if err := a.store.Receivers.DeleteReceiver(ctx, site, actor, receiver.ID); err != nil {
			return err
		}
		a.changes = append(a.changes, Change{Action: Delete, Resource: formatReceiverName(site, receiver)})
	}
	return nil
}
