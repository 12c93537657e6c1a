package web

import (
	"time"

	"postern/models"
	"postern/views"
)

// checkTimeout lets each of a check's nine requests use the longest timeout that a receiver may have.
const checkTimeout = 19 * time.Minute

// registerWebhookRoutes registers the Outbound webhook page, its fragments and its actions.
func (s *server) registerWebhookRoutes() {
	s.addSiteRoute(get, "", models.Viewer, s.showWebhooks)
	s.addSiteRoute(get, "/receivers", models.Viewer, s.showReceivers)
	s.addSiteRoute(get, "/failing-count", models.Viewer, s.showFailingCount)
	s.addSiteRoute(get, "/receiver-choices", models.Viewer, s.showReceiverChoices)
	s.addSiteRoute(get, "/editor", models.Viewer, s.showEditor)
	s.addSiteRoute(get, "/receivers/:id/controls", models.Viewer, s.showReceiverControls)
	s.addSiteRoute(get, "/history", models.Viewer, s.showHistory)
	s.addSiteRoute(get, "/delivery", models.Viewer, s.showDelivery)
	s.addSiteRoute(get, "/deliveries/:id/answer", models.Viewer, s.showTestResponse)
	s.addSiteRoute(get, "/deliveries/:id/body", models.Viewer, s.downloadDeliveryBody)
	s.addSiteRoute(get, "/deliveries/:id/curl", models.Admin, s.showCurlCommand)

	s.addSiteRoute(post, "/deliveries/:id/resend", models.Operator, newDeliveryActionHandler(s.Store.Redelivery.ResendDelivery, "The delivery is queued to be sent again."))
	s.addSiteRoute(post, "/deliveries/:id/cancel", models.Operator, newDeliveryActionHandler(s.Store.Redelivery.CancelDelivery, "Delivery cancelled."))
	s.addSiteRoute(post, "/receivers/:id/test", models.Operator, s.sendTestEvent)
	s.addSiteRoute(post, "/receivers/:id/check", models.Operator, s.checkReceiver).timeout = checkTimeout

	s.addSiteRoute(get, "/retry-summary", models.Admin, s.showRetrySummary)
	s.addSiteRoute(post, "/filter-trial", models.Admin, s.evaluateReceiverFilter)
	s.addSiteRoute(post, "/receivers", models.Admin, s.addReceiver)
	s.addSiteRoute(post, "/receivers/:id", models.Admin, s.saveReceiver)
	s.addSiteRoute(post, "/receivers/:id/delete", models.Admin, s.removeReceiver)
	s.addSiteRoute(post, "/receivers/:id/enable", models.Admin, s.newReceiverStateHandler(models.ReceiverInput{Enabled: new(true)}, "Receiver enabled."))
	s.addSiteRoute(post, "/receivers/:id/disable", models.Admin, s.newReceiverStateHandler(models.ReceiverInput{Enabled: new(false)}, "Receiver disabled."))
	s.addSiteRoute(post, "/receivers/:id/pause", models.Admin, s.newReceiverStateHandler(models.ReceiverInput{Paused: new(true)}, "Receiver paused."))
	s.addSiteRoute(post, "/receivers/:id/resume", models.Admin, s.newReceiverStateHandler(models.ReceiverInput{Paused: new(false)}, "Receiver resumed."))
	s.addSiteRoute(post, "/receivers/:id/rotate", models.Admin, s.rotateReceiverSecret)
	s.addSiteRoute(post, "/receivers/:id/finish-rotation", models.Admin, newSecretActionHandler(s.Store.Receivers.FinishRotation, "Only the new secret signs now."))
	s.addSiteRoute(post, "/receivers/:id/discard-secret", models.Admin, newSecretActionHandler(s.Store.Receivers.DiscardStagedSecret, "The staged secret was discarded."))
}

func (s *server) showWebhooks(r *request) error {
	return r.render(views.WebhooksPage(r.buildFilterForm(nil).Values))
}

// loadPathReceiver returns the receiver for the path parameter id.
func (r *request) loadPathReceiver() (models.Receiver, error) {
	id, err := models.ParseID("receiver", r.Param("id"))
	if err != nil {
		return models.Receiver{}, err
	}
	return r.server.Store.Receivers.GetReceiver(r.ctx, r.site, id)
}

// loadReceiverIncludingDeleted parses text as an ID and returns that receiver, even if it is deleted.
func (r *request) loadReceiverIncludingDeleted(text string) (models.Receiver, error) {
	id, err := models.ParseID("receiver", text)
	if err != nil {
		return models.Receiver{}, err
	}
	return r.server.Store.Receivers.GetReceiverIncludingDeleted(r.ctx, r.site, id)
}
