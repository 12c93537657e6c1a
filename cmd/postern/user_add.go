package main

import (
	"context"
	"fmt"

	"postern/models"
	"postern/models/stores"
)

type userAddCommand struct {
	Email    string        `arg:"" help:"The address that they sign in with."`
	Site     string        `default:"main" help:"The site that they get a role on."`
	Role     string        `required:"" placeholder:"ROLE" help:"On --site: viewer (reads), operator (also resends and tests) or admin (also edits). On all sites: observer (reads) or owner."`
	Database databaseFlags `embed:"" group:"Database"`
}

func (*userAddCommand) Help() string {
	return `A new account's password comes from a prompt, or from the first line of standard input. An existing account keeps its own. While there is no owner, a new user of a site becomes one: an admin of every site.

Example:

	postern user add admin@example.com --site main --role admin`
}

func (c *userAddCommand) Run(ctx context.Context) error {
	if role, err := models.ParseInstallationRole(c.Role); err == nil {
		return c.addInstallationUser(ctx, role)
	}
	role, err := models.ParseRole(c.Role)
	if err != nil {
		return fmt.Errorf("--role must be viewer, operator or admin, or for all sites observer or owner, not %q", c.Role)
	}
	return c.Database.withSite(ctx, c.Site, func(store *stores.Stores, site models.Site) error {
		password, isExisting, err := c.readPasswordIfNew(ctx, store)
		if err != nil {
			return err
		}
		user, err := store.Auth.AddUser(ctx, site, models.CommandLine, c.Email, password, role)
		if err != nil {
			return err
		}
		fmt.Printf("Added %s to the site %s as %s.\n", user.Email, site.Slug, role)
		if isExisting {
			fmt.Println("The account existed, and keeps its password.")
		}
		if user.Owner {
			fmt.Println("This user is an owner, and so an admin of every site.")
		}
		return nil
	})
}

func (c *userAddCommand) addInstallationUser(ctx context.Context, role models.Role) error {
	if c.Site != "main" {
		return fmt.Errorf("the role %s applies to all sites: omit --site", role)
	}
	return c.Database.withStore(ctx, func(store *stores.Stores) error {
		password, _, err := c.readPasswordIfNew(ctx, store)
		if err != nil {
			return err
		}
		user, err := store.Auth.AddInstallationUser(ctx, models.CommandLine, c.Email, password, role)
		if err != nil {
			return err
		}
		fmt.Printf("Added %s as %s of all sites.\n", user.Email, role)
		return nil
	})
}

func (c *userAddCommand) readPasswordIfNew(ctx context.Context, store *stores.Stores) (password string, isExisting bool, err error) {
	if _, err = store.Auth.GetUser(ctx, c.Email); !models.IsKind(err, models.NotFound) {
		return "", err == nil, err
	}
	password, err = readPassword(ctx)
	return password, false, err
}
