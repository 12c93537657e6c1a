package main

import (
	"context"
	"fmt"

	modelsdb "postern/models/database"
	"postern/models/localdb"
)

type migrateCommand struct {
	DryRun   bool          `help:"List the pending migrations, and change nothing."`
	Database databaseFlags `embed:"" group:"Database"`
}

func (*migrateCommand) Help() string {
	return `Every other command also migrates first. Use this one to do it as a separate step of a deployment.

Example:

	postern migrate --dry-run`
}

func (c *migrateCommand) Run(ctx context.Context) error {
	return c.Database.withDatabase(ctx, localdb.Options{}, func(db database) error {
		pending, err := modelsdb.ListPendingMigrations(ctx, db.url)
		if err != nil {
			return err
		}
		state := "pending"
		if !c.DryRun {
			store, err := db.openStore(ctx, nil)
			if err != nil {
				return err
			}
			store.Close()
			state = "applied"
		}
		for _, migration := range pending {
			if migration.IsIncompatible && c.DryRun {
				fmt.Println(state, migration.FileName, "(stop all replicas of the previous release first)")
			} else {
				fmt.Println(state, migration.FileName)
			}
		}
		if len(pending) == 0 {
			fmt.Println("No migration is pending.")
		}
		return nil
	})
}
