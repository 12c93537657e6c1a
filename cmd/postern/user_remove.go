package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"postern/models"
	"postern/models/auth"
	"postern/models/stores"
)

type userRemoveCommand struct {
	Email    string        `arg:"" help:"The address of an owner or an observer."`
	Keys     keyword       `placeholder:"keep|revoke" help:"What happens to the manage keys that an owner created."`
	Database databaseFlags `embed:"" group:"Database"`
}

func (*userRemoveCommand) Help() string {
	return `The account stays. An owner also loses every role on a site, and their open invitations end. The last owner cannot be removed.

Example:

	postern user remove former@example.com --keys revoke`
}

func (c *userRemoveCommand) Run(ctx context.Context) error {
	decision := auth.KeyDecision(c.Keys)
	if decision != "" && decision != auth.DecisionKeep && decision != auth.DecisionRevoke {
		return fmt.Errorf("--keys must be keep or revoke, not %q", c.Keys)
	}
	return c.Database.withStore(ctx, func(store *stores.Stores) error {
		user, err := store.Auth.GetUser(ctx, c.Email)
		if err != nil {
			return err
		}
		keys, err := store.Auth.ListOwnerManageKeys(ctx, user)
		if err != nil {
			return err
		}
		decisions, labels := auth.KeyDecisions{}, []string{}
		for _, key := range keys {
			decisions[key.ID], labels = decision, append(labels, key.Label())
		}
		err = store.Auth.RemoveInstallationUser(ctx, models.CommandLine, user.ID, decisions)
		if errors.Is(err, auth.ErrKeyDecisionRequired) {
			return fmt.Errorf("%s created manage keys (%s): give --keys keep or --keys revoke, or decide for each on the Owners page", user.Email, strings.Join(labels, ", "))
		} else if err != nil {
			return err
		}
		fmt.Printf("Removed the role %s from %s.\n", user.GetInstallationRole(), user.Email)
		return nil
	})
}
