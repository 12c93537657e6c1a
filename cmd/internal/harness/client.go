package harness

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
)

// Client sends keep-alive requests under one base URL.
type Client struct {
	HTTP    *http.Client
	BaseURL string
	Header  http.Header // sent with every request
}

// NewClient returns a client that sends apiKey, unless it is empty, as a bearer token.
func NewClient(baseURL, apiKey string) *Client {
	transport := &http.Transport{MaxIdleConnsPerHost: 1024, DisableCompression: true, ExpectContinueTimeout: WaitTimeout}
	header := http.Header{"Content-Type": {"application/json"}}
	if apiKey != "" {
		header.Set("Authorization", "Bearer "+apiKey)
	}
	return &Client{&http.Client{Transport: transport}, baseURL, header}
}

// WithPath returns a client for BaseURL + path that shares c's connections.
func (c *Client) WithPath(path string) *Client { return &Client{c.HTTP, c.BaseURL + path, c.Header} }

// Close closes the idle connections.
func (c *Client) Close() { c.HTTP.CloseIdleConnections() }

// Request describes one HTTP request.
type Request struct {
	Method  string // by default POST if Body is set, else GET
	Path    string
	Header  http.Header // overrides Client.Header, name by name
	Body    net.Buffers // in parts, so that large requests can share memory
	Chunked bool
	Output  io.Writer // if set, receives a 2xx body instead of Response.Body
}

// Response has Status 0 if none was received.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
}

func (r Response) String() string { return fmt.Sprintf("%d %.300s", r.Status, bytes.TrimSpace(r.Body)) }

// IsSuccess reports whether Status is 2xx.
func (r Response) IsSuccess() bool { return r.Status/100 == 2 }

// Send returns an error only if no complete response was received.
func (c *Client) Send(ctx context.Context, r Request) (Response, error) {
	request, err := c.newRequest(ctx, r)
	if err != nil {
		return Response{}, err
	}
	received, err := c.HTTP.Do(request)
	if err != nil {
		return Response{}, err
	}
	defer received.Body.Close()
	response := Response{Status: received.StatusCode, Header: received.Header}
	if r.Output != nil && response.IsSuccess() {
		_, err = io.Copy(r.Output, received.Body)
	} else {
		response.Body, err = io.ReadAll(received.Body)
	}
	if err != nil {
		return Response{}, err
	}
	return response, nil
}

// SendChecked is Send, but also returns an error for a status other than 2xx.
func (c *Client) SendChecked(ctx context.Context, r Request) (Response, error) {
	response, err := c.Send(ctx, r)
	if err == nil && !response.IsSuccess() {
		err = fmt.Errorf("%s%s responded %s", c.BaseURL, r.Path, response)
	}
	return response, err
}

func (c *Client) newRequest(ctx context.Context, r Request) (*http.Request, error) {
	var body io.Reader
	method := http.MethodGet
	if len(r.Body) == 1 {
		// For a *bytes.Reader, net/http writes the headers and the body in one system call.
		method, body = http.MethodPost, bytes.NewReader(r.Body[0])
	} else if len(r.Body) > 1 {
		method, body = http.MethodPost, new(slices.Clone(r.Body))
	}
	request, err := http.NewRequestWithContext(ctx, cmp.Or(r.Method, method), c.BaseURL+r.Path, body)
	if err != nil {
		return nil, err
	}
	request.ContentLength = r.CountBodyBytes()
	if r.Chunked {
		request.ContentLength = -1
	}
	maps.Copy(request.Header, c.Header)
	maps.Copy(request.Header, r.Header)
	return request, nil
}

// CountBodyBytes returns the total length of Body.
func (r Request) CountBodyBytes() (total int64) {
	for _, part := range r.Body {
		total += int64(len(part))
	}
	return total
}
