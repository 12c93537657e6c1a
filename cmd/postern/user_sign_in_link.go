package main

import (
	"context"
	"fmt"

	"postern/models/stores"
)

type userSignInLinkCommand struct {
	Email     string        `arg:"" help:"The account's address."`
	PublicURL publicURL     `env:"POSTERN_PUBLIC_URL" default:"http://127.0.0.1:8080" help:"Where browsers reach Postern."`
	Database  databaseFlags `embed:"" group:"Database"`
}

func (*userSignInLinkCommand) Help() string {
	return `The link works once, for 10 minutes, even if passwords are turned off and the identity provider is down.

Example:

	postern user sign-in-link admin@example.com`
}

func (c *userSignInLinkCommand) Run(ctx context.Context) error {
	return c.Database.withStore(ctx, func(store *stores.Stores) error {
		link, err := store.Auth.CreateSignInLink(ctx, c.Email)
		if err != nil {
			return err
		}
		fmt.Println(c.PublicURL.url.String() + link.Path)
		return nil
	})
}
