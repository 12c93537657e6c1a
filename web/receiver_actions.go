package web

import (
	"context"
	"fmt"
	"net/http"
	"strconv"

	"github.com/a-h/templ"

	"postern/models"
	"postern/models/contract"
	"postern/models/message"
	"postern/models/receivers"
	"postern/views"
)

func (s *server) showReceiverControls(r *request) error {
	receiver, err := r.loadReceiverIncludingDeleted(r.Param("id"))
	if err != nil {
		return err
	}
	health, err := s.loadHealth(r, receiver)
	if err != nil {
		return err
	}
	return r.render(views.ReceiverControls(receiver, health))
}

// newReceiverStateHandler returns a handler that applies change to the latest version. It needs no version check,
// because change contains no form field.
func (s *server) newReceiverStateHandler(change models.ReceiverInput, flash message.Text) func(*request) error {
	return func(r *request) error {
		receiver, err := r.loadPathReceiver()
		if err != nil {
			return err
		}
		if _, err := s.Store.Receivers.UpdateReceiver(r.ctx, r.site, r.actor(), receiver.ID, receiver.Version, change); err != nil {
			return err
		}
		r.setFlash(flash)
		return r.render(templ.NopComponent)
	}
}

func (s *server) rotateReceiverSecret(r *request) error {
	receiver, err := r.loadPathReceiver()
	if err != nil {
		return err
	}
	result, err := r.createSecretOnce(func(ctx context.Context) (models.Receiver, string, error) {
		return s.Store.Receivers.RotateSecret(ctx, r.site, r.actor(), receiver.ID, receivers.DefaultOverlap)
	})
	if err != nil {
		return err
	}
	if result.Secret == "" {
		r.setFlash(secretWithheldMessage)
		return r.render(templ.NopComponent)
	}
	return r.render(templ.Join(views.ReceiverSecret(result.Secret), views.SecretVersionField(result.Value)))
}

func (s *server) replacePollToken(r *request) error {
	id, err := models.ParseID("receiver", r.Param("id"))
	if err != nil {
		return err
	}
	result, err := r.createSecretOnce(func(ctx context.Context) (models.Receiver, string, error) {
		receiver, err := s.Store.Receivers.ReplacePollToken(ctx, r.site, r.actor(), id)
		return receiver, "", err
	})
	if err != nil {
		return err
	}
	if result.Value.PollToken == "" {
		r.setFlash(secretWithheldMessage)
		return r.render(templ.NopComponent)
	}
	return r.render(views.PollToken(result.Value.PollToken, s.formatPollCommand(r, result.Value)))
}

func (s *server) formatPollCommand(r *request, receiver models.Receiver) string {
	return fmt.Sprintf("postern listen --poll %s/api/v1/sites/%s/receivers/%s/poll --poll-token %s --forward http://localhost:3000",
		s.getBaseURL(r), r.site.Slug, receiver.ID, receiver.PollToken)
}

// newSecretActionHandler returns a handler that finishes or discards a rotation by calling action.
func newSecretActionHandler(action func(context.Context, models.Site, models.Actor, models.ID, int) (models.Receiver, error), flash message.Text) func(*request) error {
	return func(r *request) error {
		receiver, err := r.loadPathReceiver()
		if err != nil {
			return err
		}
		secretVersion, _ := strconv.Atoi(r.FormValue("secret_version")) // 0 if it is missing
		if receiver, err = action(r.ctx, r.site, r.actor(), receiver.ID, secretVersion); err != nil {
			return err
		}
		r.setFlash(flash)
		return r.render(views.SecretVersionField(receiver))
	}
}

func (s *server) removeReceiver(r *request) error {
	receiver, err := r.loadPathReceiver()
	if err != nil {
		return err
	}
	if err := s.Store.Receivers.DeleteReceiver(r.ctx, r.site, r.actor(), receiver.ID); err != nil {
		return err
	}
	r.setFlash("Receiver deleted. Its history is kept.")
	r.Response().Header().Set("HX-Trigger", "receiver-deleted")
	return r.NoContent(http.StatusNoContent)
}

func (s *server) sendTestEvent(r *request) error {
	receiver, err := r.loadPathReceiver()
	if err != nil {
		return err
	}
	example, err := s.Store.Catalog.GetExample(r.ctx, r.site, r.FormValue("event"))
	if err != nil {
		return err
	}
	id, err := r.runOnce(func(ctx context.Context) (models.DeliveryID, error) {
		return s.Store.Redelivery.SendExample(ctx, r.site, r.actor(), receiver.ID, example)
	})
	if err != nil {
		return err
	}
	return r.render(views.TestPending(id, receiver))
}

// showTestResponse responds with 204 until the test event's first attempt has finished.
func (s *server) showTestResponse(r *request) error {
	delivery, err := r.loadDeliveryDetail(r.Param("id"))
	if err != nil {
		return err
	}
	if delivery.State == models.Pending && len(delivery.AttemptLog) == 0 {
		return r.NoContent(http.StatusNoContent)
	}
	return r.render(views.TestResponse(delivery))
}

func (s *server) checkReceiver(r *request) error {
	id, err := models.ParseID("receiver", r.Param("id"))
	if err != nil {
		return err
	}
	target, err := s.Store.Receivers.GetTarget(r.ctx, r.site, id)
	if err != nil {
		return err
	}
	if target.Protocol.Kind != contract.KindFixed { // each probe would post a message or start a build
		return models.NewError(models.Conflict, "check_unsupported", "The check tests how a receiver verifies signatures, so it does not apply to this contract. Send a test event instead.")
	}
	event, err := s.Store.Catalog.ChooseCheckEvent(r.ctx, target.Receiver)
	if err != nil {
		return err
	}
	return r.render(views.ReceiverCheck(s.Check(r.ctx, target, event), target.URL))
}
