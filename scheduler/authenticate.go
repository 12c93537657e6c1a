package scheduler

import (
	"context"
	"net/http"
	"time"

	"postern/models/receivers"
	"postern/models/redact"
	"postern/scheduler/egress"
	"postern/scheduler/oauth"
)

// receiverClient sends requests with the client certificate and the OAuth2 token of one receiver. Basic
// authentication is among the target's extra headers.
type receiverClient struct {
	client *egress.Client
	tokens *oauth.Cache
	target *receivers.Target
	// renewsToken repeats a request once, with a new token, after a 401.
	renewsToken bool
}

// Post sends request. Its timeout covers the token requests and the repetition too, so that the lease outlasts them.
func (c receiverClient) Post(ctx context.Context, request egress.Request) egress.Result {
	if c.target.TLSCertificate != nil {
		request.Identity = &egress.Identity{Owner: c.target.ID.String(), Certificate: c.target.TLSCertificate}
	}
	if c.target.OAuth2 == nil {
		return c.client.Post(ctx, request)
	}
	startedAt := time.Now()
	ctx, cancel := context.WithTimeout(ctx, request.Timeout)
	defer cancel()
	result, token := c.postWithToken(ctx, request, "")
	if result.Status == http.StatusUnauthorized && c.renewsToken {
		result, _ = c.postWithToken(ctx, request, token)
	}
	result.Duration = time.Since(startedAt)
	return result
}

// postWithToken returns the result, with tokens redacted, and the token that it sent.
func (c receiverClient) postWithToken(ctx context.Context, request egress.Request, rejectedToken string) (egress.Result, string) {
	grant := oauth.Grant{Site: c.target.Site, ReceiverID: c.target.ID, Auth: *c.target.OAuth2, Identity: request.Identity, Timeout: c.target.Timeout}
	token, err := c.tokens.GetToken(ctx, grant, rejectedToken)
	if err != nil {
		return err.Result, ""
	}
	request.Header = request.Header.Clone() // the transport may still be reading that of the first request
	request.Header.Set("Authorization", "Bearer "+token)
	result := c.client.Post(ctx, request)
	redactor := redact.New(token, rejectedToken)
	for _, text := range []*string{&result.Excerpt, &result.Location, &result.Error} {
		*text = redactor.Redact(*text)
	}
	for _, values := range result.Header {
		for i := range values {
			values[i] = redactor.Redact(values[i])
		}
	}
	return result, token
}
