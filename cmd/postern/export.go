package main

import (
	"bytes"
	"context"
	"os"

	"postern/cmd/postern/internal/apply"
	"postern/models/stores"
)

type exportCommand struct {
	Database databaseFlags `embed:"" group:"Database"`
}

func (*exportCommand) Help() string {
	return `It prints settings, event types, sites and receivers, without credentials. Applying the result changes nothing.

Example:

	postern export > postern.yaml`
}

func (c *exportCommand) Run(ctx context.Context) error {
	return c.Database.withStore(ctx, func(store *stores.Stores) error {
		var text bytes.Buffer // a failure must not leave a partial file, from which --prune would delete the rest
		if err := apply.Export(ctx, store, &text); err != nil {
			return err
		}
		_, err := text.WriteTo(os.Stdout)
		return err
	})
}
