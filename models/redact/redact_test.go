package redact_test

import (
	"encoding/json"
	"html"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/redact"
)

const (
	origin     = "https://hooks.example"
	requestURI = "/hooks/Kq7Zr9Xw4Lb8/%E0%B9%84%20x?sig=3Hs6&format=json"
)

func newRedactor(rawURL string) redact.Redactor { return redact.New(redact.ListURLValues(rawURL)...) }

func listEncodings(t *testing.T) map[string]string {
	jsonText, err := json.Marshal(requestURI)
	require.NoError(t, err)
	return map[string]string{
		"literal":                requestURI,
		"percent-encoded":        url.QueryEscape(requestURI),
		"percent-encoded twice":  url.QueryEscape(url.QueryEscape(requestURI)),
		"lower-case hex digits":  strings.NewReplacer("/", "%2f", "?", "%3f").Replace(requestURI),
		"decoded":                "/hooks/Kq7Zr9Xw4Lb8/ไ x?sig=3Hs6&format=json",
		"JSON from Go":           strings.Trim(string(jsonText), `"`),
		"JSON from PHP":          `\/hooks\/Kq7Zr9Xw4Lb8\/\u0e44+x?sig=3Hs6&format=json`,
		"HTML":                   html.EscapeString(requestURI),
		"HTML numeric reference": strings.ReplaceAll(requestURI, "/", "&#x2F;"),
	}
}

func TestRedact_EveryEncodingOfAURL(t *testing.T) {
	for name, encoded := range listEncodings(t) {
		assert.Equal(t, "100% of "+origin+"**** & ไทย", newRedactor(origin+requestURI).Redact("100% of "+origin+encoded+" & ไทย"), name)
	}
}

func TestRedact_TruncatedAtEveryOffset(t *testing.T) {
	for name, encoded := range listEncodings(t) {
		for length := strings.Index(encoded, "Kq7") + 1; length < len(encoded); length++ {
			redacted := newRedactor(origin + requestURI).Redact("at " + strings.ToValidUTF8(encoded[:length], ""))
			assert.Equal(t, "at ****", redacted, "%s, length %d", name, length)
		}
	}
}

func TestRedact_PartsOfAURL(t *testing.T) {
	for text, expected := range map[string]string{
		"unknown token Kq7Zr9Xw4Lb8.":        "unknown token ****.",
		`{"sig":"3Hs6","format":"json"}`:     `{"sig":"****","format":"json"}`,
		"hooks accept only application/json": "hooks accept only application/json",
	} {
		assert.Equal(t, expected, newRedactor(origin+requestURI).Redact(text))
	}
}

func TestRedact_KeepsTrivialPathsAndOrigins(t *testing.T) {
	const text = "see https://hooks.example/ or /index, and https://hooks"
	for _, path := range []string{"", "/", "/in", "/hooks"} {
		assert.Equal(t, text, newRedactor(origin+path).Redact(text), path)
	}
}

func TestResolveOrigin_DropsEverythingElse(t *testing.T) {
	for reference, expected := range map[string]string{
		"http://user:password@other.example:8443/a?b#c": "http://other.example:8443",
		"https://[2001:db8::1]?token=%zz":               "https://[2001:db8::1]",
		"//other.example/a":                             "https://other.example",
		"/login?next=https://other.example/":            origin,
	} {
		assert.Equal(t, expected, redact.ResolveOrigin(origin, reference))
	}
}
