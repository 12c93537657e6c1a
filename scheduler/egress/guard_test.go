package egress

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"postern/models"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

var blockedHosts = []string{
	"127.0.0.1", "127.255.0.9", "0.0.0.0", "10.0.0.1", "172.16.0.1", "192.168.1.1", "100.64.0.1",
	"169.254.169.254", "100.100.100.200", "168.63.129.16", "[fd00:ec2::254]", // cloud metadata
	"224.0.0.1", "240.0.0.1", "255.255.255.255", "192.0.2.1", "198.18.0.1",
	"[::1]", "[::]", "[fe80::1]", "[fe80::1%25eth0]", "[fc00::1]", "[ff02::1]", "[2001:db8::1]",
	"[::127.0.0.1]", "[64:ff9b::a00:1]", "[2002:808:808::1]", "[2001:0:808:808::1]", // compatible, NAT64, 6to4, Teredo
	"2130706433", "0x7f000001", "0X7F.1", "0177.0.0.1", "127.1", "10.1.257", "0", "127.0.0.1.", "１２７。０。０。１",
	"localhost", "LocalHost.", "app.localhost",
}

func TestCheckURL_OnlyOperatorHintNamesFlag(t *testing.T) {
	t.Parallel()
	for _, host := range blockedHosts {
		n := newFakeNetwork(t)
		target := "https://" + host + ":8443/hook"
		err := n.newClient().CheckURL("main", parseURL(t, target))
		require.Error(t, err, host)
		assert.True(t, strings.HasPrefix(err.Error(), BlockedPrefix), err)

		result := post(t, n.newClient(), target)
		assert.Equal(t, Result{Failure: Blocked, Code: CodeDestinationBlocked, Error: err.Error()}, omitMeasurements(result))
		assert.Empty(t, n.listDials(), host)

		assert.NotContains(t, err.Error(), "--allow-destination")
		_, rule, _ := strings.Cut(appendOperatorHint(err), "--allow-destination ")
		require.NoError(t, n.newClient(rule).CheckURL("main", parseURL(t, target)), host)
		require.Error(t, n.newClient(rule).CheckURL("other", parseURL(t, target)), host)
	}
}

func appendOperatorHint(err error) string {
	if hinter, ok := errors.AsType[models.OperatorHinter](err); ok {
		return err.Error() + " " + hinter.GetOperatorHint()
	}
	return err.Error()
}

func TestCheckURL(t *testing.T) {
	t.Parallel()
	tests := []struct{ url, rule, expected string }{
		{"https://hooks.example", "", ""},
		{"HTTPS://Hooks.Example:8443/a?b=c", "", ""},
		{"https://my_host/", "", ""},
		{"https://ตัวอย่าง.example/", "", ""},
		{"https://1.example/", "", ""},
		{"https://" + publicV4 + ":22/", "", ""},
		{"https://[" + publicV6 + "]/", "", ""},
		{"http://10.1.2.3:81/", "10.0.0.0/8", ""},
		{"http://[64:ff9b::10.0.0.1]/", "64:ff9b::a00:1", ""},
		{"http://localhost:81/", "::1", ""},
		{"http://intranet/", "main=10.0.0.0/8:80", ""},

		{
			"http://localhost:9000/", "",
			"Blocked SSRF destination: localhost resolves to 127.0.0.1, a loopback address. " +
				"To allow it, start Postern with --allow-destination main=127.0.0.1/32:9000",
		},
		{"http://10.1.2.3:81/", "10.0.0.0/8:80", "10.1.2.3 is a private address"},
		{"http://" + publicV4, "10.0.0.0/8", "requires HTTPS. Use https://"},
		{"http://intranet/", "", "--allow-destination main=CIDR:80"},
		{"http://intranet/", "other=10.0.0.0/8", "plain HTTP is not allowed"},
		{"http://intranet/", "10.0.0.0/8:81", "plain HTTP is not allowed"},
		{"https://[::ffff:127.0.0.1]/", "::/0", "Write it as 127.0.0.1"},
		{"https://[::ffff:" + publicV4 + "]/", "", "an IPv4 address in IPv6 form"},
		{"https://[64:ff9b::10.0.0.1]/", "::/0", "resolves to 10.0.0.1, a private address"},
		{"ftp://hooks.example/", "", "must start with https://"},
		{"https:///hook", "", "has no host"},
		{"https://user:password@hooks.example/", "", "user name or password"},
		{"https://hooks.example:0/", "", "from 1 to 65535"},
		{"https://hooks.example:70000/", "", "from 1 to 65535"},
		{"https://256.1.1.1/", "", "not a valid IP address"},
		{"https://1.2.3.4.5/", "", "not a valid IP address"},
		{"https://0b1.0.0.1/", "", "not a valid IP address"},
		{"https://4294967296/", "", "not a valid IP address"},
		{"https://ü_x.example/", "", "not a valid international host name"},
	}
	for _, tt := range tests {
		err := newFakeNetwork(t).newClient(strings.Fields(tt.rule)...).CheckURL("main", parseURL(t, tt.url))
		if tt.expected == "" {
			require.NoError(t, err, tt.url)
		} else {
			require.Error(t, err, tt.url)
			assert.NotContains(t, err.Error(), "--allow-destination")
			assert.Contains(t, appendOperatorHint(err), tt.expected, tt.url)
		}
	}
}

func TestParseLiteralHost_AcceptsEveryIPv4Notation(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.Uint32().Draw(t, "address")
		octets := binary.BigEndian.AppendUint32(nil, value)
		format := rapid.SampledFrom([]string{"%d", "0%o", "0x%x", "0X%X"})
		leading := rapid.IntRange(0, 3).Draw(t, "leading parts")
		var parts []string
		for _, octet := range octets[:leading] {
			parts = append(parts, fmt.Sprintf(format.Draw(t, "format"), octet))
		}
		parts = append(parts, fmt.Sprintf(format.Draw(t, "format"), value<<(8*leading)>>(8*leading)))

		addrs, err := parseLiteralHost(strings.Join(parts, "."))
		require.NoError(t, err)
		assert.Equal(t, []netip.Addr{netip.AddrFrom4([4]byte(octets))}, addrs)
	})
}

// A URL that CheckURL rejects is never dialled.
func FuzzCheckURL(f *testing.F) {
	for _, host := range blockedHosts {
		f.Add("https://" + host)
	}
	f.Fuzz(func(t *testing.T, text string) {
		u, err := url.Parse(text)
		n := newFakeNetwork(t)
		client := n.newClient()
		if err != nil || client.CheckURL("main", u) == nil {
			return
		}
		require.NotEqual(t, None, post(t, client, text).Failure)
		require.Empty(t, n.listDials())
	})
}
