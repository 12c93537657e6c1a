package egress

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"postern/models"

	"golang.org/x/net/idna"
)

// Resolver finds the addresses of a host name. *net.Resolver is one.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// confirmingResolver repeats a lookup with strict before it reports an unknown name.
// A lenient lookup succeeds if either the A or the AAAA query does, but can report
// a failed A query and an empty AAAA response as "no such host"; a strict one cannot.
type confirmingResolver struct{ lenient, strict Resolver }

func (r confirmingResolver) LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error) {
	addrs, err := r.lenient.LookupNetIP(ctx, network, host)
	if isNoSuchHost(err) {
		return r.strict.LookupNetIP(ctx, network, host)
	}
	return addrs, err
}

func isNoSuchHost(err error) bool {
	dnsErr, ok := errors.AsType[*net.DNSError](err)
	return ok && dnsErr.IsNotFound
}

// lookupError is a failure to resolve the receiver's name, as opposed to the proxy's.
type lookupError struct {
	host     string
	notFound bool // the name does not exist; otherwise the resolver failed
	cause    error
}

func (e lookupError) Unwrap() error { return e.cause }

func (e lookupError) Error() string {
	if e.notFound {
		return "No such host: " + e.host
	}
	return "The DNS resolver returned no usable response for " + e.host
}

// resolveHost returns at least one address for host.
func resolveHost(ctx context.Context, resolver Resolver, host string) ([]netip.Addr, error) {
	if addrs, err := parseLiteralHost(host); err != nil || len(addrs) > 0 {
		return addrs, err
	}
	if a := attemptFromContext(ctx); a != nil {
		a.timer.beginPhase(models.PhaseDNS)
	}
	found, err := resolver.LookupNetIP(ctx, "ip", host)
	if err != nil || len(found) == 0 {
		return nil, lookupError{host: host, notFound: err == nil || isNoSuchHost(err), cause: err}
	}
	addrs := make([]netip.Addr, len(found))
	for i, addr := range found {
		addrs[i] = addr.Unmap() // package net reports some IPv4 addresses in mapped form
	}
	return addrs, nil
}

// toASCIIHost converts host to Punycode. ASCII is returned unchanged, because names
// such as my_host work in practice although IDNA forbids them.
func toASCIIHost(host string) (string, error) {
	if isASCII(host) {
		return host, nil
	}
	ascii, err := idna.Lookup.ToASCII(host)
	if err != nil || ascii == "" {
		return "", fmt.Errorf("%q is not a valid international host name", host)
	}
	return ascii, nil
}

func isASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r > unicode.MaxASCII })
}

// endsInNumber is the WHATWG URL test that distinguishes an IPv4 address from a name.
var endsInNumber = regexp.MustCompile(`(^|\.)([0-9]+|0x[0-9a-f]*)$`)

// parseLiteralHost returns the addresses of a host that needs no DNS: localhost,
// or an address in any notation. For other names it returns none.
func parseLiteralHost(host string) ([]netip.Addr, error) {
	if addr, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{addr}, nil
	}
	name := strings.TrimSuffix(strings.ToLower(host), ".")
	if name == "localhost" || strings.HasSuffix(name, ".localhost") {
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}, nil
	}
	if !endsInNumber.MatchString(name) && !strings.Contains(name, ":") {
		return nil, nil
	}
	addr, ok := parseLegacyIPv4(name)
	if !ok {
		return nil, invalidAddressError{host}
	}
	return []netip.Addr{addr}, nil
}

// parseLegacyIPv4 parses the notations of inet_aton: up to four decimal, octal or
// hex numbers, the last of which fills the remaining bytes, as in 0x7f.1.
func parseLegacyIPv4(s string) (netip.Addr, bool) {
	parts := strings.Split(s, ".")
	if len(parts) > 4 {
		return netip.Addr{}, false
	}
	var value uint64
	for i, part := range parts {
		bits := 8
		if i == len(parts)-1 {
			bits = 32 - 8*i
		}
		number, err := strconv.ParseUint(part, 0, bits)
		if err != nil || !endsInNumber.MatchString(part) { // ParseUint also accepts 0b1 and 1_0
			return netip.Addr{}, false
		}
		value = value<<bits | number
	}
	return netip.AddrFromSlice(binary.BigEndian.AppendUint64(nil, value)[4:])
}
