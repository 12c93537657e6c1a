package main

import (
	"context"
	"fmt"

	"postern/models/localdb"
)

type backupCommand struct {
	File     string        `arg:"" type:"path" help:"The file to write. It must not exist."`
	Database databaseFlags `embed:"" group:"Database"`
}

func (*backupCommand) Help() string {
	return `It writes one consistent snapshot in pg_dump's format, also while a server runs. The secret key is not in it.

Example:

	postern backup postern.dump`
}

func (c *backupCommand) Run(ctx context.Context) error {
	return c.Database.withDatabase(ctx, localdb.Options{}, func(db database) error {
		if err := localdb.Backup(ctx, db.url, c.File); err != nil {
			return err
		}
		key := "POSTERN_SECRET_KEY"
		if db.usesKeyFile() {
			key = db.private.SecretKeyPath()
		}
		fmt.Printf("Wrote %s.\nRestoring it needs the secret key, which is not in it: keep a copy of %s somewhere else.\n", c.File, key)
		return nil
	})
}
