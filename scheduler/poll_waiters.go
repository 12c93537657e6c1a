package scheduler

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"postern/models"
	"postern/models/queue"
)

const (
	// maxWaitersPerReceiver keeps one token from using all of its site's waiting polls.
	maxWaitersPerReceiver = 16
	// pollWatchInterval is the shortest time between two checks. After a slow one, the watcher pauses for
	// pollWatchCooldownFactor times its duration.
	pollWatchInterval       = 100 * time.Millisecond
	pollWatchCooldownFactor = 10
	maxPollWatchInterval    = 2 * time.Second
)

// pollWatcher wakes waiting polls. One statement checks all of their receivers, and none runs while no poll waits.
// It reads only the database, so it sees every replica's events, also in a process without a scheduler.
type pollWatcher struct {
	queue *queue.Store

	mu        sync.Mutex
	groups    map[queue.ReceiverVersion]*waiterGroup
	isRunning bool
}

// waiterGroup is the waiting polls of one version of a receiver.
type waiterGroup struct {
	count int
	// woken is closed when they should claim again.
	woken chan struct{}
}

// addWaiter returns false if the receiver has maxWaitersPerReceiver already. Otherwise, call removeWaiter later.
func (w *pollWatcher) addWaiter(receiver queue.ReceiverVersion) (*waiterGroup, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	group := w.groups[receiver]
	if group == nil {
		group = &waiterGroup{woken: make(chan struct{})}
		w.groups[receiver] = group
	}
	if group.count == maxWaitersPerReceiver {
		return nil, false
	}
	group.count++
	if !w.isRunning {
		w.isRunning = true
		go w.watchQueue()
	}
	return group, true
}

func (w *pollWatcher) removeWaiter(receiver queue.ReceiverVersion, group *waiterGroup) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if group.count--; group.count == 0 && w.groups[receiver] == group {
		delete(w.groups, receiver)
	}
}

// watchQueue returns once no poll waits.
func (w *pollWatcher) watchQueue() {
	for delay := pollWatchInterval; ; {
		time.Sleep(delay)
		receivers := w.listReceiversOrStop()
		if len(receivers) == 0 {
			return
		}
		startedAt := time.Now()
		ctx, cancel := context.WithTimeout(context.Background(), defaultDatabaseTimeout)
		ids, err := w.queue.ListPollableReceivers(ctx, receivers)
		cancel()
		delay = min(max(pollWatchInterval, pollWatchCooldownFactor*time.Since(startedAt)), maxPollWatchInterval)
		// After an error, each poll's own claim either works or reports the cause to its client.
		w.wakeWaiters(ids, err != nil)
	}
}

func (w *pollWatcher) listReceiversOrStop() []queue.ReceiverVersion {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.isRunning = len(w.groups) > 0
	return slices.Collect(maps.Keys(w.groups))
}

func (w *pollWatcher) wakeWaiters(ids []models.ID, shouldWakeAll bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for receiver, group := range w.groups {
		if shouldWakeAll || slices.Contains(ids, receiver.ID) {
			close(group.woken)
			delete(w.groups, receiver)
		}
	}
}
