package history

import (
	"context"
	"time"

	"gorm.io/gorm"

	"postern/models"
)

// Before excludes the dead letters that failed at or after cutoff, which the user who confirms an action has not seen.
func (f DeadLetterFilter) Before(cutoff time.Time) DeadLetterFilter {
	if f.Until.IsZero() || cutoff.Before(f.Until) {
		f.Until = cutoff
		if cutoff.Before(f.Since) {
			f.Until = f.Since
		}
	}
	return f
}

// ClearConfirmed is ClearDeadLetters, but clears nothing if more match than were confirmed. A time
// alone cannot ensure that: a dead letter gets its failed_at before its transaction commits.
func (s *Store) ClearConfirmed(ctx context.Context, site models.Site, by models.Actor, filter DeadLetterFilter, confirmed int64) (int64, error) {
	return s.changeDeadLetters(ctx, site, by, filter, "dead_letters.cleared", func(matches *gorm.DB) *gorm.DB {
		deleted := matches.Delete(&DeadLetter{})
		if deleted.RowsAffected > confirmed {
			deleted.Error = models.NewError(models.Conflict, "confirmed_count_exceeded", "More dead letters match than you confirmed, so none was cleared. Here is the new count.")
		}
		return deleted
	})
}
