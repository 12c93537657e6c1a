package listen

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"postern/models"
)

const (
	// forwardTimeout is the longest timeout that a receiver can have.
	forwardTimeout = 2 * time.Minute
	probeTimeout   = 2 * time.Second
)

// shortTargetPattern matches a --forward value without a scheme: "3000", ":3000/hooks" or "localhost:3000".
var shortTargetPattern = regexp.MustCompile(`^(?::?|([\w.-]+):)(\d+(?:/.*)?)$`)

// forwarder sends fetched items to the --forward target, without a proxy or redirects.
type forwarder struct {
	url  *url.URL
	http *http.Client
}

func newForwarder(target string) (*forwarder, error) {
	if match := shortTargetPattern.FindStringSubmatch(models.TrimInvisible(target)); match != nil {
		target = "http://" + cmp.Or(match[1], "localhost") + ":" + match[2]
	}
	address, err := parseHTTPURL(target)
	if err != nil {
		return nil, fmt.Errorf("--forward: %w", err)
	}
	// A development server restarts often, which would fail a request on a reused connection.
	transport := &http.Transport{DisableKeepAlives: true}
	return &forwarder{address, &http.Client{Transport: transport, Timeout: forwardTimeout, CheckRedirect: refuseRedirect}}, nil
}

// probeTarget returns an error unless the target accepts a TCP connection.
func (f *forwarder) probeTarget(ctx context.Context) error {
	dialer := net.Dialer{Timeout: probeTimeout}
	conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(f.url.Hostname(), cmp.Or(f.url.Port(), f.url.Scheme)))
	if err != nil {
		return err
	}
	return conn.Close()
}

func (f *forwarder) forwardItem(ctx context.Context, item models.PolledItem) (status int, err error) {
	request, err := buildItemRequest(ctx, item, f.url.String())
	if err != nil {
		return 0, err
	}
	response, err := f.http.Do(request)
	if err != nil {
		return 0, unwrapURLError(err)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, maxPrintedBodyBytes) // the status alone decides
	return response.StatusCode, nil
}

func buildItemRequest(ctx context.Context, item models.PolledItem, target string) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, item.Method, target, strings.NewReader(item.Body))
	if err != nil {
		return nil, err
	}
	for name, value := range item.Headers {
		request.Header.Set(name, value)
	}
	return request, nil
}
