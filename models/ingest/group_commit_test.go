package ingest

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// enqueueRequests enqueues that many requests, and returns how many writers they start.
func enqueueRequests(t *testing.T, g *groupCommitter, requests int) (writers int) {
	for range requests {
		needsWriter, err := g.enqueue(&request{})
		require.NoError(t, err)
		if needsWriter {
			writers++
		}
	}
	return writers
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

func TestGroupCommitter_LingersOnlyUnderLoad(t *testing.T) {
	t.Parallel()
	var g groupCommitter
	require.Equal(t, 1, enqueueRequests(t, &g, minLingerBatchSize))
	require.Len(t, g.takeBatch(), minLingerBatchSize)
	assert.Nil(t, g.startLinger(minLingerBatchSize-1), "at a low rate nobody is kept waiting")

	lingerDone := g.startLinger(minLingerBatchSize)
	enqueueRequests(t, &g, minLingerBatchSize-1)
	assert.False(t, isClosed(lingerDone))
	enqueueRequests(t, &g, 2)
	assert.True(t, isClosed(lingerDone))
	assert.Nil(t, g.startLinger(minLingerBatchSize), "a full group is already there")
}

func TestGroupCommitter_StartsSecondWriterThenRejects(t *testing.T) {
	t.Parallel()
	var g groupCommitter
	assert.Equal(t, 1, enqueueRequests(t, &g, secondWriterThreshold-1))
	assert.Equal(t, 1, enqueueRequests(t, &g, maxWaiting-secondWriterThreshold+1))
	_, err := g.enqueue(&request{})
	assert.ErrorIs(t, err, errOverloaded)
}

func TestTakeBatch_IncludesAnotherSiteAheadOfALongQueue(t *testing.T) {
	t.Parallel()
	g := groupCommitter{writers: 1}
	for range 100 {
		g.waiting = append(g.waiting, &request{siteID: 1, cost: maxGroupCost / 10})
	}
	other := &request{siteID: 2}
	g.waiting = append(g.waiting, other)
	group := g.takeBatch()
	require.Len(t, group, 11)
	assert.Same(t, other, group[10])
	assert.Len(t, g.waiting, 90)
}
