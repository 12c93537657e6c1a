package auth

import (
	"crypto/sha256"
	"sync"
	"time"
)

const (
	// keyCacheLifetime is how long after it was read from the database a result may be used.
	keyCacheLifetime = time.Second
	// keyRevalidationInterval leaves a revalidation of keyCacheSize entries time to end within keyCacheLifetime.
	keyRevalidationInterval = 750 * time.Millisecond
	keyCacheSize            = 20_000
	// keyUseResolution is how often a key's last use is stored, and how long an unused entry is kept.
	keyUseResolution = time.Minute
)

type keyCacheKey struct {
	tokenHash    [sha256.Size]byte
	slug         string
	installation bool
}

type keyCacheEntry struct {
	// getResult shares one lookup among all requests.
	getResult func() (KeyAccess, error)
	isLoaded  bool
	// validAt is when the lookup, or the last revalidation that confirmed it, began.
	validAt               time.Time
	usedAt, useRecordedAt time.Time
}

// keyCheck is a cached result to revalidate.
type keyCheck struct {
	keyID, siteID, filterCost, rateLimit int64
	scope                                Scope
	shouldRecordUse                      bool
}

// keyCache holds the results of recent lookups. While it is in use, one statement revalidates all of them in the
// background, at a hundredth of the cost of a lookup for each. If that fails or is late, the entries expire.
type keyCache struct {
	checkKeys func([]keyCheck) (areValid []bool, err error)

	mu             sync.Mutex
	entries        map[keyCacheKey]*keyCacheEntry
	revalidatedAt  time.Time
	isRevalidating bool
}

func (c *keyCache) get(use keyCacheKey, lookUp func() (KeyAccess, error)) (KeyAccess, error) {
	c.mu.Lock()
	now := time.Now()
	if len(c.entries) == 0 {
		c.entries, c.revalidatedAt = map[keyCacheKey]*keyCacheEntry{}, now
	}
	entry := c.entries[use]
	isMiss := entry == nil || now.Sub(entry.validAt) > keyCacheLifetime
	if isMiss {
		entry = &keyCacheEntry{getResult: sync.OnceValues(lookUp), validAt: now, useRecordedAt: now}
		c.addLocked(use, entry)
	}
	entry.usedAt = now
	// For a single entry, a lookup costs no more.
	if !c.isRevalidating && len(c.entries) > 1 && now.Sub(c.revalidatedAt) >= keyRevalidationInterval {
		c.isRevalidating = true
		go func() { _ = c.revalidate() }() // the lookups that follow an error report it
	}
	c.mu.Unlock()

	access, err := entry.getResult()
	if isMiss {
		c.mu.Lock()
		defer c.mu.Unlock()
		if entry.isLoaded = err == nil; !entry.isLoaded && c.entries[use] == entry {
			delete(c.entries, use) // an error is not cached: the site may be created a moment later
		}
	}
	return access, err
}

// addLocked evicts a random entry if the cache is full.
func (c *keyCache) addLocked(use keyCacheKey, entry *keyCacheEntry) {
	delete(c.entries, use)
	for evicted := range c.entries {
		if len(c.entries) < keyCacheSize {
			break
		}
		delete(c.entries, evicted)
	}
	c.entries[use] = entry
}

// revalidate extends the entries that are still correct, and expires the others.
func (c *keyCache) revalidate() (err error) {
	startedAt, entries, checks := c.startRevalidation()
	var areValid []bool
	if len(checks) > 0 {
		areValid, err = c.checkKeys(checks)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.isRevalidating = false
	if err != nil {
		return err
	}
	for i, entry := range entries {
		if entry.validAt, entry.isLoaded = startedAt, areValid[i]; !areValid[i] {
			entry.validAt = time.Time{}
		}
		if checks[i].shouldRecordUse {
			entry.useRecordedAt = startedAt
		}
	}
	return nil
}

// startRevalidation evicts the unused entries, and returns the loaded ones with a check for each.
func (c *keyCache) startRevalidation() (now time.Time, entries []*keyCacheEntry, checks []keyCheck) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now = time.Now()
	c.revalidatedAt, checks = now, make([]keyCheck, 0, len(c.entries))
	for use, entry := range c.entries {
		if now.Sub(entry.usedAt) > keyUseResolution {
			delete(c.entries, use)
		} else if entry.isLoaded {
			access, _ := entry.getResult()
			entries = append(entries, entry)
			checks = append(checks, keyCheck{
				keyID: access.KeyID, scope: access.Scope, siteID: access.Site.ID, filterCost: int64(access.Site.FilterCost), rateLimit: int64(access.Site.MaxEventsPerSecond),
				shouldRecordUse: now.Sub(entry.useRecordedAt) >= keyUseResolution && entry.usedAt.After(entry.useRecordedAt),
			})
		}
	}
	return now, entries, checks
}

// invalidate drops every entry, so a lookup that began before a key was revoked is never found afterwards.
func (c *keyCache) invalidate() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries = nil
}
