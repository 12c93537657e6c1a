package egress

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"os"
)

const tlsSessionCacheSize = 1024

func newTLSConfig(caFile string) (*tls.Config, error) {
	rootCAs, err := loadRootCAs(caFile)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:         tls.VersionTLS12,
		RootCAs:            rootCAs,
		CipherSuites:       listCipherSuites(),
		ClientSessionCache: tls.NewLRUClientSessionCache(tlsSessionCacheSize),
		// A TLS 1.2 server may renegotiate on every request to ask for an optional client
		// certificate. crypto/tls rejects a change of the server's certificate.
		Renegotiation: tls.RenegotiateFreelyAsClient,
	}, nil
}

// listCipherSuites returns Go's defaults plus AES with RSA key exchange, which curl also
// offers. crypto/tls ranks the additions last, and they do not apply to TLS 1.3.
func listCipherSuites() []uint16 {
	ids := []uint16{
		tls.TLS_RSA_WITH_AES_128_GCM_SHA256, tls.TLS_RSA_WITH_AES_256_GCM_SHA384,
		tls.TLS_RSA_WITH_AES_128_CBC_SHA, tls.TLS_RSA_WITH_AES_256_CBC_SHA,
	}
	for _, suite := range tls.CipherSuites() {
		ids = append(ids, suite.ID)
	}
	return ids
}

// loadRootCAs returns nil, which selects the system's authorities, if caFile is empty.
func loadRootCAs(caFile string) (*x509.CertPool, error) {
	if caFile == "" {
		return nil, nil
	}
	bundle, err := os.ReadFile(caFile)
	if err != nil {
		return nil, fmt.Errorf("read the CA file: %w", err)
	}
	rootCAs, err := x509.SystemCertPool()
	if err != nil {
		return nil, fmt.Errorf("read the system's certificate authorities: %w", err)
	}
	if !rootCAs.AppendCertsFromPEM(bytes.TrimPrefix(bundle, []byte(byteOrderMark))) {
		return nil, fmt.Errorf("the CA file %s contains no PEM certificate (-----BEGIN CERTIFICATE-----)", caFile)
	}
	return rootCAs, nil
}

// handshakeError is a failed TLS handshake.
type handshakeError struct{ cause error }

func (e handshakeError) Error() string { return "TLS handshake: " + e.cause.Error() }

func (e handshakeError) Unwrap() error { return e.cause }

// startTLS performs the TLS handshake on conn, which it closes on failure.
func startTLS(ctx context.Context, conn net.Conn, base *tls.Config, host string, alpnProtocols []string) (*tls.Conn, error) {
	config := base.Clone()
	config.ServerName, config.NextProtos = host, alpnProtocols
	tlsConn := tls.Client(conn, config)
	if err := tlsConn.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, handshakeError{err}
	}
	return tlsConn, nil
}
