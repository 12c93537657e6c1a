package egress

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"time"
)

// MaxIdleConns is the default of Config.MaxIdleConns.
const MaxIdleConns = 2048

const (
	maxIdleConnsPerHost    = 1000
	maxResponseHeaderBytes = 64 << 10
)

// pool holds the connections of sites that may dial the same addresses.
type pool struct {
	keepAlive   *http.Transport
	noKeepAlive *http.Transport
	http1Only   *http.Transport // also without keep-alive
}

// roundTrip sends r and returns the last attempt with its response or error.
func (p pool) roundTrip(ctx context.Context, dest destination, r Request) (*attempt, *http.Response, error) {
	a := newAttempt(ctx, dest)
	response, err := p.keepAlive.RoundTrip(a.newHTTPRequest(r))
	if err != nil && a.isStaleConnection(err) && !a.isHTTP1Required(err) {
		// Retry once, on a new connection: the other idle connections may also be stale,
		// and a request that crashes the receiver must not be sent on each of them.
		a = newAttempt(ctx, dest)
		response, err = p.noKeepAlive.RoundTrip(a.newHTTPRequest(r))
	}
	if err != nil && a.isHTTP1Required(err) {
		a = newAttempt(ctx, dest)
		response, err = p.http1Only.RoundTrip(a.newHTTPRequest(r))
	}
	return a, response, err
}

func (p pool) close() {
	p.keepAlive.CloseIdleConnections()
	p.noKeepAlive.CloseIdleConnections()
	p.http1Only.CloseIdleConnections()
}

// createPools divides maxIdle: half goes to the per-site pools, if there are any.
func (c *Client) createPools(maxIdle int) {
	c.sitePools, c.identityPools.pools = map[string]pool{}, map[identityKey]*identityPool{}
	for _, rule := range c.guard {
		if rule.site != "" {
			c.sitePools[rule.site] = pool{}
		}
	}
	if len(c.sitePools) > 0 {
		maxIdle /= 2
	}
	c.sharedPool = c.newPool(maxIdle, c.tlsConfig)
	for site := range c.sitePools {
		c.sitePools[site] = c.newPool(maxIdle/len(c.sitePools), c.tlsConfig)
	}
}

// getPool matches site as Rule.appliesTo does, so a site with a rule never uses the shared pool.
func (c *Client) getPool(site string, identity *Identity) pool {
	if identity != nil {
		return c.getIdentityPool(site, identity)
	}
	if len(c.sitePools) > 0 {
		if p, ok := c.sitePools[site]; ok {
			return p
		}
	}
	return c.sharedPool
}

func (c *Client) newPool(maxIdle int, tlsConfig *tls.Config) pool {
	p := pool{
		keepAlive:   c.newTransport(tlsConfig, "h2", "http/1.1"),
		noKeepAlive: c.newTransport(tlsConfig, "h2", "http/1.1"),
		http1Only:   c.newTransport(tlsConfig, "http/1.1"),
	}
	p.keepAlive.MaxIdleConns = max(maxIdle, 1) // 0 would mean no limit
	// Exceeding MaxIdleConnsPerHost closes the newest connection, after its response. Exceeding
	// MaxIdleConns closes the oldest, which in a burst may not have returned its response yet.
	p.keepAlive.MaxIdleConnsPerHost = min(p.keepAlive.MaxIdleConns, maxIdleConnsPerHost)
	p.noKeepAlive.DisableKeepAlives = true
	p.http1Only.DisableKeepAlives = true
	return p
}

func (c *Client) newTransport(tlsConfig *tls.Config, alpnProtocols ...string) *http.Transport {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return c.connect(ctx, tlsConfig, alpnProtocols)
	}
	return &http.Transport{
		DialContext:            dial,
		DialTLSContext:         dial,
		ForceAttemptHTTP2:      true,
		DisableCompression:     true,
		IdleConnTimeout:        90 * time.Second,
		MaxResponseHeaderBytes: maxResponseHeaderBytes,
		// A typical request fits in one write, and a typical response is a few headers.
		WriteBufferSize: 4 << 10,
		ReadBufferSize:  1 << 10,
		HTTP2: &http.HTTP2Config{
			MaxReadFrameSize:          16 << 10,
			MaxReceiveBufferPerStream: maxDrainBytes,
			// All requests to a host share one connection, so a broken one must be detected.
			SendPingTimeout:  15 * time.Second,
			PingTimeout:      10 * time.Second,
			WriteByteTimeout: 30 * time.Second,
		},
	}
}
