package sitelimit

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAcquire_OneSiteLeavesCapacityForAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New(10, 6)
		first, err := s.Acquire(t.Context(), 1, 6, time.Second)
		require.NoError(t, err)
		_, err = s.Acquire(t.Context(), 1, 1, time.Second)
		require.ErrorIs(t, err, context.DeadlineExceeded, "the site's limit")
		_, err = s.Acquire(t.Context(), 2, 5, time.Second)
		require.ErrorIs(t, err, context.DeadlineExceeded, "the total limit")

		first.Shrink(4)
		second, err := s.Acquire(t.Context(), 2, 6, time.Second)
		require.NoError(t, err)
		for _, permit := range []*Permit{&first, &second, &second} {
			permit.Release()
		}
		assert.Empty(t, s.sites)
		assert.True(t, s.total.TryAcquire(10))
	})
}

func TestAcquire_ServesSitesInTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New(1, 1)
		served := make(chan int64, 5)
		for _, siteID := range []int64{1, 1, 1, 1, 2} {
			go func() {
				permit, err := s.Acquire(t.Context(), siteID, 1, time.Hour)
				assert.NoError(t, err)
				served <- siteID
				time.Sleep(time.Second)
				permit.Release()
			}()
			synctest.Wait()
		}
		time.Sleep(time.Minute)
		assert.Equal(t, []int64{1, 2, 1, 1, 1}, []int64{<-served, <-served, <-served, <-served, <-served})
	})
}
