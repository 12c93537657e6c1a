package webtest

import (
	"github.com/stretchr/testify/require"

	"postern/scheduler/egress"
	"postern/scheduler/schedulertest"
)

const loopback = "127.0.0.1/32"

// RunScheduler delivers the app's events, to loopback receivers, until the test ends. Call it before emitting.
func (a *App) RunScheduler() {
	a.t.Helper()
	a.RunSchedulerAllowing(loopback)
}

// RunSchedulerAllowing is RunScheduler with a narrower destination, such as one test server's address and port.
func (a *App) RunSchedulerAllowing(destination string) {
	a.t.Helper()
	client := a.newEgressClient(destination)
	schedulertest.Run(a.t, a.Store, client)
}

// RunSchedulerTrusting is RunScheduler for HTTPS receivers whose certificates are in caFile.
func (a *App) RunSchedulerTrusting(caFile string) {
	a.t.Helper()
	schedulertest.Run(a.t, a.Store, a.newTrustingEgressClient(loopback, caFile))
}

func (a *App) newEgressClient(destination string) *egress.Client {
	a.t.Helper()
	return a.newTrustingEgressClient(destination, "")
}

func (a *App) newTrustingEgressClient(destination, caFile string) *egress.Client {
	a.t.Helper()
	rule, err := egress.ParseRule(destination)
	require.NoError(a.t, err)
	client, err := egress.New(egress.Config{Allow: []egress.Rule{rule}, CAFile: caFile})
	require.NoError(a.t, err)
	a.t.Cleanup(client.Close)
	return client
}
