package api

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"postern/models"
	"postern/models/auth"
	"postern/models/receivers"
)

const (
	defaultPollLimit   = 10
	maxPollLimit       = 100
	maxPollWaitSeconds = 30
	maxAcknowledged    = 1000
)

// Poller serves polling receivers. scheduler.Poller implements it.
type Poller interface {
	Poll(ctx context.Context, target *receivers.Target, limit int, maxWait time.Duration, respond func([]models.PolledItem) error) error
	Acknowledge(ctx context.Context, target *receivers.Target, ids []models.DeliveryID) error
}

type pollInput struct {
	Limit       int     `json:"limit,omitempty" jsonschema:"From 1 to 100. The default is 10."`
	WaitSeconds float64 `json:"wait_seconds,omitempty" jsonschema:"How long to wait for a first item, up to 30. The default is 0."`
}

type polledItems struct {
	Items []models.PolledItem `json:"items"`
}

type acknowledgement struct {
	DeliveryIDs []models.DeliveryID `json:"delivery_ids" jsonschema:"Up to 1,000. One that is not awaiting this receiver's acknowledgement is ignored."`
}

func (a *api) mountPolling() {
	const one = sitePath + "/receivers/:id"
	registerForPoller(a, operation{
		route: "POST " + one + "/poll", id: "pollDeliveries", summary: "Fetch a polling receiver's deliveries",
		status: http.StatusOK, response: typeOf[polledItems](), bodyOptional: true,
	}, a.pollDeliveries)
	registerForPoller(a, operation{
		route: "POST " + one + "/ack", id: "acknowledgeDeliveries", summary: "Acknowledge fetched deliveries", status: http.StatusNoContent,
	}, a.acknowledgeDeliveries)
}

// registerForPoller adds a POST route that only the poll token of the receiver in its path opens.
func registerForPoller[In any](a *api, op operation, handler func(requestContext, *receivers.Target, In) error) {
	op.body, op.usesPollToken = typeOf[In](), true
	a.addRoute(op, func(c echo.Context) error {
		target, err := a.authenticatePoller(c)
		if err != nil {
			return err
		}
		request := requestContext{Context: c, KeyAccess: auth.KeyAccess{Site: models.Site{ID: target.SiteID, Slug: target.Site}}, ctx: c.Request().Context()}
		input, permit, err := readInput[In](a, request)
		permit.Release() // a poll must not hold it while it waits
		if err != nil {
			return err
		}
		c.Response().Header().Set(echo.HeaderCacheControl, "no-store")
		return handler(request, target, input)
	})
}

func (a *api) authenticatePoller(c echo.Context) (*receivers.Target, error) {
	id, err := models.ParseID("receiver", c.Param("id"))
	if err != nil {
		return nil, receivers.ErrInvalidPollToken
	}
	ctx, cancel := context.WithTimeout(c.Request().Context(), defaultTimeout)
	defer cancel()
	return a.Store.Receivers.AuthenticatePoller(ctx, c.Param("site"), id, getBearerToken(c))
}

func (a *api) pollDeliveries(c requestContext, target *receivers.Target, in pollInput) error {
	err := models.JoinErrors(models.CheckRange("limit", in.Limit, 1, maxPollLimit), models.CheckRange("wait_seconds", in.WaitSeconds, 0, maxPollWaitSeconds))
	if err != nil {
		return err
	}
	return a.Poller.Poll(c.ctx, target, cmp.Or(in.Limit, defaultPollLimit), models.SecondsToDuration(in.WaitSeconds), func(items []models.PolledItem) error {
		return writeJSON(c, http.StatusOK, polledItems{items})
	})
}

func (a *api) acknowledgeDeliveries(c requestContext, target *receivers.Target, in acknowledgement) error {
	if in.DeliveryIDs == nil || len(in.DeliveryIDs) > maxAcknowledged {
		return models.InvalidField("delivery_ids", "invalid_delivery_ids", "Give delivery_ids: a list of up to 1,000 ids that a poll returned.")
	}
	if err := a.Poller.Acknowledge(c.ctx, target, in.DeliveryIDs); err != nil {
		return err
	}
	return c.NoContent(http.StatusNoContent)
}
