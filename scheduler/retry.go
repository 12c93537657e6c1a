package scheduler

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"postern/models"
	"postern/models/wait"
)

const (
	// retryInterval is the delay before a failed database call is repeated.
	retryInterval    = 100 * time.Millisecond
	maxRetryInterval = 2 * time.Second
)

// retryWhileUnavailable repeats a write for as long as the database cannot be reached. A statement that
// times out is not an outage, and its error is returned.
func (s *Scheduler) retryWhileUnavailable(ctx context.Context, write func(context.Context) error) error {
	for {
		writeCtx, cancel := context.WithTimeout(ctx, s.DatabaseTimeout)
		err := recoverPanic(func() error { return write(writeCtx) })
		cancel()
		if !models.IsUnavailable(err) {
			return err
		}
		s.logError("reach the database", err)
		if wait.Sleep(ctx, retryInterval) != nil {
			return err
		}
	}
}

// retryInBackground calls try, with exponential backoff, until it returns true or ctx ends.
func (s *Scheduler) retryInBackground(ctx context.Context, try func() bool) {
	s.backgroundRetries.Go(func() {
		delay := retryInterval
		for wait.Sleep(ctx, delay) == nil && !try() {
			delay = min(2*delay, maxRetryInterval)
		}
	})
}

// splitOnError writes items, and bisects a batch that fails, so that one bad item costs no other. It calls
// handleFailure for each item that fails alone, or when ctx has ended or the database is unavailable.
func splitOnError[T any](ctx context.Context, items []T, write func([]T) error, handleFailure func(T, error)) {
	switch err := write(items); {
	case err == nil:
	case len(items) > 1 && ctx.Err() == nil && !models.IsUnavailable(err):
		splitOnError(ctx, items[:len(items)/2], write, handleFailure)
		splitOnError(ctx, items[len(items)/2:], write, handleFailure)
	default:
		for _, item := range items {
			handleFailure(item, err)
		}
	}
}

// recoverPanic converts a panic into an error, so that one receiver, request or job cannot end the process.
func recoverPanic(run func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic: %v\n%s", value, debug.Stack())
		}
	}()
	return run()
}
