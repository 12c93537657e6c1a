package models

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

var urlVariants = map[string]string{
	"https://example.com":                          "https://example.com",
	"\ufeff HTTPS://Example.COM/A \n":              "https://example.com/A",
	"https://my_host:8443/hook":                    "https://my_host:8443/hook",
	"https://example.com/run/Night Build/rel%2F4":  "https://example.com/run/Night%20Build/rel%2F4",
	"https://example.com/é/a%2fb%3Bc;d%40e@f":      "https://example.com/%C3%A9/a%2fb%3Bc;d%40e@f",
	"https://example.com/{id}|(1)[2]!*'/%2E%2E":    "https://example.com/%7Bid%7D%7C(1)[2]!*'/%2E%2E",
	"https://example.com//a/../b/?":                "https://example.com//a/../b/?",
	"https://example.com/%23?b=1+2&a=%2f;c&a&d=5%": "https://example.com/%23?b=1+2&a=%2f;c&a&d=5%",
	"http://intranet/":                             "http://intranet/",
	"https://ไทย.example/ก ข?q=ง จ&r=1":            "https://xn--o3cw4h.example/%E0%B8%81%20%E0%B8%82?q=%E0%B8%87%20%E0%B8%88&r=1",
	"https://[2001:DB8::0001]:443/":                "https://[2001:db8::1]:443/",
}

func TestNormalizeURL_NormalizesOrNamesCause(t *testing.T) {
	for input, expected := range urlVariants {
		actual, err := NormalizeURL(input)
		require.NoError(t, err, input)
		assert.Equal(t, expected, actual)
	}
	for input, cause := range map[string]string{
		"example.com/hook": "https://", "ftp://example.com": "https://", "https://": "host", "https://a..b": "host",
		"https://exa mple.com": "space", "https://example.com:99999": "port", "https://app:hunter2@example.com": "password",
		"https://example.com/hook#main": "%23", "https://example.com/?token=hunter2#": "%23", "https://example.com/100%": "%25",
		"https://example.com/a\nb": "line break", "https://example.com/\xff": "UTF-8", "https://2001:db8::1:8443/": "brackets",
		"https://example.com/" + strings.Repeat("ก", 300): "2,048",
	} {
		_, err := NormalizeURL(input)
		require.ErrorContains(t, err, cause, input)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestNormalizeURL_PreservesEscapesBesideAnyCharacter(t *testing.T) {
	for r := ' '; r <= '~'; r++ {
		if strings.ContainsRune("#%?", r) {
			continue
		}
		normalized, err := NormalizeURL("https://example.com/" + string(r) + "/a%2Fb")
		require.NoError(t, err)
		parsed, err := url.Parse(normalized)
		require.NoError(t, err)
		assert.Equal(t, "/"+string(r)+"/a/b", parsed.Path)
		assert.True(t, strings.HasSuffix(parsed.RequestURI(), "/a%2Fb"), parsed.RequestURI())
	}
}

func checkURL(t require.TestingT, input string) {
	normalized, err := NormalizeURL(input)
	if err != nil {
		return
	}
	again, err := NormalizeURL(normalized)
	require.NoError(t, err)
	require.Equal(t, normalized, again)
	require.Regexp(t, `^https?://[!-~]+$`, normalized)
	parsed, err := url.Parse(normalized)
	require.NoError(t, err)
	require.Nil(t, parsed.User)
}

func TestNormalizeURL_IsIdempotent(t *testing.T) {
	urls := rapid.StringMatching(`(?i:https?)://[a-cไé_.:@\[\]0-9-]{1,12}(/[ -~ก]{0,12})?`)
	for seed := range 2000 {
		checkURL(t, urls.Example(seed))
	}
}

func FuzzNormalizeURL(f *testing.F) {
	for input := range urlVariants {
		f.Add(input)
	}
	f.Fuzz(func(t *testing.T, input string) { checkURL(t, input) })
}

func TestCursorAndID_RoundTrip(t *testing.T) {
	timestamps, ids := rapid.Int64Range(0, MaxCursor.Number-1), rapid.SliceOfN(rapid.Byte(), 16, 16)
	for seed := range 2000 {
		expected := Cursor{timestamps.Example(seed), ID(ids.Example(seed)), seed%2 == 0}
		actual, _, err := Paging{Cursor: expected.String()}.Resolve()
		require.NoError(t, err)
		require.Equal(t, expected, actual)

		timestamp := time.UnixMicro(expected.Number).UTC()
		require.Equal(t, timestamp, decodeTimestamp(FirstIDAt(timestamp)))
		require.Less(t, FirstIDAt(timestamp).String(), FirstIDAt(timestamp.Add(time.Microsecond)).String())
	}
}

func FuzzCursor(f *testing.F) {
	f.Add(MaxCursor.String())
	f.Fuzz(func(t *testing.T, text string) {
		if below, _, err := (Paging{Cursor: text}).Resolve(); err == nil {
			require.True(t, below.Number >= 0 && below.Number <= MaxCursor.Number)
		}
	})
}

func TestParseTime_AcceptsCommonFormats(t *testing.T) {
	expected := time.Date(2027, 1, 4, 9, 30, 0, 0, time.UTC)
	for _, input := range []string{
		"2027-01-04T09:30:00Z", " 2027-01-04t09:30:00.000z ", "2027-01-04 16:30:00+07", "2027-01-04T16:30+0700",
		"2027-01-04 16:30:00 +07:00", "2027-01-04 09:30:00 UTC", "2027-01-04 04:30:00 -0500",
	} {
		actual, err := ParseTime("occurred_at", input)
		require.NoError(t, err, input)
		assert.True(t, expected.Equal(actual), input)
	}
	_, err := ParseTime("occurred_at", "2027-01-04 09:30:00")
	require.ErrorContains(t, err, "no time zone")
	_, err = ParseTime("occurred_at", "04/01/2027")
	require.ErrorContains(t, err, "year first")

	for _, input := range []string{"2027-01-04T16:30", "2027-01-04 16:30:00", "2027-01-04T11:30:00 02:00"} {
		actual, err := ParseBound("since", input, time.FixedZone("", 7*3600))
		require.NoError(t, err, input)
		assert.True(t, expected.Equal(actual), input)
	}
}

func FuzzParseBound(f *testing.F) {
	f.Add("2027-01-04 16:30:00.5 +07:00")
	f.Fuzz(func(t *testing.T, input string) {
		if actual, err := ParseBound("since", input, time.UTC); err == nil {
			require.True(t, actual.Year() >= 0 && actual.Year() <= 9999)
		}
	})
}
