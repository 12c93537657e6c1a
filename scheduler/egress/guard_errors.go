package egress

import (
	"fmt"
	"net/netip"

	"postern/models"
)

// plainHTTPError is for a host name under http:// that no rule can match.
type plainHTTPError struct{ dest destination }

func (e plainHTTPError) Error() string { return e.ToPublicError().Error() }

func (e plainHTTPError) ToPublicError() *models.Error {
	return models.InvalidField("url", "destination_plain_http", "Blocked SSRF destination: plain HTTP is not allowed. Use https://.%s",
		models.OperatorHint{Text: e.GetOperatorHint()})
}

func (e plainHTTPError) GetOperatorHint() string {
	return fmt.Sprintf("%s %s=CIDR:%d, where CIDR contains the address of %s", operatorHintPrefix, e.dest.site, e.dest.port, e.dest.host)
}

const operatorHintPrefix = "To allow it, start Postern with --allow-destination"

// blockedError names a blocked address. Tenants read its text, so only GetOperatorHint names a flag.
type blockedError struct {
	dest destination
	addr netip.Addr
}

func (e blockedError) Error() string { return e.ToPublicError().Error() }

func (e blockedError) GetOperatorHint() string {
	addr := e.addr.Unmap()
	return operatorHintPrefix + " " + Rule{site: e.dest.site, prefix: netip.PrefixFrom(addr, addr.BitLen()), port: e.dest.port}.String()
}

// ToPublicError has a whole sentence for each class of address, so that each can be translated.
func (e blockedError) ToPublicError() *models.Error {
	hint := models.OperatorHint{Text: e.GetOperatorHint()}
	if e.dest.host == e.addr.String() {
		return newBlockedAddressError(e.addr, hint)
	}
	return newBlockedHostError(e.dest.host, e.addr, hint)
}

func newBlockedAddressError(addr netip.Addr, hint models.OperatorHint) *models.Error {
	switch {
	case addr.Is4In6():
		return models.InvalidField("url", "blocked_address_mapped", "Blocked SSRF destination: %s is an IPv4 address in IPv6 form. Write it as %s.%s", addr, addr.Unmap(), hint)
	case addr.IsLoopback():
		return models.InvalidField("url", "blocked_address_loopback", "Blocked SSRF destination: %s is a loopback address.%s", addr, hint)
	case addr.IsPrivate():
		return models.InvalidField("url", "blocked_address_private", "Blocked SSRF destination: %s is a private address.%s", addr, hint)
	case addr.IsLinkLocalUnicast():
		return models.InvalidField("url", "blocked_address_link_local", "Blocked SSRF destination: %s is a link-local address.%s", addr, hint)
	case isPublic(addr):
		return models.InvalidField("url", "blocked_address_public_http", "Blocked SSRF destination: %s is a public address, which requires HTTPS. Use https://.%s", addr, hint)
	default:
		return models.InvalidField("url", "blocked_address_reserved", "Blocked SSRF destination: %s is a reserved address.%s", addr, hint)
	}
}

func newBlockedHostError(host string, addr netip.Addr, hint models.OperatorHint) *models.Error {
	switch {
	case addr.Is4In6():
		return models.InvalidField("url", "blocked_host_mapped", "Blocked SSRF destination: %s resolves to %s, an IPv4 address in IPv6 form. Write it as %s.%s", host, addr, addr.Unmap(), hint)
	case addr.IsLoopback():
		return models.InvalidField("url", "blocked_host_loopback", "Blocked SSRF destination: %s resolves to %s, a loopback address.%s", host, addr, hint)
	case addr.IsPrivate():
		return models.InvalidField("url", "blocked_host_private", "Blocked SSRF destination: %s resolves to %s, a private address.%s", host, addr, hint)
	case addr.IsLinkLocalUnicast():
		return models.InvalidField("url", "blocked_host_link_local", "Blocked SSRF destination: %s resolves to %s, a link-local address.%s", host, addr, hint)
	case isPublic(addr):
		return models.InvalidField("url", "blocked_host_public_http", "Blocked SSRF destination: %s resolves to %s, a public address, which requires HTTPS. Use https://.%s", host, addr, hint)
	default:
		return models.InvalidField("url", "blocked_host_reserved", "Blocked SSRF destination: %s resolves to %s, a reserved address.%s", host, addr, hint)
	}
}

// invalidAddressError is for a host that ends in a number, but is not an IP address.
type invalidAddressError struct{ host string }

func (e invalidAddressError) Error() string { return e.ToPublicError().Error() }

func (e invalidAddressError) ToPublicError() *models.Error {
	return models.InvalidField("url", "url_invalid_address", "%q is not a valid IP address", e.host)
}
