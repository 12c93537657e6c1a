package models

import (
	"errors"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

const maxURLLength = 2048

// hostProfile is the IDNA lookup profile, relaxed to accept names such as my_host, as resolvers do.
var hostProfile = idna.New(idna.MapForLookup(), idna.BidiRule(), idna.StrictDomainName(false), idna.CheckHyphens(false))

var (
	hostPattern   = regexp.MustCompile(`^([a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}\.?$`)
	unsafeInQuery = regexp.MustCompile(`[^!-~]`)
	// unsafeInPath matches the characters that RFC 3986 does not allow in a path, except brackets.
	unsafeInPath = regexp.MustCompile(`[^A-Za-z0-9._~!$&'()*+,;=:@/%\[\]-]`)
)

// NormalizeURL returns a receiver's URL as it is stored and sent. It percent-encodes the characters
// that HTTP cannot carry and preserves existing escapes. On an error it returns text unchanged.
func NormalizeURL(text string) (string, error) {
	normalized, err := normalizeURL(TrimInvisible(text))
	if err != nil {
		return text, err
	}
	return normalized, nil
}

var errLongURL = InvalidField("url", "url_too_long", "The URL is over the limit of 2,048 characters.")

func normalizeURL(text string) (string, error) {
	scheme, _, _ := strings.Cut(strings.ToLower(text), "://")
	switch {
	case text == "":
		return "", InvalidField("url", "url_required", "The URL is missing.")
	case len(text) > maxURLLength:
		return "", errLongURL
	case scheme != "https" && scheme != "http":
		return "", InvalidField("url", "url_invalid_scheme", "The URL must start with https://.")
	case strings.ContainsFunc(text, unicode.IsControl):
		return "", InvalidField("url", "url_control_character", "The URL contains a line break, a tab or another control character.")
	case !utf8.ValidString(text):
		return "", InvalidField("url", "url_invalid_encoding", "The URL is not valid UTF-8.")
	case strings.Contains(text, "#"):
		return "", InvalidField("url", "url_has_fragment", `The URL contains "#", and HTTP does not send what follows it: remove that part, or write "#" as %%23.`)
	}
	u, err := url.Parse(text)
	// The messages of net/url quote the URL, which may contain a password.
	if _, ok := errors.AsType[url.EscapeError](err); ok {
		return "", InvalidField("url", "url_invalid_escape", `The URL contains an invalid percent escape: write a literal "%%" as %%25.`)
	}
	if err != nil {
		return "", InvalidField("url", "url_invalid_authority", "The URL has an invalid host or port: check for a space, or an IPv6 address without brackets.")
	}
	if u.User != nil {
		return "", InvalidField("url", "url_has_credentials", "Remove the user name and password from the URL: other credentials are set for it.")
	}
	if u.Host, err = normalizeHost(u.Hostname(), u.Port()); err != nil {
		return "", err
	}
	// net/url ignores a RawPath with any unescaped character and re-encodes Path, which turns %2F into "/".
	u.RawPath = unsafeInPath.ReplaceAllStringFunc(u.RawPath, url.PathEscape)
	u.RawQuery = unsafeInQuery.ReplaceAllStringFunc(u.RawQuery, url.PathEscape)
	if text = u.String(); len(text) > maxURLLength {
		return "", errLongURL
	}
	return text, nil
}

func normalizeHost(host, port string) (string, error) {
	if port != "" {
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
			return "", InvalidField("url", "url_invalid_port", "The URL must have a port from 1 to 65535.")
		}
		port = ":" + port
	}
	if address, err := netip.ParseAddr(host); err == nil && address.Is6() && address.Zone() == "" {
		return "[" + address.String() + "]" + port, nil
	}
	ascii, err := hostProfile.ToASCII(strings.ToValidUTF8(host, " "))
	if err != nil || !hostPattern.MatchString(ascii) {
		return "", InvalidField("url", "url_invalid_host", "The URL needs a host name or address, which %q is not.", host)
	}
	return ascii + port, nil
}
