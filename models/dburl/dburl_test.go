package dburl_test

import (
	"crypto/tls"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/dburl"
)

func buildConfig(text string) (*dburl.URL, *pgconn.Config, error) {
	parsed, err := dburl.Parse(text)
	if err != nil {
		return nil, nil, err
	}
	config, err := parsed.BuildPoolConfig()
	if err != nil {
		return nil, nil, err
	}
	return parsed, &config.ConnConfig.Config, nil
}

func mustBuildConfig(t *testing.T, text string) (*dburl.URL, *pgconn.Config) {
	t.Helper()
	parsed, config, err := buildConfig(text)
	require.NoError(t, err, text)
	return parsed, config
}

func TestParse_AgreesWithPgxOnLibpqSyntax(t *testing.T) {
	for _, text := range []string{
		"postgres://",
		"postgresql://app:p%40ss+%27%5C@db:6432/my%20app?sslmode=disable",
		"postgres://app:a?b:c#d@db/app?sslmode=disable&application_name=me@here",
		"postgres://app@host1:5433,host2,[::1]:5434/app?sslmode=disable&search_path=a,b",
		"postgres://app@%2Fvar%2Frun%2Fpostgresql/app?dbname=other&options=-c%20jit%3Doff",
		"postgres://app@/app?host=/tmp&port=5433&",
		`host = db  user=app password='a \'b\' \\' dbname=my\ app sslmode=disable options=`,
	} {
		expected, err := pgconn.ParseConfig(text)
		require.NoError(t, err, text)
		_, actual := mustBuildConfig(t, text)
		listFields := func(c *pgconn.Config) []any {
			return []any{c.Host, c.Port, c.User, c.Password, c.Database, c.RuntimeParams, len(c.Fallbacks)}
		}
		assert.Equal(t, listFields(expected), listFields(actual), text)
		if expected.TLSConfig == nil {
			assert.Equal(t, expected.Fallbacks, actual.Fallbacks, text)
		}
	}
}

func TestParse_AcceptsOtherDriversURLs(t *testing.T) {
	for _, text := range []string{
		` "postgresql://app:p@ss@db/app?schema=public&pgbouncer=true&connection_limit=1&pool_timeout=0" `,
		"postgresql+psycopg://app:p%40ss@db/app?keepalives=1&keepalives_idle=9&gssencmode=prefer&client_encoding=auto",
		"jdbc:postgresql://db/app?user=app&password=p@ss&ssl=true&currentSchema=app",
		"postgres://app:p%40ss@db/app?sslmode=no-verify&sslaccept=accept_invalid_certs&load_balance_hosts=random",
	} {
		_, config := mustBuildConfig(t, text)
		assert.Equal(t, []string{"app", "p@ss", "db", "app"}, []string{config.User, config.Password, config.Host, config.Database})
		assert.Empty(t, config.RuntimeParams, "the server would reject these")
	}
}

func TestParse_ErrorNamesCauseWithoutPassword(t *testing.T) {
	for text, expected := range map[string]string{
		"mysql://app:s3cret@db/app":                                 "postgres://USER",
		"postgres://app:s3cret/x@db/app":                            "percent-encoded",
		"postgres://app:s3cret%zz@db/app":                           "percent-encoded",
		"host=db password='s3cret":                                  "not valid",
		"postgres://app:s3cret@db:99999/app":                        "not valid: invalid port",
		"postgres://app:x%27s3cret@db/app?sslmode=bad":              "sslmode",
		"postgres://app:s3cret@db/app?pool_max_conns=x":             "pool_max_conns",
		"postgres://app:s3cret@db/app?keepalives_idle=x":            "keepalives_idle must be an integer",
		"postgres://app:s3cret@db/app?sslcrl=root.crl":              "sslcrl",
		"postgres://app:s3cret@db/app?gssencmode=require":           "gssencmode",
		"postgres://app:s3cret@db/app?sslidentity=a.p12":            "sslcert and sslkey",
		"postgres://app:s3cret@a,b/app?hostaddr=127.0.0.1":          "hostaddr has 1",
		"postgres://app:s3cret@db/app?ssl_min_protocol_version=1.3": "TLSv1.3",
	} {
		_, _, err := buildConfig(text)
		require.ErrorContains(t, err, expected, text)
		assert.NotContains(t, err.Error(), "s3cret")
	}
}

func TestParse_PrismaCertificateIsTheAuthority(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	parsed, err := dburl.Parse("postgres://db/app?sslcert=ca.pem&sslaccept=strict")
	require.NoError(t, err)
	assert.Equal(t, []string{"", "ca.pem", "verify-full"}, []string{parsed.Get("sslcert"), parsed.Get("sslrootcert"), parsed.Get("sslmode")})

	parsed, err = dburl.Parse("postgres://db/app?sslcert=client.pem&sslkey=client.key")
	require.NoError(t, err)
	assert.Equal(t, "client.pem", parsed.Get("sslcert"))
}

func TestBuildPoolConfig_AppliesLibpqParameters(t *testing.T) {
	_, config := mustBuildConfig(t, "postgres://db.invalid/app?hostaddr=127.0.0.1&sslmode=require&ssl_min_protocol_version=TLSv1.3")
	assert.EqualValues(t, tls.VersionTLS13, config.TLSConfig.MinVersion)
	addresses, err := config.LookupFunc(t.Context(), "db.invalid")
	require.NoError(t, err)
	assert.Equal(t, []string{"127.0.0.1"}, addresses)

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	for query, expected := range map[string]bool{"": true, "keepalives=0": false, "keepalives_idle=9&tcp_user_timeout=9000": true} {
		_, config := mustBuildConfig(t, "postgres://db/app?"+query)
		conn, err := config.DialFunc(t.Context(), "tcp", listener.Addr().String())
		require.NoError(t, err)
		socket, err := conn.(*net.TCPConn).SyscallConn()
		require.NoError(t, err)
		require.NoError(t, socket.Control(func(fd uintptr) {
			keepAlive, err := syscall.GetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_KEEPALIVE)
			require.NoError(t, err)
			assert.Equal(t, expected, keepAlive != 0, query)
		}))
		require.NoError(t, conn.Close())
	}
}

func TestBuildConninfo_NamesOneServerAndNoSecret(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	authorities := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(authorities, nil, 0o600))
	t.Setenv("SSL_CERT_FILE", authorities)
	server := pgconn.ConnectionInfo{Host: "b", Port: 5433, Network: "tcp", Address: "127.0.0.1:5433"}
	for query, expected := range map[string]string{
		"sslpassword=s3cret&pool_max_conns=9&schema=x": "port='5433'",
		"options=-cjit%3D0&search_path=a,%20b":         `options='-cjit=0 -c search_path=a,\\ b' port='5433'`,
		"sslmode=verify-full":                          "port='5433' sslmode='verify-full' sslrootcert='" + authorities + "'",
	} {
		parsed, config := mustBuildConfig(t, "postgres://app:s3cret@a,b:5433/app?"+query)
		assert.Equal(t, "dbname='app' host='b' hostaddr='127.0.0.1' "+expected+" user='app'", parsed.BuildConninfo(config, server))
	}
}
