// Package sitelimit shares a bounded resource between sites, so that one site cannot exhaust it.
package sitelimit

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// Semaphore is a weighted semaphore with a limit for each site. A caller waits for its site's limit first, so
// each site has at most that much queued for the total, and waiting sites are served in turn.
type Semaphore struct {
	total     *semaphore.Weighted
	siteLimit int64

	mu    sync.Mutex
	sites map[int64]*siteSemaphore
}

type siteSemaphore struct {
	*semaphore.Weighted
	// userCount counts holders and waiters. At zero, the entry is deleted.
	userCount int
}

// New returns a Semaphore of totalLimit, of which one site may hold siteLimit.
func New(totalLimit, siteLimit int64) *Semaphore {
	return &Semaphore{total: semaphore.NewWeighted(totalLimit), siteLimit: siteLimit, sites: map[int64]*siteSemaphore{}}
}

// Permit is an acquired weight. The zero value holds nothing.
type Permit struct {
	semaphore *Semaphore
	site      *siteSemaphore
	siteID    int64
	weight    int64
}

// Acquire waits for weight until timeout or the end of ctx, and then returns the context's error.
func (s *Semaphore) Acquire(ctx context.Context, siteID, weight int64, timeout time.Duration) (Permit, error) {
	if err := ctx.Err(); err != nil {
		return Permit{}, err
	}
	site := s.addUser(siteID)
	hasSiteWeight := site.TryAcquire(weight)
	if hasSiteWeight && s.total.TryAcquire(weight) { // the usual case starts no timer
		return Permit{s, site, siteID, weight}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if hasSiteWeight || site.Acquire(ctx, weight) == nil {
		if s.total.Acquire(ctx, weight) == nil {
			return Permit{s, site, siteID, weight}, nil
		}
		site.Release(weight)
	}
	s.removeUser(siteID)
	return Permit{}, ctx.Err()
}

// Shrink releases all of the permit but weight.
func (p *Permit) Shrink(weight int64) {
	if weight < p.weight {
		p.semaphore.total.Release(p.weight - weight)
		p.site.Release(p.weight - weight)
		p.weight = weight
	}
}

// Release releases the permit. Further calls do nothing.
func (p *Permit) Release() {
	if p.semaphore != nil {
		p.Shrink(0)
		p.semaphore.removeUser(p.siteID)
		*p = Permit{}
	}
}

func (s *Semaphore) addUser(siteID int64) *siteSemaphore {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sites[siteID] == nil {
		s.sites[siteID] = &siteSemaphore{Weighted: semaphore.NewWeighted(s.siteLimit)}
	}
	s.sites[siteID].userCount++
	return s.sites[siteID]
}

func (s *Semaphore) removeUser(siteID int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sites[siteID].userCount--; s.sites[siteID].userCount == 0 {
		delete(s.sites, siteID)
	}
}
