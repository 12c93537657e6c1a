// Package oauth obtains and caches access tokens by the client credentials grant (RFC 6749, section 4.4).
package oauth

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"postern/models"
	"postern/models/redact"
	"postern/scheduler/egress"
)

// The codes of a failed token request.
const (
	CodeEndpointUnreachable egress.Code = "oauth_endpoint_unreachable"
	CodeRequestRejected     egress.Code = "oauth_request_rejected"
	CodeInvalidResponse     egress.Code = "oauth_invalid_response"
)

const (
	// maxResponseBytes exceeds the header size that servers accept, and so any usable token.
	maxResponseBytes = 64 << 10
	// defaultLifetime applies if the response has no expires_in. A 401 renews the token earlier.
	defaultLifetime = time.Hour
	maxLifetime     = 24 * time.Hour
)

// Grant describes the token request of one receiver.
type Grant struct {
	Site       string
	ReceiverID models.ID
	Auth       models.ReceiverAuth
	// Identity, if set, is presented to the token endpoint (RFC 8705).
	Identity *egress.Identity
	Timeout  time.Duration
}

// Error is a failed token request. Result has no status, so that no contract mistakes it for the receiver's response.
type Error struct{ Result egress.Result }

func (e *Error) Error() string { return e.Result.Error }

func (g Grant) newError(failure egress.Failure, code egress.Code, cause string) *Error {
	message := fmt.Sprintf("No OAuth2 token from %s. %s", redact.GetOrigin(g.Auth.TokenURL), cause)
	redactor := redact.New(g.Auth.ClientSecret, strings.TrimPrefix(g.formatAuthorization(), "Basic "))
	return &Error{egress.NewFailedResult(failure, code, redactor.Redact(message))}
}

// formatAuthorization form-encodes the ID and the secret first, as RFC 6749 requires in section 2.3.1.
func (g Grant) formatAuthorization() string {
	return models.FormatBasicAuthorization(url.QueryEscape(g.Auth.ClientID), url.QueryEscape(g.Auth.ClientSecret))
}

type tokenResponse struct {
	AccessToken string `json:"access_token"`
	TokenType   string `json:"token_type"`
	// ExpiresIn is a number, or from some servers a string.
	ExpiresIn        jsontext.Value `json:"expires_in"`
	Error            string         `json:"error"`
	ErrorDescription string         `json:"error_description"`
}

type token struct {
	value    string
	lifetime time.Duration
}

// fetchToken authenticates the client by the Authorization header, which RFC 6749 requires servers to support.
// If that is rejected, it repeats the request with the credentials in the body, which some servers require.
func fetchToken(ctx context.Context, client egress.Poster, grant Grant) (token, *Error) {
	result, response := grant.post(ctx, client, false)
	if result.Status == http.StatusBadRequest || result.Status == http.StatusUnauthorized || result.Status == http.StatusForbidden {
		// Of two rejections, the one that is not about the client's authentication names the cause.
		isClientError := response.Error == "" || response.Error == "invalid_client" || response.Error == "invalid_request"
		if secondResult, secondResponse := grant.post(ctx, client, true); secondResult.Status/100 == 2 || isClientError && secondResponse.Error != "" {
			result, response = secondResult, secondResponse
		}
	}
	switch {
	case result.Failure == egress.Blocked, result.Failure == egress.LocalResource:
		return token{}, grant.newError(result.Failure, result.Code, result.Error)
	case result.Failure == egress.Timeout:
		return token{}, grant.newError(egress.Timeout, CodeEndpointUnreachable, result.Error)
	case result.Failure != egress.None:
		return token{}, grant.newError(egress.Transport, CodeEndpointUnreachable, result.Error)
	case result.Status/100 != 2 || response.Error != "":
		return token{}, grant.newError(egress.Transport, CodeRequestRejected, describeRejection(result.Status, response))
	case response.AccessToken == "" || !httpguts.ValidHeaderFieldValue(response.AccessToken):
		return token{}, grant.newError(egress.Transport, CodeInvalidResponse, "The response is not JSON with a valid access_token. Check the token URL.")
	case !strings.EqualFold(cmp.Or(response.TokenType, "bearer"), "bearer") && !strings.EqualFold(response.TokenType, "BearerToken"): // Apigee's spelling
		return token{}, grant.newError(egress.Transport, CodeInvalidResponse, fmt.Sprintf("The token_type is %.40q, not Bearer.", response.TokenType))
	}
	return token{response.AccessToken, parseLifetime(response.ExpiresIn)}, nil
}

func (g Grant) post(ctx context.Context, client egress.Poster, hasCredentialsInBody bool) (egress.Result, tokenResponse) {
	form, header := url.Values{"grant_type": {"client_credentials"}}, http.Header{"Accept": {"application/json"}}
	if len(g.Auth.Scopes) > 0 {
		form.Set("scope", strings.Join(g.Auth.Scopes, " "))
	}
	if g.Auth.Audience != "" {
		form.Set("audience", g.Auth.Audience)
	}
	if hasCredentialsInBody {
		form.Set("client_id", g.Auth.ClientID)
		form.Set("client_secret", g.Auth.ClientSecret)
	} else {
		header.Set("Authorization", g.formatAuthorization())
	}
	tokenURL, _ := url.Parse(g.Auth.TokenURL) // validated when it was saved
	result := client.Post(ctx, egress.Request{
		Site: g.Site, URL: tokenURL, Header: header, ContentType: "application/x-www-form-urlencoded", Body: []byte(form.Encode()),
		Timeout: g.Timeout, Identity: g.Identity, MaxBodyBytes: maxResponseBytes,
	})
	var response tokenResponse
	if json.Unmarshal(result.Body, &response) != nil {
		response = tokenResponse{}
	}
	return result, response
}

// describeRejection quotes only the error fields of the response, because the rest may contain a token.
func describeRejection(status int, response tokenResponse) string {
	text := strings.TrimSpace(fmt.Sprintf("The token endpoint responded %d %s", status, http.StatusText(status)))
	for _, detail := range []string{response.Error, response.ErrorDescription} {
		if detail != "" {
			text += ": " + strings.TrimSuffix(detail, ".")
		}
	}
	return text + "."
}

func parseLifetime(expiresIn jsontext.Value) time.Duration {
	seconds, err := strconv.ParseFloat(strings.Trim(string(expiresIn), `"`), 64)
	if err == nil && seconds > 0 {
		return models.SecondsToDuration(min(seconds, maxLifetime.Seconds()))
	}
	return defaultLifetime
}
