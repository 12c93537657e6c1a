package egress

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var validRules = map[string]string{
	"10.0.0.0/8":                   "10.0.0.0/8",
	"10.1.2.3/8":                   "10.0.0.0/8",
	"127.0.0.1":                    "127.0.0.1/32",
	"127.0.0.1:9000":               "127.0.0.1/32:9000",
	"shop=10.0.0.0/8:8080":         "shop=10.0.0.0/8:8080",
	" Shop = 10.0.0.0 / 8 : 80 \n": "Shop=10.0.0.0/8:80",
	"FD00::/8":                     "fd00::/8",
	"fd00::/8:443":                 "fd00::/8:443",
	"[fd00::/8]:443":               "fd00::/8:443",
	"[fd00::]/8:443":               "fd00::/8:443",
	"::1":                          "::1/128",
	"[::1]":                        "::1/128",
	"my-shop=[::1]:9000":           "my-shop=::1/128:9000",
	"fd00::1:80":                   "fd00::1:80/128",
}

var invalidRules = map[string]string{
	"":                 "needs an IP address or range",
	"localhost:9000":   "needs an IP address or range",
	"fe80::1%eth0":     "needs an IP address or range",
	"010.0.0.1":        "needs an IP address or range",
	"shop=":            "needs an IP address or range",
	"=10.0.0.0/8":      "site's slug",
	"a b=10.0.0.0/8":   "site's slug",
	"10.0.0.0/33":      "from 0 to 32",
	"10.0.0.0/":        "from 0 to 32",
	"10.0.0.0/8:":      "from 1 to 65535",
	"10.0.0.0/8:0":     "from 1 to 65535",
	"10.0.0.0/8:65536": "from 1 to 65535",
	"::ffff:10.0.0.1":  "plain IPv4, 10.0.0.1",
}

func TestParseRule(t *testing.T) {
	t.Parallel()
	for text, expected := range validRules {
		var rule Rule
		require.NoError(t, rule.UnmarshalText([]byte(text)))
		assert.Equal(t, expected, rule.String())
	}
	for text, expected := range invalidRules {
		_, err := ParseRule(text)
		require.ErrorContains(t, err, expected, text)
	}
}

func FuzzParseRule(f *testing.F) {
	for _, rules := range []map[string]string{validRules, invalidRules} {
		for text := range rules {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		rule, err := ParseRule(text)
		if err != nil {
			require.Zero(t, rule)
			return
		}
		reparsed, err := ParseRule(rule.String())
		require.NoError(t, err)
		require.Equal(t, rule, reparsed)
	})
}

func TestRule_MatchesSlugExactly(t *testing.T) {
	t.Parallel()
	client, target := newFakeNetwork(t).newClient("org_Xy7=10.0.0.0/8"), parseURL(t, "https://10.0.0.1/")
	require.NoError(t, client.CheckURL("org_Xy7", target))
	assert.NotSame(t, client.getPool("main", nil).keepAlive, client.getPool("org_Xy7", nil).keepAlive)
	for _, site := range []string{"org_xY7", "org_xy7"} {
		require.ErrorContains(t, client.CheckURL(site, target), BlockedPrefix)
		assert.Same(t, client.getPool("main", nil).keepAlive, client.getPool(site, nil).keepAlive)
	}
}
