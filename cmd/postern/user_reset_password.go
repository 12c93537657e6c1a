package main

import (
	"context"
	"fmt"

	"postern/models/stores"
)

type userResetPasswordCommand struct {
	Email    string        `arg:"" help:"The account's address."`
	Database databaseFlags `embed:"" group:"Database"`
}

func (*userResetPasswordCommand) Help() string {
	return `The new password comes from a prompt, or from the first line of standard input. The account is signed out everywhere, and its identity for single sign-on is unlinked.

Example:

	postern user reset-password admin@example.com`
}

func (c *userResetPasswordCommand) Run(ctx context.Context) error {
	return c.Database.withStore(ctx, func(store *stores.Stores) error {
		user, err := store.Auth.GetUser(ctx, c.Email)
		if err != nil {
			return err
		}
		password, err := readPassword(ctx)
		if err != nil {
			return err
		}
		if err := store.Auth.ResetPassword(ctx, user.Email, password); err != nil {
			return err
		}
		fmt.Printf("Changed the password of %s, and ended their sessions.\n", user.Email)
		return nil
	})
}
