package auth

import (
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestKeyCache_LooksUpOncePerSecond(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var cache keyCache
		var lookups atomic.Int64
		for second := range int64(3) {
			var requests sync.WaitGroup
			for range 100 {
				requests.Go(func() {
					_, err := cache.get(keyCacheKey{}, func() (KeyAccess, error) { lookups.Add(1); return KeyAccess{}, nil })
					assert.NoError(t, err)
				})
			}
			requests.Wait()
			assert.Equal(t, second+1, lookups.Load())
			time.Sleep(keyCacheLifetime + 1) // on synctest's clock
		}
	})
}

func TestKeyCache_DropsLookupStartedBeforeRevocation(t *testing.T) {
	t.Parallel()
	var cache keyCache
	_, err := cache.get(keyCacheKey{}, func() (KeyAccess, error) { cache.invalidate(); return KeyAccess{}, nil })
	assert.NoError(t, err)
	_, err = cache.get(keyCacheKey{}, func() (KeyAccess, error) { return KeyAccess{}, errUnknownKey })
	assert.Equal(t, errUnknownKey, err)
}

func TestKeyCache_IsBounded(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var cache keyCache
		for i := range keyCacheSize + 1 {
			_, _ = cache.get(keyCacheKey{slug: strconv.Itoa(i)}, func() (KeyAccess, error) { return KeyAccess{}, nil })
		}
		assert.LessOrEqual(t, len(cache.entries), keyCacheSize)
	})
}

// revalidationFixture is a cache of the keys 0 and 1, in a synctest bubble.
type revalidationFixture struct {
	keyCache
	lookupCounts [2]int
}

// useKeys uses both keys every 100 ms for duration.
func (f *revalidationFixture) useKeys(duration time.Duration) {
	for end := time.Now().Add(duration); time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
		for id := range f.lookupCounts {
			_, _ = f.get(keyCacheKey{slug: strconv.Itoa(id)}, func() (KeyAccess, error) {
				f.lookupCounts[id]++
				return KeyAccess{KeyID: int64(id)}, nil
			})
		}
		synctest.Wait()
	}
}

func TestKeyCache_RevalidationReplacesLookups(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var f revalidationFixture
		var revokedID, recordedUseCount int64 = -1, 0
		f.checkKeys = func(checks []keyCheck) (areValid []bool, err error) {
			for _, check := range checks {
				areValid = append(areValid, check.keyID != revokedID)
				if check.shouldRecordUse {
					recordedUseCount++
				}
			}
			return areValid, nil
		}
		f.useKeys(150 * time.Second)
		assert.Equal(t, [2]int{1, 1}, f.lookupCounts)
		assert.EqualValues(t, 2*2, recordedUseCount, "once a minute for each key")

		revokedID = 1
		f.useKeys(keyCacheLifetime)
		assert.Equal(t, [2]int{1, 2}, f.lookupCounts)

		time.Sleep(keyUseResolution + 1)
		assert.NoError(t, f.revalidate())
		assert.Empty(t, f.entries)
	})
}

func TestKeyCache_ExpiresWithoutRevalidation(t *testing.T) {
	t.Parallel()
	for name, delay := range map[string]time.Duration{"fails": 0, "hangs": time.Hour} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var f revalidationFixture
				f.checkKeys = func([]keyCheck) ([]bool, error) {
					time.Sleep(delay)
					return nil, assert.AnError
				}
				f.useKeys(keyCacheLifetime + 200*time.Millisecond)
				assert.Equal(t, [2]int{2, 2}, f.lookupCounts)
				time.Sleep(delay)
			})
		})
	}
}
