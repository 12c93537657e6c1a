package listen

import (
	"bytes"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"postern/models"
)

const (
	pollLimit = 10
	// pollWaitSeconds is below the 30 seconds after which many proxies close an idle request.
	pollWaitSeconds  = 25
	callTimeout      = (pollWaitSeconds + 15) * time.Second
	maxResponseBytes = 64 << 20
)

var receiverPathPattern = regexp.MustCompile(`^(.*/api/v1/sites/[^/]+/receivers/[^/]+)(/poll)?/?$`)

// pollClient calls the polling API of one receiver.
type pollClient struct {
	receiverURL *url.URL
	token       string
	http        *http.Client
}

// rejectionError is a response from Postern that a repeat would get again.
type rejectionError struct{ error }

func newPollClient(pollURL, token string) (*pollClient, error) {
	address, err := parseHTTPURL(pollURL)
	if err != nil {
		return nil, fmt.Errorf("--poll: %w", err)
	}
	match := receiverPathPattern.FindStringSubmatch(address.Path)
	if match == nil {
		return nil, errors.New("--poll: expected a URL that ends in /api/v1/sites/SITE/receivers/ID/poll")
	}
	address.Path, address.RawPath = match[1], ""
	if token = models.TrimInvisible(token); token == "" || !httpguts.ValidHeaderFieldValue(token) {
		return nil, errors.New("--poll needs --poll-token, the receiver's poll token")
	}
	return &pollClient{address, token, &http.Client{Timeout: callTimeout, CheckRedirect: refuseRedirect}}, nil
}

func refuseRedirect(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

// parseHTTPURL does not quote text in its error, since a URL may contain a credential.
func parseHTTPURL(text string) (*url.URL, error) {
	address, err := url.Parse(models.TrimInvisible(text))
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "" {
		return nil, errors.New("expected a URL that starts with http:// or https://")
	}
	return address, nil
}

func (c *pollClient) fetchItems(ctx context.Context) ([]models.PolledItem, error) {
	body, err := c.post(ctx, "poll", fmt.Appendf(nil, `{"limit":%d,"wait_seconds":%d}`, pollLimit, pollWaitSeconds))
	if err != nil {
		return nil, err
	}
	var response struct {
		Items []models.PolledItem `json:"items"`
	}
	if err := json.Unmarshal(body, &response); err != nil {
		return nil, fmt.Errorf("the response is not a list of items: %w", err)
	}
	return response.Items, nil
}

func (c *pollClient) acknowledgeItem(ctx context.Context, id models.DeliveryID) error {
	_, err := c.post(ctx, "ack", fmt.Appendf(nil, `{"delivery_ids":[%q]}`, id))
	return err
}

func (c *pollClient) post(ctx context.Context, action string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.receiverURL.JoinPath(action).String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("Content-Type", "application/json")
	response, err := c.http.Do(request)
	if err != nil {
		return nil, unwrapURLError(err)
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(io.LimitReader(response.Body, maxResponseBytes)); err != nil || response.StatusCode/100 == 2 {
		return body, err
	}
	return nil, toResponseError(response, body)
}

// toResponseError treats any response that is not Postern's own, such as a proxy's 404, as an outage.
func toResponseError(response *http.Response, body []byte) error {
	var problem struct {
		Detail string `json:"detail"`
	}
	if !strings.HasPrefix(response.Header.Get("Content-Type"), "application/problem+json") || json.Unmarshal(body, &problem) != nil {
		return errors.New(response.Status)
	}
	err := fmt.Errorf("%s: %s", response.Status, escapeNonGraphic(problem.Detail))
	switch response.StatusCode {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusUnprocessableEntity:
		return rejectionError{err}
	}
	return err
}

// unwrapURLError removes the request's URL from the text of err.
func unwrapURLError(err error) error {
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return urlErr.Err
	}
	return err
}
