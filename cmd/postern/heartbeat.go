package main

import (
	"context"
	"os"
	"time"

	"postern/models"
	"postern/models/overview"
	"postern/models/wait"
)

// deregisterTimeout bounds the delay that an unavailable database adds to a shutdown.
const deregisterTimeout = time.Second

// runHeartbeat lists this process on the Overview page until ctx ends. It is no periodic job, because the role web has
// no scheduler.
func (p *process) runHeartbeat(ctx context.Context) {
	hostname, _ := os.Hostname() // on an error, the replica is listed without a name
	replica := overview.Replica{ID: models.NewID(), Hostname: hostname, Role: string(p.Role), Version: getVersion()}
	for ctx.Err() == nil {
		heartbeatCtx, cancel := context.WithTimeout(ctx, overview.HeartbeatInterval)
		if err := p.store.Overview.RecordHeartbeat(heartbeatCtx, replica); err != nil {
			p.log.Debug("could not record a heartbeat", "error", err)
		}
		cancel()
		_ = wait.Sleep(ctx, overview.HeartbeatInterval)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), deregisterTimeout)
	defer cancel()
	if err := p.store.Overview.DeleteReplica(ctx, replica.ID); err != nil {
		p.log.Debug("could not deregister the replica", "error", err)
	}
}
