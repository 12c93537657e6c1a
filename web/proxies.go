package web

import (
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"
)

// trustedProxies are the address ranges of --trusted-proxy.
type trustedProxies []netip.Prefix

// newSchemeExtractor trusts X-Forwarded-Proto from these proxies, and also from loopback and private peers, as
// Echo does by default: a false value affects only the response to its sender.
func (p trustedProxies) newSchemeExtractor() echo.SchemeExtractor {
	var options []echo.TrustOption
	for _, prefix := range p {
		options = append(options, echo.TrustIPRange(&net.IPNet{
			IP: prefix.Masked().Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen()),
		}))
	}
	return echo.ExtractSchemeFromHeaders(options...)
}

// extractClientIP returns the nearest hop that is not a trusted proxy. It never parses what lies beyond
// that hop in X-Forwarded-For, which the client controls. Echo's extractor rejects entries with a port.
func (p trustedProxies) extractClientIP(request *http.Request) string {
	client := parseHop(request.RemoteAddr)
	hops := strings.Split(strings.Join(request.Header.Values(echo.HeaderXForwardedFor), ","), ",")
	for _, hop := range slices.Backward(hops) {
		addr := parseHop(hop)
		if !addr.IsValid() || !slices.ContainsFunc(p, func(prefix netip.Prefix) bool { return prefix.Contains(client) }) {
			break
		}
		client = addr
	}
	return client.String()
}

// parseHop parses an IP address with optional brackets and port. It returns the zero Addr for other text.
func parseHop(text string) netip.Addr {
	text = strings.TrimSpace(text)
	if host, _, err := net.SplitHostPort(text); err == nil {
		text = host
	}
	addr, _ := netip.ParseAddr(strings.Trim(text, "[]"))
	return addr.Unmap().WithZone("")
}
