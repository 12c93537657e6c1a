package egress

import (
	"context"
	"crypto/tls"
	"net"
	"net/netip"
	"slices"
	"time"

	"postern/models"
)

const (
	// connectionAttemptDelay is the interval between dials to a name's addresses (RFC 8305).
	connectionAttemptDelay = 250 * time.Millisecond
	// maxConcurrentDials limits the sockets that one attempt has open at a time.
	maxConcurrentDials = 8
	// maxAddressesPerFamily limits the dials that one DNS response can cause.
	maxAddressesPerFamily = 32
	// maxBackgroundDials limits the dials that continue after their attempt has ended.
	maxBackgroundDials = 256
)

// DialFunc has the signature and semantics of net.Dialer.DialContext.
type DialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// connect opens every connection to a receiver. It resolves the name once and dials
// only the addresses that the guard permitted, which prevents DNS rebinding.
func (c *Client) connect(ctx context.Context, tlsConfig *tls.Config, alpnProtocols []string) (net.Conn, error) {
	a := attemptFromContext(ctx)
	dest := a.destination
	ctx, cancel := c.newDialContext(ctx, a)
	defer cancel()

	addrs, err := resolveHost(ctx, c.resolver, dest.host)
	if err != nil {
		return nil, err
	}
	if addrs, err = c.guard.filterAddresses(dest, addrs); err != nil {
		return nil, err
	}
	a.timer.beginPhase(models.PhaseConnect)
	conn, err := dialAny(ctx, c.dial, interleaveFamilies(addrs), dest.port)
	if err != nil {
		return nil, err
	}
	conn = resetTolerantConn{conn}
	if !dest.useTLS {
		return newHTTP1Conn(conn), nil
	}
	a.timer.beginPhase(models.PhaseTLS)
	tlsConn, err := startTLS(ctx, conn, tlsConfig, dest.host, alpnProtocols)
	if err != nil {
		return nil, err
	}
	if tlsConn.ConnectionState().NegotiatedProtocol == "h2" {
		return tlsConn, nil
	}
	return newHTTP1Conn(tlsConn), nil
}

// newDialContext restores the attempt's deadline, which net/http removes from a dial's
// context. If the attempt ends first, the dial continues in order to fill the pool,
// unless maxBackgroundDials others already do.
func (c *Client) newDialContext(ctx context.Context, a *attempt) (context.Context, context.CancelFunc) {
	deadline, _ := a.Deadline()
	ctx, cancel := context.WithDeadline(ctx, deadline)
	stop := context.AfterFunc(a.Context, func() {
		select {
		case c.backgroundDials <- struct{}{}:
			<-ctx.Done()
			<-c.backgroundDials
		default:
			cancel()
		}
	})
	return ctx, func() { stop(); cancel() }
}

// interleaveFamilies alternates IPv6 and IPv4 addresses, starting with addrs[0], so that
// a broken route for one family costs a single connectionAttemptDelay.
func interleaveFamilies(addrs []netip.Addr) []netip.Addr {
	var primary, secondary, ordered []netip.Addr
	for _, addr := range addrs {
		if addr.Is4() == addrs[0].Is4() {
			primary = append(primary, addr)
		} else {
			secondary = append(secondary, addr)
		}
	}
	for i := range min(len(addrs), maxAddressesPerFamily) {
		for _, family := range [][]netip.Addr{primary, secondary} {
			if i < len(family) {
				ordered = append(ordered, family[i])
			}
		}
	}
	return ordered
}

// dialAny dials addrs in order and returns the first connection established. The next
// dial starts after connectionAttemptDelay or a failure. At maxConcurrentDials, the
// second oldest dial is cancelled first; the oldest keeps the whole timeout.
func dialAny(ctx context.Context, dial DialFunc, addrs []netip.Addr, port uint16) (net.Conn, error) {
	type dialResult struct {
		index int
		conn  net.Conn
		err   error
	}
	results, returned := make(chan dialResult), make(chan struct{})
	defer close(returned)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	startDial := func(index int) context.CancelFunc {
		dialCtx, cancelDial := context.WithCancel(ctx)
		go func() {
			conn, err := dial(dialCtx, "tcp", netip.AddrPortFrom(addrs[index], port).String())
			select {
			case results <- dialResult{index, conn, err}:
			case <-returned:
				if err == nil {
					_ = conn.Close()
				}
			}
		}()
		return cancelDial
	}

	errs := make([]error, len(addrs))
	var cancels []context.CancelFunc // by index in addrs
	var pendingIndexes []int
	for len(cancels) < len(addrs) || len(pendingIndexes) > 0 {
		var delay <-chan time.Time
		switch next := len(cancels); {
		case next == len(addrs):
		case len(pendingIndexes) == maxConcurrentDials:
			cancels[pendingIndexes[1]]()
		default:
			cancels, pendingIndexes = append(cancels, startDial(next)), append(pendingIndexes, next)
			delay = time.After(connectionAttemptDelay)
		}
		select {
		case <-delay:
		case result := <-results:
			if result.err == nil {
				return result.conn, nil
			}
			errs[result.index] = result.err
			pendingIndexes = slices.DeleteFunc(pendingIndexes, func(index int) bool { return index == result.index })
		}
	}
	return nil, selectDialError(errs)
}

// selectDialError returns the error of the first address in a family that this host can
// reach. Resource exhaustion takes precedence, since that address was never tried.
func selectDialError(errs []error) error {
	index := slices.IndexFunc(errs, isResourceExhausted)
	if index < 0 {
		index = slices.IndexFunc(errs, func(err error) bool { return !isFamilyUnavailable(err) })
	}
	return errs[max(index, 0)]
}
