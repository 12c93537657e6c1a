package redact

import (
	"net/url"
	"regexp"
	"strings"
)

// Path segments and query values of at least these lengths are redacted even if they look like words.
const (
	minWordSegmentLength = 12
	minWordValueLength   = 8
)

var (
	wordPattern = regexp.MustCompile(`^[a-z._-]*$`)
	// originPattern also matches what net/url rejects, such as a Location header with an invalid escape.
	originPattern = regexp.MustCompile(`^(?i)([a-z][a-z0-9+.-]*:)?//(?:[^/?#\\]*@)?([^/?#\\\s]*)`)
)

// GetOrigin returns the scheme, host and port of an absolute URL.
func GetOrigin(rawURL string) string { return ResolveOrigin("", rawURL) }

// ResolveOrigin returns the origin of reference, which may be relative to a URL with the origin baseOrigin.
func ResolveOrigin(baseOrigin, reference string) string {
	match := originPattern.FindStringSubmatch(reference)
	if match == nil {
		return baseOrigin
	}
	scheme := match[1]
	if scheme == "" {
		scheme, _, _ = strings.Cut(baseOrigin, "//")
	}
	return scheme + "//" + match[2]
}

// ListURLValues returns the parts of rawURL to redact: its path, its query, each parameter, and each
// path segment and parameter value that may be a token.
func ListURLValues(rawURL string) []string {
	requestURI := rawURL[len(originPattern.FindString(rawURL)):]
	path, query, _ := strings.Cut(requestURI, "?")
	values := []string{requestURI, path, query}
	for segment := range strings.SplitSeq(path, "/") {
		if isPossibleToken(segment, minWordSegmentLength) {
			values = append(values, segment)
		}
	}
	for parameter := range strings.SplitSeq(query, "&") {
		values = append(values, parameter)
		if _, value, _ := strings.Cut(parameter, "="); isPossibleToken(value, minWordValueLength) {
			values = append(values, value)
		}
	}
	return values
}

func isPossibleToken(text string, minWordLength int) bool {
	if unescaped, err := url.PathUnescape(text); err == nil {
		text = unescaped
	}
	return len(text) >= minWordLength || !wordPattern.MatchString(text)
}
