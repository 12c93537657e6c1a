package web

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strconv"

	"github.com/a-h/templ"

	"postern/models"
	"postern/models/health"
	"postern/views"
)

// registerReceiverFormRoutes registers the fragments that the open editor requests.
func (s *server) registerReceiverFormRoutes() {
	s.addSiteRoute(get, "/receiver-form", models.Admin, s.showNewReceiverForm)
	s.addSiteRoute(get, "/receivers/:id/form", models.Admin, s.showReceiverForm)
	s.addSiteRoute(post, "/receiver-preview", models.Admin, s.showRequestPreview)
	s.addSiteRoute(post, "/receivers/:id/preview", models.Admin, s.showRequestPreview)
	s.addSiteRoute(post, "/receivers/:id/poll-token", models.Admin, s.replacePollToken)
}

func (s *server) showEditor(r *request) error {
	if r.QueryParam("edit") == "new" {
		if err := r.requireRole(models.Admin); err != nil {
			return err
		}
		form, err := s.loadNewReceiverForm(r, nil)
		if err != nil {
			return err
		}
		return r.render(views.ReceiverEditor(views.Editor{ReceiverFormData: form}))
	}
	receiver, err := r.loadReceiverIncludingDeleted(r.QueryParam("edit"))
	if err != nil {
		return err
	}
	editor, err := s.loadEditor(r, receiver)
	if err != nil {
		return err
	}
	return r.render(views.ReceiverEditor(editor))
}

func (s *server) showNewReceiverForm(r *request) error {
	form, err := s.loadNewReceiverForm(r, r.QueryParams())
	if err != nil {
		return err
	}
	return r.render(views.ReceiverForm(form))
}

// showReceiverForm renders the form alone, so that discarding edits keeps a secret that is shown above it.
func (s *server) showReceiverForm(r *request) error {
	receiver, err := r.loadReceiverIncludingDeleted(r.Param("id"))
	if err != nil {
		return err
	}
	if receiver.DeletedAt.Valid {
		return r.render(templ.NopComponent)
	}
	form, err := s.loadReceiverForm(r, receiver)
	if err != nil {
		return err
	}
	return r.render(views.ReceiverForm(form))
}

// loadReceiverForm sets Receiver even if it returns an error.
func (s *server) loadReceiverForm(r *request, receiver models.Receiver) (views.ReceiverFormData, error) {
	eventTypes, err := s.Store.Catalog.ListEventTypes(r.ctx, r.site, "", "")
	return views.ReceiverFormData{Receiver: receiver, EventTypes: eventTypes.Items, Offered: r.settings.AdaptToSite(r.site).ListOfferedContracts()}, err
}

// loadNewReceiverForm returns the form for the kind, contract and preset in choices.
func (s *server) loadNewReceiverForm(r *request, choices url.Values) (views.ReceiverFormData, error) {
	form, err := s.loadReceiverForm(r, models.Receiver{})
	if err != nil {
		return form, err
	}
	return form.ApplyChoices(choices.Get("kind"), choices.Get("contract"), choices.Get("preset")), nil
}

// loadEditor sets Receiver even if it returns an error.
func (s *server) loadEditor(r *request, receiver models.Receiver) (views.Editor, error) {
	form, formErr := s.loadReceiverForm(r, receiver)
	receiverHealth, err := s.loadHealth(r, receiver)
	return views.Editor{ReceiverFormData: form, Health: receiverHealth}, cmp.Or(formErr, err)
}

func (s *server) loadHealth(r *request, receiver models.Receiver) (health.Health, error) {
	healths, err := s.Store.Health.ListHealth(r.ctx, r.site, receiver.ID)
	if len(healths) == 0 {
		return health.Health{}, err
	}
	return healths[0], err
}

// parseReceiverInput reads the form of the receiver id, or of a new one if id is zero. If a field cannot be parsed,
// the error also has the invalid ones among the rest.
func (s *server) parseReceiverInput(r *request, id models.ID) (models.ReceiverInput, error) {
	form := r.newReceiverForm()
	input, err := form.parseInput()
	if id.IsZero() {
		input.Transport = new(views.GetTransport(form.Get("kind")))
	}
	if err != nil {
		err = models.JoinErrors(err, s.Store.Receivers.ValidateReceiver(r.ctx, r.site, id, input))
	}
	return input, err
}

func (s *server) addReceiver(r *request) error {
	input, err := s.parseReceiverInput(r, models.ID{})
	if err != nil {
		return renderReceiverError(r, err)
	}
	result, err := r.createSecretOnce(func(ctx context.Context) (models.Receiver, string, error) {
		return s.Store.Receivers.CreateReceiver(ctx, r.site, r.actor(), input)
	})
	if err != nil {
		return renderReceiverError(r, err)
	}
	receiver := result.Value
	if result.IsRepeat { // the form must show the current version
		if receiver, err = r.loadReceiverIncludingDeleted(receiver.ID.String()); err != nil {
			return err
		}
		receiver.PollToken = result.Value.PollToken
	}
	// The secret is displayed only once, so render it even if the other queries fail.
	editor, err := s.loadEditor(r, receiver)
	if err != nil && result.Secret == "" {
		return err
	}
	editor.Secret, editor.PollCommand = result.Secret, s.formatPollCommand(r, receiver)
	r.setFlash("Receiver added.")
	if c, err := receiver.LookupContract(); err == nil && c.IsSigned() && result.Secret == "" {
		r.setFlash(secretWithheldMessage)
	}
	if r.FormValue("send_test") != "" && !result.IsRepeat {
		if id, err := s.Store.Redelivery.SendTestEvent(r.ctx, r.site, r.actor(), receiver.ID); err == nil {
			editor.TestDeliveryID = &id
		} else {
			r.setFlash("Receiver added, but the test was not sent. %s", models.ToPublicError(err))
		}
	}
	r.setSwapTarget("#editor", "innerHTML")
	return r.render(views.ReceiverEditor(editor))
}

func (s *server) saveReceiver(r *request) error {
	id, err := models.ParseID("receiver", r.Param("id"))
	if err != nil {
		return err
	}
	form, err := s.loadReceiverForm(r, models.Receiver{})
	if err != nil {
		return err
	}
	input, err := s.parseReceiverInput(r, id)
	if err == nil {
		form.Receiver, err = s.Store.Receivers.SaveSettings(r.ctx, r.site, r.actor(), id, r.parseFormVersion(), input)
	}
	if models.IsKind(err, models.Conflict) || models.IsKind(err, models.NotFound) {
		return s.renderConflict(r, input)
	} else if err != nil {
		return renderReceiverError(r, err)
	}
	r.setFlash("Receiver saved.")
	r.setSwapTarget("#receiver-form", "outerHTML")
	return r.render(views.ReceiverForm(form))
}

func (s *server) renderConflict(r *request, submitted models.ReceiverInput) error {
	latest, err := r.loadReceiverIncludingDeleted(r.Param("id"))
	if err != nil {
		return err
	}
	var fields []string
	if !latest.DeletedAt.Valid {
		if fields, err = s.Store.Receivers.ListChangedFields(r.ctx, r.site, latest.ID, submitted); err != nil {
			return err
		}
	}
	r.status = http.StatusConflict
	return r.render(views.ReceiverConflict(latest, fields))
}

// renderReceiverError renders only the validation errors. The browser keeps the form's values, so the response
// contains no credential.
func renderReceiverError(r *request, err error) error {
	if !models.IsKind(err, models.Invalid) {
		return err
	}
	return r.render(views.ReceiverErrors(r.formWithError(err).Error))
}

func (r *request) newReceiverForm() *receiverForm { return &receiverForm{Values: r.Request().PostForm} }

// parseFormVersion returns the form's "version" field, or 0, which is always stale, if it is missing.
func (r *request) parseFormVersion() int {
	version, _ := strconv.Atoi(r.FormValue("version"))
	return version
}

// setSwapTarget overrides the htmx target and swap style for this response.
func (r *request) setSwapTarget(selector, swap string) {
	r.Response().Header().Set("HX-Retarget", selector)
	r.Response().Header().Set("HX-Reswap", swap)
}
