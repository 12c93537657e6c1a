package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"postern/models/localdb"
)

type secretKeyChangeCommand struct {
	NewSecretKey string        `env:"POSTERN_NEW_SECRET_KEY" placeholder:"KEY" help:"32 bytes in base64. Made for you where the data directory keeps the key."`
	Database     databaseFlags `embed:"" group:"Database"`
}

func (*secretKeyChangeCommand) Help() string {
	return `Receivers' secrets stay the same. Stop a server on the private database first; on another, restart every replica with the new key afterwards.

Example:

	POSTERN_NEW_SECRET_KEY=$(cat new-key) postern secret-key change`
}

func (c *secretKeyChangeCommand) Run(ctx context.Context) error {
	return c.Database.withDatabase(ctx, localdb.Options{Exclusive: true}, func(db database) error {
		if !db.usesKeyFile() && c.NewSecretKey == "" {
			return errors.New("set POSTERN_NEW_SECRET_KEY: make one with `openssl rand -base64 32`, and store it safely first")
		}
		key := cmp.Or(strings.TrimSpace(c.NewSecretKey), localdb.NewSecretKey())
		if !localdb.IsSecretKey(key) {
			return errors.New("the new key must be 32 bytes in base64: make one with `openssl rand -base64 32`")
		}
		store, err := db.openStore(ctx, nil)
		if err != nil {
			return err
		}
		defer store.Close()

		var receivers int
		change := func() (err error) {
			receivers, err = store.Receivers.ChangeSecretKey(ctx, key)
			return err
		}
		next := "Start every replica again with the new key as POSTERN_SECRET_KEY. Earlier backups still need the old key."
		if db.usesKeyFile() {
			next = fmt.Sprintf("The new key is in %s. Earlier backups need the old one, which is kept beside it.", db.private.SecretKeyPath())
			err = db.private.ReplaceSecretKey(key, change)
		} else {
			err = change()
		}
		if err == nil {
			fmt.Printf("Changed the secret key. Receivers encrypted anew: %d.\n%s\n", receivers, next)
		}
		return err
	})
}
