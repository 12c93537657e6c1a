package egress

import (
	"cmp"
	"errors"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"code.dny.dev/ssrf"
)

// BlockedPrefix starts the message of every destination that the guard blocks.
const BlockedPrefix = "Blocked SSRF destination:"

var (
	// azureHost is Azure's internal platform endpoint, which is in a public range.
	azureHost       = netip.MustParsePrefix("168.63.129.16/32")
	publicAddresses = ssrf.New(ssrf.WithDeniedV4Prefixes(azureHost))
	// nat64Prefixes are the well-known (RFC 6052) and local-use (RFC 8215) prefixes. The last
	// 32 bits of an address in them are the IPv4 address that the gateway connects to.
	nat64Prefixes = []netip.Prefix{netip.MustParsePrefix("64:ff9b::/96"), netip.MustParsePrefix("64:ff9b:1::/96")}
)

// destination is the host and port that a site sends a request to.
type destination struct {
	site   string
	host   string // ASCII; a name or an address
	port   uint16
	useTLS bool
}

// guard decides which addresses a site may dial.
type guard []Rule

// filterAddresses returns the elements of addrs that may be dialled, or
// a blockedError if there are none. addrs must not be empty.
func (g guard) filterAddresses(dest destination, addrs []netip.Addr) ([]netip.Addr, error) {
	permitted := slices.DeleteFunc(slices.Clone(addrs), func(addr netip.Addr) bool { return !g.isPermitted(dest, addr) })
	if len(permitted) == 0 {
		return nil, blockedError{dest, unwrapNAT64(addrs[0].WithZone(""))}
	}
	return permitted, nil
}

func (g guard) isPermitted(dest destination, addr netip.Addr) bool {
	if addr.Is4In6() {
		return false // otherwise a wide IPv6 rule would also allow IPv4
	}
	addr = addr.WithZone("")
	target := unwrapNAT64(addr)
	if dest.useTLS && isPublic(target) {
		return true
	}
	return slices.ContainsFunc(g, func(r Rule) bool {
		// An IPv6 rule matches a NAT64 address only if it lies within the NAT64 prefix.
		matches := r.prefix.Contains(target) || (r.prefix.Bits() >= 96 && r.prefix.Contains(addr))
		return matches && r.appliesTo(dest.site, dest.port)
	})
}

// unwrapNAT64 returns the IPv4 address embedded in a NAT64 address, and any other addr unchanged.
func unwrapNAT64(addr netip.Addr) netip.Addr {
	if !slices.ContainsFunc(nat64Prefixes, func(prefix netip.Prefix) bool { return prefix.Contains(addr) }) {
		return addr
	}
	octets := addr.As16()
	return netip.AddrFrom4([4]byte(octets[12:]))
}

func isPublic(addr netip.Addr) bool { return addr.IsValid() && publicAddresses.SafeAddr(addr) == nil }

// CheckURL returns an error if u is invalid or is blocked regardless of DNS.
// If a flag would allow u, the error has a GetOperatorHint method that names it.
func (c *Client) CheckURL(site string, u *url.URL) error {
	dest, err := parseDestination(site, u)
	if err != nil {
		return err
	}
	addrs, err := parseLiteralHost(dest.host)
	if err != nil {
		return err
	}
	if len(addrs) > 0 {
		_, err = c.guard.filterAddresses(dest, addrs)
		return err
	}
	if dest.useTLS || slices.ContainsFunc(c.guard, func(r Rule) bool { return r.appliesTo(site, dest.port) }) {
		return nil
	}
	return plainHTTPError{dest}
}

func parseDestination(site string, u *url.URL) (dest destination, err error) {
	dest = destination{site: site, useTLS: u.Scheme == "https"}
	switch {
	case !dest.useTLS && u.Scheme != "http":
		return dest, errors.New("the URL must start with https://")
	case u.Hostname() == "":
		return dest, errors.New("the URL has no host")
	case u.User != nil:
		return dest, errors.New("the URL must not contain a user name or password")
	}
	if dest.port, err = parsePort(getPort(u)); err != nil {
		return dest, err
	}
	dest.host, err = toASCIIHost(u.Hostname())
	return dest, err
}

func getPort(u *url.URL) string {
	if u.Scheme == "https" {
		return cmp.Or(u.Port(), "443")
	}
	return cmp.Or(u.Port(), "80")
}

// trimDefaultPort returns the value of the Host header, which omits the scheme's default port.
func trimDefaultPort(u *url.URL) string {
	if u.Scheme == "https" {
		return strings.TrimSuffix(u.Host, ":443")
	}
	return strings.TrimSuffix(u.Host, ":80")
}
