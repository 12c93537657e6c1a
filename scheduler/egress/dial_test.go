package egress

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/testsupport"
)

func TestPost_BlocksDNSRebinding(t *testing.T) {
	t.Parallel()
	n := newFakeNetwork(t)
	n.servePublic("http/1.1", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Connection", "close") })
	var lookups atomic.Int32
	config := n.newConfig()
	config.Resolver = resolverFunc(func() ([]netip.Addr, error) {
		if lookups.Add(1) == 1 {
			return []netip.Addr{netip.MustParseAddr(publicV4)}, nil
		}
		return []netip.Addr{netip.MustParseAddr("10.0.0.1")}, nil
	})
	client := newClient(t, config)

	assert.Equal(t, http.StatusOK, post(t, client, "https://hooks.example").Status)
	result := post(t, client, "https://hooks.example")
	assert.Equal(t, Blocked, result.Failure)
	assert.Equal(t, BlockedPrefix+" hooks.example resolves to 10.0.0.1, a private address.", result.Error)
	assert.Equal(t, []string{publicV4 + ":443"}, n.listDials())
}

func TestPost_DialsOnlyPermittedAddresses(t *testing.T) {
	t.Parallel()
	tests := []struct {
		url              string
		records, dialled []string
	}{
		{"https://hooks.example", []string{"10.0.0.1"}, nil},
		{"https://hooks.example", []string{"fd00::1"}, nil},
		{"https://hooks.example", []string{"::ffff:10.0.0.1"}, nil},
		{"https://hooks.example", []string{"::1", publicV4}, []string{publicV4 + ":443"}},
		{"https://hooks.example:8443", []string{"10.0.0.1", publicV6}, []string{"[" + publicV6 + "]:8443"}},
		{"https://hooks.example", []string{"64:ff9b::5db8:d822"}, []string{"[64:ff9b::5db8:d822]:443"}},
		{"https://hooks.example", []string{"64:ff9b:1::5db8:d822"}, []string{"[64:ff9b:1::5db8:d822]:443"}},
		{"https://hooks.example", []string{"64:ff9b:1:a00:0:100:5db8:d822"}, nil},
		{"https://hooks.example", []string{"64:ff9b::10.0.0.1"}, nil},
		{"http://hooks.example", []string{"64:ff9b::5db8:d822"}, nil},
		{"http://hooks.example", []string{"64:ff9b::192.168.0.1"}, []string{"[64:ff9b::c0a8:1]:80"}},
		{"http://hooks.example", []string{publicV4}, nil},
		{"http://hooks.example:443", []string{publicV4}, nil},
		{"http://hooks.example", []string{publicV4, "192.168.0.1"}, []string{"192.168.0.1:80"}},
	}
	for _, tt := range tests {
		n := newFakeNetwork(t)
		n.setRecords("hooks.example", tt.records...)
		result := post(t, n.newClient("192.168.0.0/16"), tt.url)
		assert.Equal(t, tt.dialled, n.listDials(), "%+v", tt)
		assert.Equal(t, tt.dialled == nil, result.Failure == Blocked, "%+v", tt)
	}
}

func TestPost_IdleConnectionIsNotSharedWithBlockedSite(t *testing.T) {
	t.Parallel()
	for _, protocol := range protocols {
		n := newFakeNetwork(t)
		n.servePublic(protocol, respondNoContent)
		n.setRecords("hooks.example", "10.0.0.1")
		n.routes["10.0.0.1:443"] = n.routes[publicV4+":443"]
		client := n.newClient("main=10.0.0.1", "shop=10.0.0.2")

		for site, expected := range map[string]Failure{"main": None, "shop": Blocked, "other": Blocked} {
			require.Equal(t, http.StatusNoContent, post(t, client, "https://hooks.example").Status)
			request := newRequest(t, "https://hooks.example")
			request.Site = site
			assert.Equal(t, expected, client.Post(t.Context(), request).Failure, site)
		}
	}
}

func TestPost_FallsBackToReachableAddress(t *testing.T) {
	t.Parallel()
	n := newFakeNetwork(t)
	n.servePublic("http/1.1", respondNoContent)
	n.setRecords("hooks.example", publicV6, "93.184.216.35", publicV4) // unresponsive, refusing, reachable
	config := n.newConfig()
	config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		if address == "["+publicV6+"]:443" {
			<-ctx.Done()
			return nil, ctx.Err()
		}
		return n.dial(ctx, network, address)
	}
	assert.Equal(t, http.StatusNoContent, post(t, newClient(t, config), "https://hooks.example").Status)
}

func TestPost_TimeoutCancelsHandshake(t *testing.T) {
	t.Parallel()
	clientConn, serverConn := net.Pipe()
	closed := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, serverConn)
		close(closed)
	}()
	config := newFakeNetwork(t).newConfig()
	config.Dial = func(context.Context, string, string) (net.Conn, error) { return clientConn, nil }
	request := newRequest(t, "https://"+publicV4)
	request.Timeout = 300 * time.Millisecond

	assert.Equal(t, "Timed out: no connection within 300ms", newClient(t, config).Post(t.Context(), request).Error)
	waitForSignal(t, closed, "the connection to close")
}

func TestPost_LimitsBackgroundDials(t *testing.T) {
	t.Parallel()
	var activeDials atomic.Int32
	config := newFakeNetwork(t).newConfig()
	config.Dial = func(ctx context.Context, _, _ string) (net.Conn, error) {
		activeDials.Add(1)
		defer activeDials.Add(-1)
		<-ctx.Done()
		return nil, ctx.Err()
	}
	client := newClient(t, config)
	waitForDialCount := func(expected int32) {
		testsupport.WaitUntil(t, fmt.Sprintf("%d active dials", expected), func() bool { return activeDials.Load() == expected })
	}
	ctx, cancel := context.WithCancel(t.Context())
	var posts sync.WaitGroup
	for range maxBackgroundDials + 10 {
		request := newRequest(t, "https://"+publicV4)
		request.Timeout = time.Hour
		posts.Go(func() { assert.Contains(t, client.Post(ctx, request).Error, "cancelled") })
	}
	waitForDialCount(maxBackgroundDials + 10)
	cancel()
	posts.Wait()
	waitForDialCount(maxBackgroundDials)
	client.Close()
	waitForDialCount(0)
}

type resolverFunc func() ([]netip.Addr, error)

func (f resolverFunc) LookupNetIP(context.Context, string, string) ([]netip.Addr, error) { return f() }

func TestPost_DistinguishesUnknownHostFromResolverOutage(t *testing.T) {
	t.Parallel()
	unknown := newFakeNetwork(t)
	outage := resolverFunc(func() ([]netip.Addr, error) { return nil, &net.DNSError{IsTemporary: true} })
	const noSuchHost, noResponse = "No such host: hooks.example", "The DNS resolver returned no usable response for hooks.example"
	tests := []struct {
		resolver Resolver
		failure  Failure
		message  string
	}{
		{confirmingResolver{lenient: unknown, strict: unknown}, UnknownHost, noSuchHost},
		{confirmingResolver{lenient: unknown, strict: outage}, Transport, noResponse},
		{confirmingResolver{lenient: outage, strict: unknown}, Transport, noResponse},
	}
	for _, tt := range tests {
		config := unknown.newConfig()
		config.Resolver = tt.resolver
		result := post(t, newClient(t, config), "https://hooks.example")
		assert.Equal(t, tt.failure, result.Failure)
		assert.Equal(t, tt.message, result.Error)
	}
}

func TestPost_SendsNormalizedURL(t *testing.T) {
	t.Parallel()
	n := newFakeNetwork(t)
	n.serve("10.0.0.1:81", nil, func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Host+r.RequestURI) })
	n.setRecords("my_host", "10.0.0.1")
	n.setRecords("xn--bcher-kva.example", "10.0.0.1")
	client := n.newClient("10.0.0.1")
	for target, expected := range map[string]string{
		"HTTP://my_host:81":                         "my_host:81/",
		"http://BÜCHER.example:81/a?b=c":            "xn--bcher-kva.example:81/a?b=c",
		"http://bu\u0308cher.example:81/ü":          "xn--bcher-kva.example:81/%C3%BC",
		"http://my_host:81/run/Night Build/rel%2F4": "my_host:81/run/Night%20Build/rel%2F4",
		"http://10.1:81/":                           "10.1:81/",
		"http://my_host:81/a b?c=d e&f=ü%21":        "my_host:81/a%20b?c=d%20e&f=%C3%BC%21",
	} {
		normalized, err := models.NormalizeURL(target)
		require.NoError(t, err)
		assert.Equal(t, expected, post(t, client, normalized).Excerpt)
	}
}

func TestPost_MixedCaseSlugUsesItsOwnRuleAndPool(t *testing.T) {
	t.Parallel()
	n := newFakeNetwork(t)
	n.serve("10.0.0.1:80", nil, respondNoContent)
	client := n.newClient("org_Xy7=10.0.0.1")
	request := newRequest(t, "http://10.0.0.1")
	request.Site = "org_Xy7"
	assert.Equal(t, http.StatusNoContent, client.Post(t.Context(), request).Status)
	assert.Equal(t, Blocked, post(t, client, "http://10.0.0.1").Failure)
}

// listAddresses returns 10.0.0.0, 10.0.0.1 and so on, so that the last octet is the index.
func listAddresses(count int) (addrs []netip.Addr) {
	for i := range count {
		addrs = append(addrs, netip.AddrFrom4([4]byte{10, 0, 0, byte(i)}))
	}
	return addrs
}

func TestDialAny_ReachesLastAddressWithBoundedSockets(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var activeDials atomic.Int32
		dial := func(ctx context.Context, _, address string) (net.Conn, error) {
			assert.LessOrEqual(t, activeDials.Add(1), int32(maxConcurrentDials))
			defer activeDials.Add(-1)
			if address == "10.0.0.19:443" {
				conn, _ := net.Pipe()
				return conn, nil
			}
			<-ctx.Done()
			return nil, ctx.Err()
		}
		start := time.Now()
		conn, err := dialAny(t.Context(), dial, interleaveFamilies(listAddresses(20)), 443)
		require.NoError(t, err)
		require.NoError(t, conn.Close())
		assert.Equal(t, 19*connectionAttemptDelay, time.Since(start))
	})
}

func TestDialAny_ReportsPrimaryAddressError(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct{ primary, secondary, expected syscall.Errno }{
		{syscall.ECONNREFUSED, syscall.EHOSTUNREACH, syscall.ECONNREFUSED},
		{syscall.ENETUNREACH, syscall.ECONNREFUSED, syscall.ECONNREFUSED},
		{syscall.ENETUNREACH, syscall.EAFNOSUPPORT, syscall.ENETUNREACH},
		{syscall.ECONNREFUSED, syscall.EMFILE, syscall.EMFILE},
	} {
		synctest.Test(t, func(t *testing.T) {
			dial := func(_ context.Context, _, address string) (net.Conn, error) {
				if address != "10.0.0.0:443" {
					return nil, newDialError(tt.secondary)
				}
				<-time.After(2 * connectionAttemptDelay) // fake clock
				return nil, newDialError(tt.primary)
			}
			_, err := dialAny(t.Context(), dial, listAddresses(2), 443)
			assert.ErrorIs(t, err, tt.expected)
		})
	}
}
