package web

import (
	"cmp"
	"context"
	"errors"
	"strconv"

	"postern/models"
	"postern/models/idempotency"
	"postern/models/message"
	"postern/views"
)

// secretWithheldMessage is for a repeated form whose secret has expired or changed.
const secretWithheldMessage message.Text = "This was done earlier, and its secret can no longer be shown."

// createOnce runs the operation, unless the request repeats an earlier one. A form sends its key in a hidden
// field, and idempotency.js sends a button's in the header.
func (r *request) createOnce[T any](operation idempotency.Operation[T]) (idempotency.Result[T], error) {
	caller := "session " + r.principal.SessionID.String()
	if r.principal.HasAccount() { // a user may sign in again before repeating
		caller = "user " + strconv.FormatInt(r.principal.UserID, 10)
	}
	httpRequest := r.Request()
	result, err := r.server.Store.Idempotency.Run(r.ctx, idempotency.Request{
		Caller: caller, SiteID: r.site.ID,
		Key:     cmp.Or(httpRequest.PostForm.Get(views.IdempotencyKeyField), httpRequest.Header.Get(idempotency.Header)),
		Content: []byte(httpRequest.URL.Path + "\n" + httpRequest.Form.Encode()),
	}, operation)
	if errors.Is(err, idempotency.ErrKeyReused) {
		err = models.NewError(models.Conflict, "form_already_submitted", "This form was already submitted with other values, and that succeeded. Reload the page to see the result.")
	}
	return result, err
}

// runOnce is createOnce for a result without a secret.
func (r *request) runOnce[T any](create func(context.Context) (T, error)) (T, error) {
	result, err := r.createOnce(idempotency.Operation[T]{Create: func(ctx context.Context) (T, string, error) {
		value, err := create(ctx)
		return value, "", err
	}})
	return result.Value, err
}

// createSecretOnce is createOnce for an operation that gives a receiver a new secret or poll token.
func (r *request) createSecretOnce(create func(context.Context) (models.Receiver, string, error)) (idempotency.Result[models.Receiver], error) {
	result, err := r.createOnce(idempotency.Operation[models.Receiver]{
		Create: func(ctx context.Context) (models.Receiver, string, error) {
			receiver, secret, err := create(ctx)
			secret = receiver.PackPollToken(secret)
			return receiver, secret, err
		},
		IsSecretCurrent: func(ctx context.Context, receiver models.Receiver, secret string) (bool, error) {
			return r.server.Store.Receivers.HasSecret(ctx, r.site, receiver.ID, secret)
		},
	})
	result.Secret = result.Value.UnpackPollToken(result.Secret)
	return result, err
}
