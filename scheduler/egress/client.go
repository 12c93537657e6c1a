// Package egress is the HTTP client for all requests to receivers. It dials only
// addresses that the address guard permits, follows no redirects, and reports
// every outcome as a Result of bounded size.
package egress

import (
	"cmp"
	"crypto/tls"
	"net"
	"net/url"
	"slices"
)

// Config configures a Client. The zero value permits only HTTPS to public addresses.
type Config struct {
	// Allow lists address ranges that the guard would otherwise block.
	Allow []Rule
	// Proxy is an HTTP or HTTPS proxy that accepts CONNECT, with optional
	// credentials. The guard checks the receiver's address, not the proxy's.
	Proxy *url.URL
	// CAFile is a PEM file of certificate authorities to trust in addition to the system's.
	CAFile string
	// MaxIdleConns limits the idle connections to all receivers; 0 means 2,048.
	MaxIdleConns int

	// Resolver and Dial replace the network in tests.
	Resolver Resolver
	Dial     DialFunc
}

// Client sends requests to receivers. It is safe for concurrent use.
type Client struct {
	guard           guard
	resolver        Resolver
	dial            DialFunc
	tlsConfig       *tls.Config
	backgroundDials chan struct{} // semaphore

	// A site with its own rule has its own pool, so that no other site can reuse its
	// connections. All other sites may dial the same addresses.
	sharedPool pool
	sitePools  map[string]pool
	// A request with a client certificate uses neither.
	identityPools identityPools
}

// New returns a Client. It returns an error if config.Proxy or config.CAFile is invalid.
func New(config Config) (*Client, error) {
	tlsConfig, err := newTLSConfig(config.CAFile)
	if err != nil {
		return nil, err
	}
	c := &Client{
		guard:           slices.Clone(config.Allow),
		resolver:        config.Resolver,
		dial:            config.Dial,
		tlsConfig:       tlsConfig,
		backgroundDials: make(chan struct{}, maxBackgroundDials),
	}
	if c.resolver == nil {
		// PreferGo, because getaddrinfo can report a lack of file descriptors as an unknown name.
		c.resolver = confirmingResolver{lenient: net.DefaultResolver, strict: &net.Resolver{PreferGo: true, StrictErrors: true}}
	}
	if c.dial == nil {
		c.dial = new(net.Dialer).DialContext
	}
	c.dial = detectPortExhaustion(c.dial)
	if config.Proxy != nil {
		if err := checkProxyURL(config.Proxy); err != nil {
			return nil, err
		}
		c.dial = proxy{url: config.Proxy, dial: c.dial, tlsConfig: tlsConfig}.dialTunnel
	}
	c.createPools(cmp.Or(config.MaxIdleConns, MaxIdleConns))
	return c, nil
}

// Close closes idle connections and cancels background dials. Call it after every Post has returned.
func (c *Client) Close() {
	c.sharedPool.close()
	c.identityPools.close()
	for _, p := range c.sitePools {
		p.close()
	}
}
