package web

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"time"

	"postern/models"
	"postern/models/redelivery"
	"postern/views"
)

// replayDisplayDuration is how long after its start a finished replay is listed on the Dead letters page.
const replayDisplayDuration = 15 * time.Minute

// showRecovery renders the form, or the preview if the query has "count". A preview is read-only, so it uses
// GET.
func (s *server) showRecovery(r *request) error {
	if r.QueryParam("count") == "" {
		return s.renderRecovery(r, nil, nil)
	}
	input, err := r.parseRecoveryInput()
	if err != nil {
		return s.renderRecovery(r, nil, err)
	}
	preview, err := s.Store.Redelivery.PreviewRecovery(r.ctx, r.site, r.actor(), input)
	if err != nil {
		return s.renderRecovery(r, nil, err)
	}
	return s.renderRecovery(r, &preview, nil)
}

func (s *server) startRecovery(r *request) error {
	input, err := r.parseRecoveryInput()
	if err != nil {
		return s.renderRecovery(r, nil, err)
	}
	urlID, _ := strconv.ParseInt(r.FormValue("url_id"), 10, 32) // 0 if it is missing
	input.URLID = int32(urlID)
	if input.Until, err = models.ParseTime("before", r.FormValue("before")); err != nil || input.URLID == 0 {
		return s.renderRecovery(r, nil, models.NewError(models.Invalid, "count_required", "Count first, and then confirm."))
	}
	recovery, err := r.runOnce(func(ctx context.Context) (redelivery.Recovery, error) {
		return s.Store.Redelivery.StartRecovery(ctx, r.site, r.actor(), input)
	})
	if err != nil {
		return s.renderRecovery(r, nil, err)
	}
	return r.redirectWithFlash(r.sitePath(views.RecoveryPath(recovery.ReceiverID)), "Started. It carries on if you leave this page.")
}

func (r *request) parseRecoveryInput() (input redelivery.RecoveryInput, err error) {
	input.Kind = redelivery.RecoveryKind(r.QueryParam("kind"))
	if err := r.requireRole(views.RecoveryRole(input.Kind)); err != nil {
		return input, err
	}
	if input.ReceiverID, err = models.ParseID("receiver", r.Param("id")); err != nil {
		return input, err
	}
	input.IncludeDelivered, input.IncludeCancelled = r.QueryParam("include_delivered") == "true", r.QueryParam("include_cancelled") == "true"
	input.Since, input.Until, err = r.parsePeriod()
	return input, err
}

func (s *server) renderRecovery(r *request, preview *redelivery.RecoveryPreview, formErr error) error {
	if formErr != nil && !models.IsKind(formErr, models.Invalid) && !models.IsKind(formErr, models.Conflict) {
		return formErr
	}
	list, err := s.loadRecoveryList(r)
	if err != nil {
		return err
	}
	return r.render(views.RecoveryPage(r.buildFilterForm(formErr), preview, list))
}

func (s *server) loadRecoveryList(r *request) (list views.RecoveryList, err error) {
	id, err := models.ParseID("receiver", r.Param("id"))
	if err != nil {
		return list, err
	}
	if list.Receiver, err = s.Store.Receivers.GetReceiverIncludingDeleted(r.ctx, r.site, id); err != nil {
		return list, err
	}
	list.Cursor = r.parsePaging().Cursor
	list.Recoveries, err = s.Store.Redelivery.ListRecoveries(r.ctx, r.site, id, r.parsePaging())
	return list, err
}

func (s *server) showRecoveryProgress(r *request) error {
	list, err := s.loadRecoveryList(r)
	if err != nil {
		return err
	}
	return r.render(views.RecoveryProgress(list))
}

func (s *server) showReplayProgress(r *request) error {
	replays, err := s.listRecentReplays(r)
	if err != nil {
		return err
	}
	if !views.AnyRunning(replays) {
		r.Response().Header().Set("HX-Trigger", "replays-ended")
	}
	return r.render(views.ReplayProgress(replays))
}

// listRecentReplays returns the running replays, then those started within replayDisplayDuration.
func (s *server) listRecentReplays(r *request) ([]redelivery.Recovery, error) {
	page, err := s.Store.Redelivery.ListRecoveries(r.ctx, r.site, models.ID{}, models.Paging{Limit: models.MaxPageSize})
	var running, ended []redelivery.Recovery
	for _, recovery := range page.Items {
		switch {
		case recovery.Kind != redelivery.RecoverReplay:
		case recovery.State == redelivery.RecoveryRunning:
			running = append(running, recovery)
		case models.GetDatabaseTime().Sub(recovery.CreatedAt) < replayDisplayDuration:
			ended = append(ended, recovery)
		}
	}
	return slices.Concat(running, ended), err
}

func (s *server) cancelRecovery(r *request) error {
	id, err := models.ParseID("recovery", r.Param("id"))
	if err != nil {
		return err
	}
	recovery, err := s.Store.Redelivery.GetRecovery(r.ctx, r.site, id)
	if err != nil {
		return err
	}
	if err := r.requireRole(views.RecoveryRole(recovery.Kind)); err != nil {
		return err
	}
	if _, err := s.Store.Redelivery.CancelRecovery(r.ctx, r.site, r.actor(), id); err != nil {
		return err
	}
	r.setFlash("Cancelled. The few deliveries that were already queued still go out.")
	return r.NoContent(http.StatusNoContent)
}
