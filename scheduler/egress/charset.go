package egress

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

const byteOrderMark = "\uFEFF"

var xmlDeclaration = regexp.MustCompile(`^<\?xml[^>]*\sencoding\s*=\s*["']([^"']+)`)

// decodeBody converts the start of a response body to at most maxExcerptBytes of UTF-8.
// If truncated is set, an incomplete character at the end is dropped.
func decodeBody(body []byte, contentType string, truncated bool) string {
	if !slices.ContainsFunc(body, needsDecoding) {
		return string(body)
	}
	decoded := make([]byte, min(utf8.UTFMax*len(body), maxExcerptBytes))
	// The only errors are a full destination and an incomplete source; both end the excerpt.
	n, _, _ := detectEncoding(body, contentType, truncated).NewDecoder().Transform(decoded, body, !truncated)
	return strings.TrimPrefix(string(decoded[:n]), byteOrderMark)
}

// needsDecoding includes NUL and ESC, which occur in the 7-bit forms of UTF-16 and ISO-2022-JP.
func needsDecoding(b byte) bool { return b >= utf8.RuneSelf || b == 0 || b == 0x1b }

// detectEncoding uses, in order: a byte order mark, the charset in contentType, an XML
// declaration, an HTML meta element, UTF-8 if the body looks like it, and windows-1252.
func detectEncoding(body []byte, contentType string, truncated bool) encoding.Encoding {
	detected, name, certain := charset.DetermineEncoding(body, contentType)
	if certain {
		return detected
	}
	if match := xmlDeclaration.FindSubmatch(body); match != nil {
		// A declaration that is readable as ASCII is not in UTF-16, whatever it states.
		if declared, name := charset.Lookup(string(match[1])); declared != nil && !strings.HasPrefix(name, "utf-16") {
			return declared
		}
	}
	mediaType := strings.ToLower(contentType)
	isHTML := mediaType == "" || strings.Contains(mediaType, "html")
	switch {
	// DetermineEncoding examines 1,024 bytes, and also returns these two names as guesses.
	case isHTML && name != "utf-8" && name != "windows-1252":
		return detected
	case strings.Contains(mediaType, "json"), isMostlyUTF8(body, truncated):
		return unicode.UTF8
	default:
		fallback, _ := charset.Lookup("windows-1252")
		return fallback
	}
}

// isMostlyUTF8 reports whether valid multi-byte characters are at least as frequent as invalid bytes.
func isMostlyUTF8(body []byte, truncated bool) bool {
	balance := 0
	for len(body) > 0 && (!truncated || utf8.FullRune(body)) {
		r, size := utf8.DecodeRune(body)
		if size > 1 {
			balance++
		} else if r == utf8.RuneError {
			balance--
		}
		body = body[size:]
	}
	return balance >= 0
}
