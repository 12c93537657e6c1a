package harness

import (
	"context"
	"errors"
	"fmt"
	"time"

	"postern/models/wait"
)

// WaitTimeout limits every wait. It is far above any time limit that is measured.
const WaitTimeout = 2 * time.Minute

// PollInterval suits a condition that costs a query or a request.
const PollInterval = 50 * time.Millisecond

var errWaitTimeout = fmt.Errorf("timed out after %s", WaitTimeout)

// WaitUntil calls condition every interval until it returns true or an error, ctx ends or WaitTimeout passes.
func WaitUntil(ctx context.Context, description string, interval time.Duration, condition func() (bool, error)) error {
	ctx, cancel := context.WithTimeoutCause(ctx, WaitTimeout, errWaitTimeout)
	defer cancel()
	for {
		if done, err := condition(); done || err != nil {
			return err
		}
		if err := wait.Sleep(ctx, interval); err != nil {
			return fmt.Errorf("wait for %s: %w", description, err)
		}
	}
}

// RetryUntilSuccess calls operation until it returns nil. On a timeout, the error includes operation's last one.
func RetryUntilSuccess(ctx context.Context, description string, operation func() error) error {
	var lastErr error
	err := WaitUntil(ctx, description, PollInterval, func() (bool, error) {
		lastErr = operation()
		return lastErr == nil, nil
	})
	return errors.Join(err, lastErr)
}

// WaitForZero polls getCount until it returns 0. The timeout restarts whenever the count reaches a new minimum.
func WaitForZero(ctx context.Context, description string, getCount func() (int, error)) error {
	for minCount := -1; ; {
		err := RetryUntilSuccess(ctx, description, func() error {
			count, err := getCount()
			if err != nil {
				return err
			}
			if minCount >= 0 && count >= minCount {
				return fmt.Errorf("%d remain", count)
			}
			minCount = count
			return nil
		})
		if err != nil || minCount == 0 {
			return err
		}
		if err := wait.Sleep(ctx, 4*PollInterval); err != nil {
			return err
		}
	}
}
