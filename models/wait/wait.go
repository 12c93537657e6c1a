// Package wait is time.Sleep for code that can be cancelled.
package wait

import (
	"context"
	"time"
)

// Sleep returns nil after duration, or the cause of ctx if that ends first.
func Sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(duration):
		return nil
	}
}
