package api

import (
	"net/http"
	"net/url"
	"time"

	"postern/models"
	"postern/models/health"
	"postern/models/receivers"
)

type receiverQuery struct {
	Enabled *bool `json:"enabled,omitempty"`
	paging
}

type receiverWithSecret struct {
	models.Receiver
	Secret string `json:"secret,omitempty" jsonschema:"Shown only here. A repeat omits it after ten minutes, or once it has changed."`
}

func (r *receiverWithSecret) takeSecret() (secret string) {
	secret, r.Secret = r.PackPollToken(r.Secret), ""
	return secret
}

func (r *receiverWithSecret) setSecret(secret string) { r.Secret = r.UnpackPollToken(secret) }

func (r *receiverWithSecret) isSecretCurrent(a *api, c requestContext, secret string) (bool, error) {
	return a.Store.Receivers.HasSecret(c.ctx, c.Site, r.ID, secret)
}

type receiverChange struct {
	Version int `json:"version" jsonschema:"The version that was read."`
	models.ReceiverInput
	// Read-only fields are accepted and ignored, so that the response to a GET is a valid PATCH body.
	ID                         idParam    `json:"id,omitempty"`
	DisabledReason             string     `json:"disabled_reason,omitempty" jsonschema:"Ignored."`
	SecretStaged               bool       `json:"secret_staged,omitempty" jsonschema:"Ignored."`
	SecretVersion              int        `json:"secret_version,omitempty" jsonschema:"Ignored."`
	StagedSecretAcceptedAt     *time.Time `json:"staged_secret_accepted_at,omitempty" jsonschema:"Ignored."`
	ClientCertificateSubject   string     `json:"client_certificate_subject,omitempty" jsonschema:"Ignored."`
	ClientCertificateExpiresAt *time.Time `json:"client_certificate_expires_at,omitempty" jsonschema:"Ignored."`
	OverlapUntil               *time.Time `json:"overlap_until,omitempty" jsonschema:"Ignored."`
	WithheldCredentials        []string   `json:"withheld_credentials,omitempty" jsonschema:"Ignored."`
	UpdatedBy                  string     `json:"updated_by,omitempty" jsonschema:"Ignored."`
	CreatedAt                  string     `json:"created_at,omitempty" jsonschema:"Ignored."`
	UpdatedAt                  string     `json:"updated_at,omitempty" jsonschema:"Ignored."`
}

// receiverUpsert has a schema of its own, which does not require url: an update may omit it.
type receiverUpsert struct{ models.ReceiverInput }

type rotationInput struct {
	OverlapSeconds *float64 `json:"overlap_seconds,omitempty" jsonschema:"Under the standard contract, how long the old secret also signs. The default is a day."`
}

type secretReference struct {
	SecretVersion int `json:"secret_version,omitempty" jsonschema:"The secret_version that came with the new secret. It must still be the receiver's."`
}

type testInput struct {
	Event string `json:"event,omitempty" jsonschema:"An event type, whose example is sent. The default is postern.test."`
}

type testReceipt struct {
	EventID    models.ID         `json:"event_id"`
	DeliveryID models.DeliveryID `json:"delivery_id"`
}

type filterInput struct {
	Filter string   `json:"filter"`
	Events []string `json:"events,omitempty"`
}

func (a *api) mountReceivers() {
	const all, one = sitePath + "/receivers", sitePath + "/receivers/:id"

	register(a, operation{route: "POST " + all, id: "createReceiver", summary: "Add a receiver", status: http.StatusCreated, creates: true},
		func(c requestContext, in models.ReceiverInput) (receiverWithSecret, error) {
			receiver, secret, err := a.Store.Receivers.CreateReceiver(c.ctx, c.Site, c.Actor, in)
			return receiverWithSecret{receiver, secret}, err
		})
	register(a, operation{route: "PUT " + all + "/external/:external_id", id: "putReceiver", summary: "Add or change the receiver with an external id", creates: true, upserts: true}, a.putReceiver)
	register(a, operation{route: "GET " + all, id: "listReceivers", summary: "List receivers"},
		func(c requestContext, in receiverQuery) (models.Page[models.Receiver], error) {
			return a.Store.Receivers.ListReceivers(c.ctx, c.Site, in.Enabled, models.Paging(in.paging))
		})
	registerByID(a, "receiver", operation{route: "GET " + one, id: "getReceiver", summary: "Read a receiver"},
		func(c requestContext, id models.ID, _ empty) (models.Receiver, error) {
			return a.Store.Receivers.GetReceiver(c.ctx, c.Site, id)
		})
	registerByID(a, "receiver", operation{route: "PATCH " + one, id: "updateReceiver", summary: "Change a receiver"}, a.updateReceiver)
	registerByID(a, "receiver", operation{route: "DELETE " + one, id: "deleteReceiver", summary: "Delete a receiver", status: http.StatusNoContent},
		func(c requestContext, id models.ID, _ empty) (empty, error) {
			return empty{}, a.Store.Receivers.DeleteReceiver(c.ctx, c.Site, c.Actor, id)
		})

	registerByID(a, "receiver", operation{route: "POST " + one + "/rotate", id: "rotateSecret", summary: "Rotate the secret", bodyOptional: true, creates: true}, a.rotateSecret)
	registerByID(a, "receiver", operation{route: "POST " + one + "/rotate/finish", id: "finishRotation", summary: "Activate the staged secret, or end the overlap", bodyOptional: true},
		func(c requestContext, id models.ID, in secretReference) (models.Receiver, error) {
			return a.Store.Receivers.FinishRotation(c.ctx, c.Site, c.Actor, id, in.SecretVersion)
		})
	registerByID(a, "receiver", operation{route: "POST " + one + "/rotate/discard", id: "discardRotation", summary: "Discard the staged secret", bodyOptional: true},
		func(c requestContext, id models.ID, in secretReference) (models.Receiver, error) {
			return a.Store.Receivers.DiscardStagedSecret(c.ctx, c.Site, c.Actor, id, in.SecretVersion)
		})

	registerByID(a, "receiver", operation{route: "POST " + one + "/poll-token", id: "replacePollToken", summary: "Replace a polling receiver's token", creates: true},
		func(c requestContext, id models.ID, _ empty) (receiverWithSecret, error) {
			receiver, err := a.Store.Receivers.ReplacePollToken(c.ctx, c.Site, c.Actor, id)
			return receiverWithSecret{Receiver: receiver}, err
		})

	registerByID(a, "receiver", operation{route: "POST " + one + "/test", id: "sendTest", summary: "Send a test event", status: http.StatusAccepted, bodyOptional: true, creates: true},
		func(c requestContext, id models.ID, in testInput) (testReceipt, error) {
			example, err := a.Store.Catalog.GetExample(c.ctx, c.Site, in.Event)
			if err != nil {
				return testReceipt{}, err
			}
			delivery, err := a.Store.Redelivery.SendExample(c.ctx, c.Site, c.Actor, id, example)
			return testReceipt{delivery.EventID(), delivery}, err
		})
	registerByID(a, "receiver", operation{route: "GET " + one + "/health", id: "getHealth", summary: "Read a receiver's health"}, a.getHealth)
	register(a, operation{route: "POST " + sitePath + "/filters/try", id: "tryFilter", summary: "Try a filter on the 20 most recent events"},
		func(c requestContext, in filterInput) (models.Page[receivers.FilterResult], error) {
			results, err := a.Store.Receivers.EvaluateFilter(c.ctx, c.Site, in.Events, in.Filter)
			return models.Page[receivers.FilterResult]{Items: results}, err
		})
}

func (a *api) putReceiver(c requestContext, in receiverUpsert) (receiverWithSecret, error) {
	externalID := c.Param("external_id")
	if c.Request().URL.RawPath != "" { // Echo then routes by the escaped path, which net/http has validated
		externalID, _ = url.PathUnescape(externalID)
	}
	receiver, secret, isCreated, err := a.Store.Receivers.PutReceiver(c.ctx, c.Site, c.Actor, externalID, in.ReceiverInput)
	if isCreated {
		c.markCreated()
	}
	return receiverWithSecret{receiver, secret}, err
}

func (a *api) updateReceiver(c requestContext, id models.ID, in receiverChange) (models.Receiver, error) {
	if in.Version == 0 {
		return models.Receiver{}, models.InvalidField("version", "version_required", "Give the version that you read, so that nobody's change is overwritten.")
	}
	if in.ID != (idParam{}) && in.ID != idParam(id) {
		return models.Receiver{}, models.InvalidField("id", "id_mismatch", "id names another receiver than the path does.")
	}
	return a.Store.Receivers.UpdateReceiver(c.ctx, c.Site, c.Actor, id, in.Version, in.ReceiverInput)
}

func (a *api) rotateSecret(c requestContext, id models.ID, in rotationInput) (receiverWithSecret, error) {
	overlap := receivers.DefaultOverlap
	if in.OverlapSeconds != nil {
		overlap = models.SecondsToDuration(*in.OverlapSeconds)
	}
	receiver, secret, err := a.Store.Receivers.RotateSecret(c.ctx, c.Site, c.Actor, id, overlap)
	return receiverWithSecret{receiver, secret}, err
}

func (a *api) getHealth(c requestContext, id models.ID, _ empty) (health.Health, error) {
	if _, err := a.Store.Receivers.GetReceiver(c.ctx, c.Site, id); err != nil {
		return health.Health{}, err
	}
	healths, err := a.Store.Health.ListHealth(c.ctx, c.Site, id)
	if len(healths) == 0 {
		return health.Health{}, err
	}
	return healths[0], err
}
