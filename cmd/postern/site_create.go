package main

import (
	"context"
	"fmt"

	"postern/models"
	"postern/models/stores"
)

type siteCreateCommand struct {
	Slug     string        `arg:"" help:"The site's name in URLs and events: letters, digits, - and _."`
	Database databaseFlags `embed:"" group:"Database"`
}

func (*siteCreateCommand) Help() string {
	return `A site is a tenant, with its own receivers, history, keys and members. The site main exists from the start.

Example:

	postern site create shop`
}

func (c *siteCreateCommand) Run(ctx context.Context) error {
	return c.Database.withStore(ctx, func(store *stores.Stores) error {
		site, err := store.Sites.CreateSite(ctx, models.CommandLine, c.Slug)
		if err == nil {
			fmt.Printf("Created the site %s.\n", site.Slug)
		}
		return err
	})
}
