package egress

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"time"
)

// Request is one attempt to deliver a body.
type Request struct {
	Site string
	// URL must be normalised, as a stored receiver URL is.
	URL *url.URL
	// Header is modified by Post, which sets Content-Type and User-Agent. HTTP/1.1
	// preserves the case of the names.
	Header http.Header
	// Body must not be modified, even after Post returns: it may still be being written.
	Body []byte
	// Timeout covers everything from the DNS lookup to the response. It must be positive.
	Timeout time.Duration
	// Method and ContentType default to POST and application/json.
	Method, ContentType string
	// Identity, if set, is the client certificate to present.
	Identity *Identity
	// MaxBodyBytes, if positive, selects Result.Body instead of Result.Excerpt.
	MaxBodyBytes int64
}

// Poster is a Client, or a wrapper that adds credentials to its requests.
type Poster interface {
	Post(ctx context.Context, r Request) Result
}

var (
	contentType = []string{"application/json"}
	userAgent   = []string{"Postern"}
)

// Post sends r. Every failure is reported in the Result.
func (c *Client) Post(ctx context.Context, r Request) Result {
	start := time.Now()
	result := c.post(ctx, r)
	result.Duration = time.Since(start)
	return result
}

func (c *Client) post(ctx context.Context, r Request) (result Result) {
	dest, err := parseDestination(r.Site, r.URL)
	if err != nil {
		return NewFailedResult(Blocked, CodeInvalidURL, BlockedPrefix+" "+err.Error())
	}
	if r.Header == nil {
		r.Header = http.Header{}
	}
	r.Header["Content-Type"], r.Header["User-Agent"] = contentType, userAgent
	if r.ContentType != "" && r.ContentType != contentType[0] {
		r.Header["Content-Type"] = []string{r.ContentType}
	}

	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	a, response, err := c.getPool(r.Site, r.Identity).roundTrip(ctx, dest, r)
	defer func() { result.Phases = a.timer.getDurations() }()
	if err != nil {
		// The status decides even if the headers after it are invalid, too large or truncated.
		if status := a.getRecordedStatus(); status != 0 && ctx.Err() == nil {
			return Result{Status: status}
		}
		return a.classifyError(err, r.Timeout)
	}
	defer func() { _ = response.Body.Close() }()
	if response.ProtoMajor == 2 && response.StatusCode < http.StatusMultipleChoices {
		a.waitForRequestWritten()
	}
	if r.MaxBodyBytes > 0 && response.StatusCode >= http.StatusOK { // no timeout would interrupt the body of a 101
		body, err := io.ReadAll(io.LimitReader(response.Body, r.MaxBodyBytes))
		if err != nil {
			return a.classifyError(err, r.Timeout)
		}
		return Result{Status: response.StatusCode, Body: body}
	}
	return readResponse(response, cancel)
}
