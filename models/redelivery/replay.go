package redelivery

import (
	"context"
	"fmt"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"postern/models"
	"postern/models/audit"
	"postern/models/database"
	"postern/models/history"
	"postern/models/queue"
	"postern/models/receivers"
)

// Replay is the result of replaying dead letters.
type Replay struct {
	// Replayed counts those that are resent, now or by the recoveries.
	Replayed int64 `json:"replayed"`
	// Refused counts those whose receiver is deleted, disabled or at another URL, filter errors and erased events.
	Refused int64 `json:"refused"`
	// Cancelled counts the cancelled deliveries that were left out.
	Cancelled int64 `json:"cancelled"`
	// Replaced counts those left out because a backfill has replaced them.
	Replaced int64 `json:"replaced"`
	// Reason is why the last of those was refused.
	Reason     string     `json:"reason,omitempty"`
	Recoveries []Recovery `json:"recoveries"`
	// Refusals divides Refused by receiver and recorded URL.
	Refusals []ReplayRefusal `json:"-"`
}

// ReplayRefusal says why the dead letters for one URL were not replayed.
type ReplayRefusal struct {
	URL    models.ReceiverURL
	Reason string
	Count  int64
}

// ReplayDeadLetters resends a selection at once. Without one, it starts a recovery for each receiver, of
// all matches that are not yet replayed. Those recoveries send cancelled deliveries only if includeCancelled
// is set or the filter's cause is cancelled.
func (s *Store) ReplayDeadLetters(ctx context.Context, site models.Site, by models.Actor, filter history.DeadLetterFilter, includeCancelled bool) (Replay, error) {
	includeCancelled = includeCancelled || models.NormalizeEnum(string(filter.Cause)) == string(models.CauseCancelled)
	replay := Replay{Recoveries: []Recovery{}}
	if filter.IDs == nil {
		if filter.Replayed != nil && *filter.Replayed {
			return replay, models.InvalidField("replayed", "replay_needs_selection", "Dead letters that are already replayed are replayed again by selecting them.")
		}
		filter.Replayed = new(false)
	}
	err := s.db.Transaction(ctx, func(tx *gorm.DB) error {
		groups, err := countReplayGroups(tx, site, filter)
		if err != nil {
			return err
		}
		for _, group := range groups {
			if !includeCancelled {
				replay.Cancelled, group.Count = replay.Cancelled+group.CancelledCount, group.Count-group.CancelledCount
			}
			if replay.Replaced += group.ReplacedCount; group.Count == 0 {
				continue
			}
			receiver, err := receivers.FindReceiver(tx.Unscoped(), site, group.ReceiverID)
			if err != nil {
				return err
			}
			if err = receiver.CheckDeliverable(group.URL); group.Erased {
				err = models.ErrEventErased
			} else if group.IsFilterError {
				err = errFilterErrorSkipped
			}
			if err != nil {
				refusal := err.Error()
				if err := database.LoadURL(tx, &group.URL); err != nil {
					return err
				}
				replay.Refused, replay.Reason = replay.Refused+group.Count, refusal
				replay.Refusals = append(replay.Refusals, ReplayRefusal{group.URL, refusal, group.Count})
				continue
			}
			if err := replay.addGroup(tx, by, receiver, filter, group.Count, includeCancelled); err != nil {
				return err
			}
		}
		if replay.Replayed == 0 {
			return nil
		}
		return audit.Record(tx, site, by, "dead_letters.replayed", "", fmt.Sprint(replay.Replayed, " in all"))
	})
	return replay, err
}

// replayGroup counts the matching dead letters of one receiver and URL. Count includes CancelledCount, but not ReplacedCount.
type replayGroup struct {
	ReceiverID                           models.ID
	URL                                  models.ReceiverURL `gorm:"column:url_id"`
	Erased, IsFilterError                bool
	Count, CancelledCount, ReplacedCount int64
}

func countReplayGroups(tx *gorm.DB, site models.Site, filter history.DeadLetterFilter) (groups []replayGroup, err error) {
	matches, err := filter.BuildQuery(tx, site.ID)
	if err != nil {
		return nil, err
	}
	categorySQL := failedCategorySQL
	if filter.IDs != nil {
		categorySQL = `'default'` // each was selected explicitly
	}
	err = tx.Raw(`
		SELECT receiver_id, url_id, erased, is_filter_error, count(category), count(*) FILTER (WHERE category = 'cancelled') AS cancelled_count,
		       count(*) - count(category) AS replaced_count
		FROM (SELECT receiver_id, url_id, erased, is_filter_error, CASE WHEN is_filter_error THEN 'default' ELSE `+categorySQL+` END AS category
		      FROM (?) c OFFSET 0) classified
		GROUP BY receiver_id, url_id, erased, is_filter_error`,
		matches.Joins(joinDeliverySQL).Select("d.id, d.site_id, d.receiver_id, d.url_id, d.erased, l.cause, ? AS is_filter_error", isSkipped(filter))).Scan(&groups).Error
	return groups, err
}

var errFilterErrorSkipped = models.NewError(models.Conflict, "filter_error_skipped", "The receiver's filter could not evaluate these events. They can only be resent one at a time.")

// isSkipped is the condition for dead letters that only a selection of one replays: the filter may have been meant to exclude them.
func isSkipped(filter history.DeadLetterFilter) clause.Expr {
	return gorm.Expr("(? AND l.cause = ?)", len(filter.IDs) != 1, models.CauseFilterError)
}

const joinDeliverySQL = "JOIN postern.finished_deliveries d ON d.site_id = l.site_id AND d.id = l.delivery_id"

func (r *Replay) addGroup(tx *gorm.DB, by models.Actor, receiver models.Receiver, filter history.DeadLetterFilter, count int64, includeCancelled bool) error {
	recovery, err := newRecovery(tx, by, receiver, RecoverReplay, filter.Since, filter.Until)
	if err != nil {
		return err
	}
	recovery.Event, recovery.Cause, recovery.Total, recovery.IncludeCancelled = filter.Event, filter.Cause, count, includeCancelled
	if filter.IDs == nil {
		err := tx.Create(&recovery).Error
		r.Replayed, r.Recoveries = r.Replayed+count, append(r.Recoveries, recovery)
		return err
	}
	filter.ReceiverID = receiver.ID
	matches, err := filter.BuildQuery(tx, receiver.SiteID)
	if err != nil {
		return err
	}
	var ids []models.DeliveryID
	if err := matches.Joins(joinDeliverySQL).Where("d.url_id = ? AND NOT ?", receiver.URL, isSkipped(filter)).Pluck("d.id", &ids).Error; err != nil {
		return err
	}
	// Fewer than were counted, if some have been pruned since.
	queued, err := requeue(tx, receiver.SiteID, ids, resendDelay)
	if err != nil {
		return err
	}
	r.Replayed += queued
	return queue.ClearRetryAfter(tx, receiver)
}
