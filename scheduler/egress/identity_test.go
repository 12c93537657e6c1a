package egress

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/testsupport/authmock"
)

func newIdentity(t *testing.T, owner, commonName string) *Identity {
	certificatePEM, keyPEM := authmock.NewCertificate(t, commonName, time.Now().Add(time.Hour))
	certificate, err := tls.X509KeyPair([]byte(certificatePEM), []byte(keyPEM))
	require.NoError(t, err)
	return &Identity{Owner: owner, Certificate: &certificate}
}

func TestPost_IdentitySharesNoConnectionOrSession(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, protocol   string
		maxVersion       uint16
		closesConnection bool
	}{
		{"HTTP/2", "h2", tls.VersionTLS13, false},
		{"keep-alive", "http/1.1", tls.VersionTLS13, false},
		{"TLS 1.3 resumption", "http/1.1", tls.VersionTLS13, true},
		{"TLS 1.2 resumption", "http/1.1", tls.VersionTLS12, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			n := newFakeNetwork(t)
			config := n.issueCertificate("hooks.example", time.Hour)
			config.NextProtos, config.MaxVersion, config.ClientAuth = []string{c.protocol}, c.maxVersion, tls.RequestClientCert
			n.setRecords("hooks.example", publicV4)
			n.serve(publicV4+":443", config, func(w http.ResponseWriter, r *http.Request) {
				if c.closesConnection {
					w.Header().Set("Connection", "close")
				}
				name := "anonymous"
				if len(r.TLS.PeerCertificates) > 0 {
					name = r.TLS.PeerCertificates[0].Subject.CommonName
				}
				_, _ = fmt.Fprint(w, name, " ", r.TLS.DidResume)
			})
			client, first := n.newClient(), newIdentity(t, "a", "first")
			identities := []*Identity{first, nil, newIdentity(t, "b", "second"), newIdentity(t, "a", "renewed"), {Owner: "c", Certificate: first.Certificate}}
			for round := range 2 {
				for i, expected := range []string{"first", "anonymous", "second", "renewed", "first"} {
					request := newRequest(t, "https://hooks.example")
					request.Identity = identities[i]
					assert.Equal(t, fmt.Sprint(expected, " ", round == 1 && c.closesConnection), client.Post(t.Context(), request).Excerpt)
				}
			}
			if !c.closesConnection {
				assert.Len(t, n.listDials(), len(identities))
			}
		})
	}
}

func TestGetIdentityPool_EvictsLeastRecentlyUsed(t *testing.T) {
	t.Parallel()
	client, identity := newFakeNetwork(t).newClient(), newIdentity(t, "busy", "client")
	expected := client.getIdentityPool("main", identity)
	for i := range 2 * maxIdentityPools {
		client.getIdentityPool("main", &Identity{Owner: strconv.Itoa(i), Certificate: identity.Certificate})
		require.Same(t, expected.keepAlive, client.getIdentityPool("main", identity).keepAlive)
	}
	assert.Len(t, client.identityPools.pools, maxIdentityPools)
}
