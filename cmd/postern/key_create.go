package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"postern/models"
	"postern/models/auth"
	"postern/models/stores"
)

type keyCreateCommand struct {
	Site     string        `placeholder:"SLUG" help:"The site that the key is for. Default: main."`
	AllSites bool          `help:"Create a key that acts in any site, and creates and deletes sites."`
	Scope    auth.Scope    `placeholder:"emit|manage" help:"What the key may do; manage includes emit. Default: emit, or manage with --all-sites."`
	Name     string        `placeholder:"TEXT" help:"A note of what the key is for."`
	Database databaseFlags `embed:"" group:"Database"`
}

func (*keyCreateCommand) Help() string {
	return `Only its hash is stored, so the key is shown only once.

Example:

	KEY=$(postern key create --site main --scope manage)`
}

func (c *keyCreateCommand) Run(ctx context.Context) error {
	if c.AllSites && c.Site != "" {
		return errors.New("give --site or --all-sites, not both")
	}
	if c.AllSites {
		return c.Database.withStore(ctx, func(store *stores.Stores) error {
			return printKey(store.Auth.CreateAllSitesKey(ctx, models.CommandLine, c.Name, cmp.Or(c.Scope, auth.ScopeManage)))
		})
	}
	return c.Database.withSite(ctx, cmp.Or(c.Site, "main"), func(store *stores.Stores, site models.Site) error {
		return printKey(store.Auth.CreateKey(ctx, site, models.CommandLine, c.Name, cmp.Or(c.Scope, auth.ScopeEmit)))
	})
}

func printKey(key auth.APIKey, err error) error {
	if err == nil {
		_, err = fmt.Println(key.Token)
	}
	return err
}
