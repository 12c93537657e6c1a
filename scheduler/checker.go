package scheduler

import (
	"context"

	"postern/models"
	"postern/models/receivers"
	"postern/scheduler/check"
	"postern/scheduler/egress"
	"postern/scheduler/oauth"
)

// Checker returns the function behind Check receiver. Its event may be empty, for the contract's default.
func Checker(client *egress.Client) func(ctx context.Context, target *receivers.Target, event string) models.CheckReport {
	return func(ctx context.Context, t *receivers.Target, event string) models.CheckReport {
		// Probes expect a 401, so it does not renew the token. Each run has a new one.
		return check.Run(ctx, receiverClient{client: client, tokens: oauth.NewCache(client), target: t}, check.Target{
			Site: t.Site, URL: t.Address, Contract: t.Protocol, Key: t.Keys(models.GetDatabaseTime())[0], ReceiverID: t.ID.String(),
			Headers: t.ExtraHeaders, Timeout: t.Timeout, Event: event, Mask: t.Mask,
		})
	}
}
