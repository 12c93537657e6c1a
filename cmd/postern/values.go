package main

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// keyword is one of a few fixed words, in any letter case.
type keyword string

func (k *keyword) UnmarshalText(text []byte) error { //nolint:unparam // encoding.TextUnmarshaler
	*k = keyword(strings.ToLower(strings.TrimSpace(string(text))))
	return nil
}

// retention is how long the history is kept. Zero is for ever.
type retention time.Duration

const day = 24 * time.Hour

var (
	// The unit "m" is rejected: read as minutes where months were meant, it would delete the history.
	retentionPattern = regexp.MustCompile(`^(\d+(?:\.\d+)?) *(s|seconds?|min|minutes?|h|hours?|d|days?|w|weeks?|y|years?)$`)
	retentionUnits   = map[byte]time.Duration{'s': time.Second, 'm': time.Minute, 'h': time.Hour, 'd': day, 'w': 7 * day, 'y': 365 * day}
)

func (r *retention) UnmarshalText(text []byte) error {
	normalized := strings.ToLower(strings.TrimSpace(string(text)))
	if normalized == "forever" {
		*r = 0
		return nil
	}
	parts := retentionPattern.FindStringSubmatch(normalized)
	if parts == nil {
		return fmt.Errorf(`%q is not a period such as 30d, 12h, 90min or "2 weeks", nor the word forever`, text)
	}
	count, _ := strconv.ParseFloat(parts[1], 64) // at worst infinite, which the range check rejects
	period := count * float64(retentionUnits[parts[2][0]])
	if period < float64(time.Second) || period > float64(100*365*day) {
		return errors.New("the period must be from 1 second to 100 years; to keep everything, write forever")
	}
	*r = retention(period)
	return nil
}

// addressRange is a CIDR, or a single address.
type addressRange netip.Prefix

func (r *addressRange) UnmarshalText(text []byte) error {
	normalized := strings.TrimSpace(string(text))
	if address, err := netip.ParseAddr(normalized); err == nil {
		normalized = netip.PrefixFrom(address, address.BitLen()).String()
	}
	prefix, err := netip.ParsePrefix(normalized)
	if err != nil {
		return fmt.Errorf("%q is not an IP address or range, such as 127.0.0.1 or 10.0.0.0/8", text)
	}
	*r = addressRange(prefix.Masked())
	return nil
}

// publicURL is a URL with a scheme, a host and an optional path, which has no trailing slash.
type publicURL struct{ url *url.URL }

var basePathPattern = regexp.MustCompile(`^(/[\w~-][\w.~-]*)*$`)

func (p *publicURL) UnmarshalText(text []byte) error {
	u, err := url.Parse(strings.TrimRight(strings.TrimSpace(string(text)), "/"))
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" || u.User != nil || u.RawQuery+u.Fragment != "" {
		return errors.New("write it as https://HOST, https://HOST:PORT or https://HOST/PATH")
	}
	if !basePathPattern.MatchString(u.EscapedPath()) {
		return fmt.Errorf("the path %q may contain only ASCII letters, digits and - _ . ~ between single slashes", u.Path)
	}
	p.url = &url.URL{Scheme: u.Scheme, Host: strings.ToLower(u.Host), Path: u.Path}
	return nil
}
