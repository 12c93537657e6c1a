package api

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"io"
	"strconv"

	"postern/models"
	"postern/models/idempotency"
)

// replayedHeader marks the response to a repeated request.
const replayedHeader = "Idempotent-Replayed"

// secretResponse is a response with a secret, which a repeat omits once it has expired or changed.
type secretResponse interface {
	// takeSecret removes the secret, which is stored apart from the response. setSecret reverses it.
	takeSecret() string
	setSecret(secret string)
	isSecretCurrent(a *api, c requestContext, secret string) (bool, error)
}

// copyBody returns a buffer that receives the request's body as it is read.
func copyBody(c requestContext) *bytes.Buffer {
	request, copied := c.Request(), &bytes.Buffer{}
	request.Body = struct {
		io.Reader
		io.Closer
	}{io.TeeReader(request.Body, copied), request.Body}
	return copied
}

// canonicalizeBody makes bodies equal that differ only in whitespace, member order or a byte order mark.
func canonicalizeBody(body []byte) []byte {
	value := jsontext.Value(bytes.TrimPrefix(body, []byte("\ufeff")))
	if value.Canonicalize() != nil { // body has been decoded, so it is empty
		return []byte("{}")
	}
	return value
}

// createOnce calls create, unless the request repeats an earlier one's Idempotency-Key.
func createOnce[In, Out any](a *api, c requestContext, body []byte, input In, create func(requestContext, In) (Out, error)) (Out, error) {
	request := idempotency.Request{
		Caller: "key " + strconv.FormatInt(c.KeyID, 10), SiteID: c.Site.ID, Key: c.Request().Header.Get(idempotency.Header),
		Content: append([]byte(c.Request().URL.Path+"\n"), canonicalizeBody(body)...),
	}
	result, err := a.Store.Idempotency.Run(c.ctx, request, idempotency.Operation[Out]{
		Create: func(ctx context.Context) (output Out, secret string, err error) {
			transactional := c
			transactional.ctx = ctx
			output, err = create(transactional, input)
			if response, ok := any(&output).(secretResponse); ok {
				secret = response.takeSecret()
			}
			return output, secret, err
		},
		IsSecretCurrent: func(_ context.Context, output Out, secret string) (bool, error) {
			return any(&output).(secretResponse).isSecretCurrent(a, c, secret)
		},
		MarshalOptions: buildURLOptions(models.NewURLAccess(a.Store.DB.SecretCipher, models.Admin)),
	})
	if response, ok := any(&result.Value).(secretResponse); ok {
		response.setSecret(result.Secret)
	}
	if result.IsRepeat {
		c.Response().Header().Set(replayedHeader, "true")
	}
	return result.Value, err
}
