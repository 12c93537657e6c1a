package localdb_test

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/localdb"
)

// startTLSProxy terminates PostgreSQL's TLS on loopback, since the test server has only a Unix socket.
func startTLSProxy(t *testing.T, server *pgconn.Config) (address, certificateFile string) {
	t.Helper()
	certificateSource := httptest.NewTLSServer(nil)
	certificateSource.Close()
	certificateFile = filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(certificateFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificateSource.Certificate().Raw}), 0o600))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })

	forward := func(conn net.Conn) {
		defer conn.Close()
		network, address := pgconn.NetworkAddress(server.Host, server.Port)
		backend, err := net.Dial(network, address)
		if err != nil {
			return
		}
		defer backend.Close()
		const sslRequestBytes = 8
		_, _ = io.CopyN(io.Discard, conn, sslRequestBytes)
		_, _ = io.WriteString(conn, "S")
		frontend := tls.Server(conn, &tls.Config{Certificates: certificateSource.TLS.Certificates})
		go func() { _, _ = io.Copy(frontend, backend) }()
		_, _ = io.Copy(backend, frontend)
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go forward(conn)
		}
	}()
	return listener.Addr().String(), certificateFile
}

func TestBackupAndRestore_VerifyTLSWithPrismaParameters(t *testing.T) {
	t.Parallel()
	url, file := createBackup(t)
	server, err := pgconn.ParseConfig(url)
	require.NoError(t, err)
	address, certificateFile := startTLSProxy(t, server)
	strictURL := fmt.Sprintf("postgresql://postern@%s/%s?schema=public&sslaccept=strict", address, server.Database)

	require.ErrorContains(t, localdb.Backup(t.Context(), strictURL, file+"2"), "certificate")
	require.NoError(t, localdb.Backup(t.Context(), strictURL+"&sslcert="+certificateFile, file+"2"))
	assert.Empty(t, mustRestore(t, strictURL+"&sslcert="+certificateFile, file+"2", true))
}
