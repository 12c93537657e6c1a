package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"postern/models/localdb"
)

type restoreCommand struct {
	File      string        `arg:"" type:"path" help:"A file that backup wrote."`
	Overwrite bool          `help:"Replace the Postern data that the database holds."`
	Database  databaseFlags `embed:"" group:"Database"`
}

func (*restoreCommand) Help() string {
	return `Stop the server first. Give the secret key that was in use when the backup was made; a data directory then stores it.

Example:

	POSTERN_SECRET_KEY=$(cat secret-key) postern restore postern.dump --data-dir restored`
}

func (c *restoreCommand) Run(ctx context.Context) error {
	return c.Database.withDatabase(ctx, localdb.Options{Exclusive: true}, func(db database) error {
		if err := c.loadBackup(ctx, db); err != nil {
			return err
		}
		store, err := db.openStore(ctx, nil)
		if err != nil {
			return fmt.Errorf("the data is restored, but Postern cannot start on it yet: %w", err)
		}
		store.Close()
		fmt.Printf("Restored %s. The secret key matches.\n", c.File)
		if db.private == nil || db.usesKeyFile() {
			return nil
		}
		if err := db.private.ReplaceSecretKey(db.configuredKey, func() error { return nil }); err != nil {
			return err
		}
		fmt.Printf("The key is now stored in %s.\n", db.private.SecretKeyPath())
		return nil
	})
}

func (c *restoreCommand) loadBackup(ctx context.Context, db database) error {
	if !db.usesKeyFile() && !localdb.IsSecretKey(db.configuredKey) {
		return errors.New("set POSTERN_SECRET_KEY to the key that was in use when the backup was made: 32 bytes in base64")
	}
	// For the private database, the data directory's lock has already excluded a server.
	if db.private == nil {
		if err := localdb.CheckUnused(ctx, db.url); err != nil {
			return err
		}
	}
	warnings, err := localdb.Restore(ctx, db.url, c.File, c.Overwrite)
	if errors.Is(err, localdb.ErrHasData) {
		return fmt.Errorf("%w: restore somewhere else, or replace that data with --overwrite", err)
	}
	for _, warning := range warnings {
		fmt.Fprintln(os.Stderr, warning)
	}
	return err
}
