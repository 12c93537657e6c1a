package egress

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

// Rule allows a range of addresses, including over plain HTTP. The zero Rule allows nothing.
type Rule struct {
	site   string // an exact slug; empty for every site
	prefix netip.Prefix
	port   uint16 // 0 for every port
}

var slugPattern = regexp.MustCompile(`^(_operator|[A-Za-z0-9][A-Za-z0-9_.-]*)$`)

// ParseRule parses [SITE=]CIDR[:PORT]. A single address may replace the CIDR;
// if it is IPv6, it needs brackets to be followed by a port.
func ParseRule(s string) (Rule, error) {
	rule, err := parseRule(s)
	if err != nil {
		return Rule{}, fmt.Errorf("%q is not [SITE=]CIDR[:PORT]: %w", s, err)
	}
	return rule, nil
}

func parseRule(s string) (rule Rule, err error) {
	if site, rest, found := strings.Cut(s, "="); found {
		rule.site, s = strings.TrimSpace(site), rest
		if !slugPattern.MatchString(rule.site) {
			return rule, errors.New("the part before = must be a site's slug")
		}
	}
	// A colon starts the port unless it lies inside an IPv6 address.
	if colon := strings.LastIndex(s, ":"); colon >= 0 &&
		(strings.Count(s, ":") == 1 || strings.ContainsAny(s[:colon], "/]")) {
		if rule.port, err = parsePort(strings.TrimSpace(s[colon+1:])); err != nil {
			return rule, err
		}
		s = s[:colon]
	}
	rule.prefix, err = parseRange(s)
	return rule, err
}

func parseRange(s string) (netip.Prefix, error) {
	const padding = "[] \t\r\n"
	address, bits, isRange := strings.Cut(s, "/")
	addr, err := netip.ParseAddr(strings.Trim(address, padding))
	if err != nil || addr.Zone() != "" {
		return netip.Prefix{}, errors.New("it needs an IP address or range, such as 127.0.0.1, 10.0.0.0/8 or fd00::/8")
	}
	if addr.Is4In6() {
		return netip.Prefix{}, fmt.Errorf("write the address as plain IPv4, %s", addr.Unmap())
	}
	if !isRange {
		return netip.PrefixFrom(addr, addr.BitLen()), nil
	}
	length, err := strconv.ParseUint(strings.Trim(bits, padding), 10, 8)
	if err != nil || int(length) > addr.BitLen() {
		return netip.Prefix{}, fmt.Errorf("the number after / must be from 0 to %d", addr.BitLen())
	}
	return addr.Prefix(int(length))
}

func parsePort(s string) (uint16, error) {
	port, err := strconv.ParseUint(s, 10, 16)
	if err != nil || port == 0 {
		return 0, errors.New("the port must be a number from 1 to 65535")
	}
	return uint16(port), nil
}

// UnmarshalText lets a Rule be a command-line flag.
func (r *Rule) UnmarshalText(text []byte) (err error) {
	*r, err = ParseRule(string(text))
	return err
}

// String returns the rule in the syntax of ParseRule.
func (r Rule) String() string {
	s := r.prefix.String()
	if r.site != "" {
		s = r.site + "=" + s
	}
	if r.port != 0 {
		s += ":" + strconv.Itoa(int(r.port))
	}
	return s
}

// Site returns the slug that the rule is limited to, or "" if it applies to every site.
func (r Rule) Site() string { return r.site }

// appliesTo reports whether the rule is for site and port.
func (r Rule) appliesTo(site string, port uint16) bool {
	return (r.site == "" || r.site == site) && (r.port == 0 || r.port == port)
}
