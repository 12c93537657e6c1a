package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/cmd/internal/harness"
	"postern/migrations"
)

func TestMigrate_ListsAndApplies(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	pending := sh.mustRun("migrate", "--dry-run")
	assert.Equal(t, migrations.Version, strings.Count(pending, "pending 0"))
	assert.NotContains(t, pending, "stop all replicas", "nothing runs on an empty database")
	assert.Equal(t, strings.ReplaceAll(pending, "pending", "applied"), sh.mustRun("migrate"))
	assert.Contains(t, sh.mustRun("migrate", "--dry-run"), "No migration is pending.")
}

func TestServe_ReloadsRenewedCertificate(t *testing.T) {
	t.Parallel()
	sh, authorities := newExternalDatabaseShell(t), x509.NewCertPool()
	newKeyPair := func(name string) (certificatePEM, keyPEM []byte) {
		certificate, err := harness.NewCertificate(name, net.IPv4(127, 0, 0, 1), time.Hour)
		require.NoError(t, err)
		key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
		require.NoError(t, err)
		certificatePEM = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]})
		authorities.AppendCertsFromPEM(certificatePEM)
		return certificatePEM, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
	}
	certificatePEM, keyPEM := newKeyPair("first")
	s := sh.startServer("--tls-cert", sh.writeFile("cert.pem", certificatePEM), "--tls-key", sh.writeFile("key.pem", keyPEM))
	getServedName := func() string {
		conn, err := (&tls.Dialer{Config: &tls.Config{RootCAs: authorities}}).DialContext(t.Context(), "tcp", strings.TrimPrefix(s.url, "https://"))
		require.NoError(t, err)
		defer conn.Close()
		return conn.(*tls.Conn).ConnectionState().PeerCertificates[0].Subject.CommonName
	}
	assert.Equal(t, "first", getServedName())

	certificatePEM, keyPEM = newKeyPair("renewed")
	sh.writeFile("cert.pem", certificatePEM)
	assert.Equal(t, "first", getServedName(), "the key is not renewed yet")
	sh.writeFile("key.pem", keyPEM)
	assert.Equal(t, "renewed", getServedName())
}
