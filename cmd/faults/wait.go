package main

import (
	"context"
	"time"

	"postern/cmd/internal/harness"
	"postern/models/wait"
)

// sleep returns early if ctx ends, and leaves the cancellation for the next step to report.
func sleep(ctx context.Context, duration time.Duration) { _ = wait.Sleep(ctx, duration) }

// waitUntil polls a condition that cannot fail.
func waitUntil(ctx context.Context, description string, condition func() bool) error {
	return harness.WaitUntil(ctx, description, harness.PollInterval, func() (bool, error) { return condition(), nil })
}
