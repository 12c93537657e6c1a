package api

import (
	"context"
	"net/http"

	"postern/models"
	"postern/models/redelivery"
)

type recoveryInput struct {
	Kind       redelivery.RecoveryKind `json:"kind" jsonschema:"resend: the receiver's failed deliveries. retry: those that wait for their next attempt. backfill: stored events that it never got."`
	ReceiverID idParam                 `json:"receiver_id"`
	period
	redelivery.RecoveryOptions
	URL string `json:"url,omitempty" jsonschema:"The destination that the count showed. It must still be the receiver's."`
}

type recoveryCount struct {
	Total     int64              `json:"total"`
	Delivered int64              `json:"delivered" jsonschema:"Events delivered to an earlier URL. In total only with include_delivered."`
	Cancelled int64              `json:"cancelled" jsonschema:"Cancelled deliveries. In total only with include_cancelled."`
	URL       models.ReceiverURL `json:"url"`
}

type recoveryQuery struct {
	ReceiverID idParam `json:"receiver_id,omitempty"`
	paging
}

func (a *api) mountRecoveries() {
	const all, one = sitePath + "/recoveries", sitePath + "/recoveries/:id"

	register(a, operation{route: "POST " + all + "/count", id: "countRecovery", summary: "Count what a recovery would send", bulk: true},
		func(c requestContext, in recoveryInput) (recoveryCount, error) {
			preview, err := in.callStore(c, a.Store.Redelivery.PreviewRecovery)
			return recoveryCount{preview.Total, preview.DeliveredCount, preview.CancelledCount, preview.URL}, err
		})
	register(a, operation{route: "POST " + all, id: "startRecovery", summary: "Start a bulk resend, retry or backfill", status: http.StatusAccepted, bulk: true, creates: true},
		func(c requestContext, in recoveryInput) (redelivery.Recovery, error) {
			return in.callStore(c, a.Store.Redelivery.StartRecovery)
		})
	register(a, operation{route: "GET " + all, id: "listRecoveries", summary: "List recoveries"},
		func(c requestContext, in recoveryQuery) (models.Page[redelivery.Recovery], error) {
			return a.Store.Redelivery.ListRecoveries(c.ctx, c.Site, models.ID(in.ReceiverID), models.Paging(in.paging))
		})
	registerByID(a, "recovery", operation{route: "GET " + one, id: "getRecovery", summary: "Read a recovery's progress"},
		func(c requestContext, id models.ID, _ empty) (redelivery.Recovery, error) {
			return a.Store.Redelivery.GetRecovery(c.ctx, c.Site, id)
		})
	registerByID(a, "recovery", operation{route: "POST " + one + "/cancel", id: "cancelRecovery", summary: "Stop a recovery"},
		func(c requestContext, id models.ID, _ empty) (redelivery.Recovery, error) {
			return a.Store.Redelivery.CancelRecovery(c.ctx, c.Site, c.Actor, id)
		})
}

func (in recoveryInput) callStore[Out any](c requestContext, step func(context.Context, models.Site, models.Actor, redelivery.RecoveryInput) (Out, error)) (output Out, err error) {
	if in.ReceiverID == (idParam{}) {
		return output, models.InvalidField("receiver_id", "receiver_id_required", "Give the id of the receiver to recover.")
	}
	since, until, err := in.parseBounds()
	if err != nil {
		return output, err
	}
	return step(c.ctx, c.Site, c.Actor, redelivery.RecoveryInput{
		Kind: in.Kind, ReceiverID: models.ID(in.ReceiverID), Since: since, Until: until, URL: in.URL, RecoveryOptions: in.RecoveryOptions,
	})
}
