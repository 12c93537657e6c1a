package authmock

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// NewCertificate returns a self-signed client certificate and its key, in PEM format.
func NewCertificate(t testing.TB, commonName string, expiresAt time.Time) (certificatePEM, keyPEM string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: commonName}, NotAfter: expiresAt, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	certificateDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	return string(encodePEM("CERTIFICATE", certificateDER)), string(encodePEM("PRIVATE KEY", keyDER))
}

func encodePEM(blockType string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: blockType, Bytes: der})
}

// NewMutualTLSServer starts an HTTPS server that requires one of the trusted certificates, and responds with
// "hello " and its common name. caFile has the server's own certificate.
func NewMutualTLSServer(t testing.TB, trustedPEM string) (serverURL, caFile string) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprint(w, "hello ", r.TLS.PeerCertificates[0].Subject.CommonName) //nolint:gosec // no browser reads it
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS12}
	require.True(t, server.TLS.ClientCAs.AppendCertsFromPEM([]byte(trustedPEM)))
	server.StartTLS()
	t.Cleanup(server.Close)
	caFile = filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(caFile, encodePEM("CERTIFICATE", server.Certificate().Raw), 0o600))
	return server.URL, caFile
}
