package web

import (
	"context"
	"math"
	"strconv"
	"time"

	"postern/models"
	"postern/models/redelivery"
	"postern/views"
)

// bulkTimeout is for the routes that count or change any number of rows.
const bulkTimeout = 2 * time.Minute

func (s *server) replayDeadLetters(r *request) error {
	filter, err := r.parseDeadLetterSelection()
	if err != nil {
		return err
	}
	type replayOutcome struct {
		Message  string
		Refusals []redelivery.ReplayRefusal
	}
	outcome, err := r.runOnce(func(ctx context.Context) (replayOutcome, error) {
		replay, err := s.Store.Redelivery.ReplayDeadLetters(ctx, r.site, r.actor(), filter, r.FormValue("include_cancelled") == "true")
		return replayOutcome{views.FormatReplayOutcome(r.getViewContext(), replay), replay.Refusals}, err
	})
	if err != nil {
		return err
	}
	return s.renderDeadLetterResults(r, outcome.Message, outcome.Refusals)
}

func (s *server) markDeadLetters(r *request) error {
	filter, err := r.parseDeadLetterSelection()
	if err != nil {
		return err
	}
	marked, err := s.Store.History.MarkReplayed(r.ctx, r.site, r.actor(), filter)
	if err != nil {
		return err
	}
	return s.renderDeadLetterResults(r, r.translate("Marked %s replayed. Nothing was sent.", views.FormatDeadLetterCount(r.getViewContext(), marked)), nil)
}

func (s *server) renderDeadLetterResults(r *request, outcome string, refusals []redelivery.ReplayRefusal) error {
	list, err := s.loadDeadLetterList(r)
	if err != nil {
		return err
	}
	list.Refusals = refusals
	if form := r.Request().Form; form.Has("only") { // acting on one row keeps the selection
		list.Selected = form["id"]
	}
	r.setFlash("%s", outcome)
	return r.render(views.DeadLetterResults(list))
}

func (s *server) showClearConfirmation(r *request) error {
	return s.renderClearConfirmation(r, views.Form{})
}

func (s *server) renderClearConfirmation(r *request, form views.Form) error {
	r.Request().Form.Del("before") // count up to the current time
	filter, err := r.parseDeadLetterSelection()
	if err != nil {
		return err
	}
	confirmation := views.ClearConfirmation{Query: r.Request().URL.Query(), IsFiltered: filter.HasConditions()}
	if confirmation.AsOf, err = s.Store.DB.GetNow(r.ctx); err != nil {
		return err
	}
	if confirmation.Count, confirmation.Open, err = s.countDeadLetters(r, filter.Before(confirmation.AsOf), math.MaxInt); err != nil {
		return err
	}
	return r.render(views.ClearConfirmationPage(form, confirmation))
}

func (s *server) clearDeadLetters(r *request) error {
	confirmedCount, err := strconv.ParseInt(r.FormValue("count"), 10, 64)
	if err != nil || !r.Request().Form.Has("before") {
		return s.renderClearConfirmation(r, r.formWithError(models.NewError(models.Invalid, "confirmation_required", "Clearing needs to be confirmed first.")))
	}
	filter, err := r.parseDeadLetterSelection()
	if err != nil {
		return err
	}
	cleared, err := s.Store.History.ClearConfirmed(r.ctx, r.site, r.actor(), filter, confirmedCount)
	if models.IsKind(err, models.Conflict) {
		return s.renderClearConfirmation(r, r.formWithError(err))
	} else if err != nil {
		return err
	}
	return r.redirectWithFlash(r.sitePath("/dead-letters"), "Cleared %s. The history keeps their deliveries.", views.FormatDeadLetterCount(r.getViewContext(), cleared))
}
