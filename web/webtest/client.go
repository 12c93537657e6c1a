package webtest

import (
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
)

// Client sends requests with one browser's cookies. It does not follow redirects.
type Client struct {
	// Header is sent with every request.
	Header  http.Header
	app     *App
	cookies map[string]*http.Cookie
}

// Response is an HTTP response with its body fully read.
type Response struct {
	Status int
	Header http.Header
	Body   string
}

// NewClient returns a client with no cookies.
func (a *App) NewClient() *Client {
	return &Client{app: a, Header: http.Header{}, cookies: map[string]*http.Cookie{}}
}

// WithHTMX returns a client that shares the cookies and sends HX-Request.
func (c *Client) WithHTMX() *Client {
	partial := &Client{app: c.app, Header: c.Header.Clone(), cookies: c.cookies}
	partial.Header.Set("HX-Request", "true")
	return partial
}

// Origin is the URL of the app that the client visits.
func (c *Client) Origin() string { return c.app.URL }

// Cookies lists the cookies that the client holds.
func (c *Client) Cookies() []*http.Cookie { return slices.Collect(maps.Values(c.cookies)) }

// Get sends a GET request for path.
func (c *Client) Get(path string) Response {
	c.app.t.Helper()
	return c.Do(http.MethodGet, path, nil)
}

// Post submits a form to path. fields alternates names and values.
func (c *Client) Post(path string, fields ...string) Response {
	c.app.t.Helper()
	form := url.Values{}
	for pair := range slices.Chunk(fields, 2) {
		form.Add(pair[0], pair[1])
	}
	return c.Do(http.MethodPost, path, form)
}

// Do sends a request with a form as its body.
func (c *Client) Do(method, path string, form url.Values) Response {
	t := c.app.t
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, c.app.URL+path, strings.NewReader(form.Encode()))
	require.NoError(t, err)
	request.Header = c.Header.Clone()
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for _, cookie := range c.cookies {
		request.AddCookie(cookie)
	}
	response, err := transport.RoundTrip(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	for _, cookie := range response.Cookies() {
		if c.cookies[cookie.Name] = cookie; cookie.MaxAge < 0 {
			delete(c.cookies, cookie.Name)
		}
	}
	return Response{Status: response.StatusCode, Header: response.Header, Body: string(body)}
}

// transport is separate from http.DefaultTransport, whose idle connections httptest.Server.Close closes.
var transport = &http.Transport{}
