package settings

import (
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/idna"

	"postern/models"
)

// maxOriginBytes bounds the joined origins, because proxies limit a response's headers to as little as 4 KiB.
const maxOriginBytes = 2000

// hostPattern is the host-part of a content security policy, which has no IPv6 literals.
var hostPattern = regexp.MustCompile(`^[a-z0-9-]+(\.[a-z0-9-]+)*$`)

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// normalizeOrigins returns each origin as a source of frame-ancestors, without blank and repeated ones.
func normalizeOrigins(texts []string) ([]string, error) {
	origins := []string{}
	for _, text := range texts {
		if text = models.TrimInvisible(text); text == "" {
			continue
		}
		origin, isValid := normalizeOrigin(text)
		if !isValid {
			return nil, models.InvalidField("portal_origins", "invalid_origin", "%.140q is not an origin. Give a scheme and a host name without a path, as in https://app.example.com or https://*.example.com.", text)
		}
		if !slices.Contains(origins, origin) {
			origins = append(origins, origin)
		}
		if len(strings.Join(origins, " ")) > maxOriginBytes {
			return nil, models.InvalidField("portal_origins", "too_many_origins", "The origins are over the limit of %d characters in total. A wildcard, as in https://*.example.com, covers many.", maxOriginBytes)
		}
	}
	return origins, nil
}

func normalizeOrigin(text string) (origin string, isValid bool) {
	parsed, err := url.Parse(text)
	if err != nil || defaultPorts[parsed.Scheme] == "" || parsed.User != nil || strings.Trim(parsed.Path, "/")+parsed.RawQuery+parsed.Fragment != "" {
		return "", false
	}
	host, hasWildcard := strings.CutPrefix(parsed.Hostname(), "*.")
	if host, err = idna.Lookup.ToASCII(host); err != nil || !hostPattern.MatchString(host) {
		return "", false
	}
	if hasWildcard {
		if !strings.Contains(host, ".") && host != "localhost" { // a whole top-level domain
			return "", false
		}
		host = "*." + host
	}
	if port := parsed.Port(); port != "" && port != defaultPorts[parsed.Scheme] {
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			return "", false
		}
		host += ":" + port
	}
	return parsed.Scheme + "://" + host, true
}
