package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/dbtest"
)

func TestMain(m *testing.M) { dbtest.Main(m) }

// newTestDirectory logs the end of each log file if the test fails.
func newTestDirectory(t *testing.T) string {
	directory, err := newWorkDirectory()
	require.NoError(t, err)
	t.Cleanup(func() {
		if logs, _ := filepath.Glob(filepath.Join(directory, "*.log")); t.Failed() {
			for _, log := range logs {
				text, _ := os.ReadFile(log)
				t.Logf("%s:\n%s", filepath.Base(log), text[max(0, len(text)-4000):])
			}
		}
		assert.NoError(t, os.RemoveAll(directory))
	})
	return directory
}

func TestRunSuite_NoEventIsLostUnderAnyFaultType(t *testing.T) {
	t.Parallel()
	result, err := runSuite(t.Context(), newTestDirectory(t), options{Events: 5000, Faults: len(faultTypes), FailedSends: 3000, Seed: 1})
	require.NoError(t, err)
	var summary strings.Builder
	result.writeSummary(&summary)
	t.Log(summary.String())

	assert.Empty(t, result.findings.listViolations())
	assert.Len(t, result.injectedCounts, len(faultTypes))
	assert.Len(t, result.maintenanceCounts, len(maintenanceCommands))
	assert.GreaterOrEqual(t, result.totals.events[accepted], 5000)
	for emitResult, events := range result.totals.events {
		assert.Positive(t, events, "events with emitResult %d", emitResult)
	}
}

func TestReplicas_SendEachDeliveryOnceBehindPgBouncer(t *testing.T) {
	t.Parallel()
	ctx, directory := t.Context(), newTestDirectory(t)
	url := dbtest.PgBouncer(t, dbtest.URL(t))
	binary, err := buildPostern(ctx, directory)
	require.NoError(t, err)
	env, err := newEnvironment(ctx, directory, binary, url, time.Minute)
	require.NoError(t, err)
	defer env.close()

	stop := env.startLoad(ctx, 1, 2000)
	err = env.waitForAccepted(ctx, 3000)
	stop()
	require.NoError(t, err)
	totals, err := env.drainAndReconcile(ctx)
	require.NoError(t, err)

	assert.Empty(t, env.findings.listViolations())
	assert.Greater(t, totals.arrived, 3000)
	assert.Zero(t, totals.failed)
	assert.Zero(t, totals.repeated)
}

func TestShuffleFaults_SeedDeterminesOrder(t *testing.T) {
	t.Parallel()
	names := func(seed uint64) (names []string) {
		senderFaults, receiverFaults := shuffleFaults(seed, 200)
		for _, k := range append(senderFaults, receiverFaults...) {
			names = append(names, k.name)
		}
		return names
	}
	first, again := names(1), names(1)
	assert.Len(t, first, 200)
	assert.Equal(t, first, again)
	assert.NotEqual(t, first, names(2))
}
