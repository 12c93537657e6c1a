package dburl

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// ignoredParameters configure another client's pool, cache or default schema, or cannot affect Postern:
// it has one schema, one encoding and one application name, and only one host is the primary.
var ignoredParameters = strings.Fields(`
	schema pgbouncer connection_limit pool_timeout socket_timeout statement_cache_size
	max_connection_lifetime max_idle_connection_lifetime
	uselibpqcompat supa currentSchema prepareThreshold
	client_encoding fallback_application_name load_balance_hosts sslcompression sslkeylogfile gsslib gssdelegation`)

// unsupportedParameters ask for a check or an authentication method that pgx lacks. Ignoring one would be unsafe.
var unsupportedParameters = strings.Fields(`
	sslcrl sslcrldir requirepeer replication scram_client_key scram_server_key
	oauth_issuer oauth_client_id oauth_client_secret oauth_scope oauth_ca_file`)

// translateParameters rewrites other drivers' parameters as libpq's.
func (p parameters) translateParameters() error {
	for _, name := range ignoredParameters {
		delete(p, name)
	}
	for _, name := range unsupportedParameters {
		if p.pop(name) != "" {
			return fmt.Errorf("the parameter %s of the database URL is not supported: remove it", name)
		}
	}
	if p.pop("gssencmode") == "require" {
		return errors.New("gssencmode=require in the database URL is not supported: use sslmode=verify-full")
	}
	if p.pop("sslidentity") != "" {
		return errors.New("the parameter sslidentity of the database URL is not supported: " +
			"convert the PKCS #12 file to PEM files, and pass them as sslcert and sslkey")
	}
	p.setIfNotEmpty("dbname", p.pop("database"))
	p.setIfNotEmpty("host", cmp.Or(p["host"], p["hostaddr"]))
	return p.translateTLSParameters()
}

func (p parameters) translateTLSParameters() error {
	switch ssl := cmp.Or(p.pop("ssl"), p.pop("requiressl")); ssl {
	case "true", "1", "require":
		p["sslmode"] = cmp.Or(p["sslmode"], "require")
	case "", "false", "0":
	default:
		return fmt.Errorf("ssl=%s in the database URL is not valid: use sslmode", ssl)
	}
	if p["sslmode"] == "no-verify" { // node-postgres
		p["sslmode"] = "require"
	}
	// Prisma's sslcert is the certificate authority. libpq's is the client certificate, which has a key.
	if p["sslcert"] != "" && p["sslrootcert"] == "" && !p.hasFile("sslkey", "PGSSLKEY", "postgresql.key") {
		p["sslrootcert"] = p.pop("sslcert")
	}
	// Prisma treats any other value as "strict".
	if accept := p.pop("sslaccept"); accept != "" && accept != "accept_invalid_certs" && p["sslmode"] != "disable" {
		p["sslmode"] = "verify-full"
	}
	return nil
}

// hasFile reports whether libpq finds a TLS file by the parameter name, by variable, or in ~/.postgresql.
func (p parameters) hasFile(name, variable, defaultFileName string) bool {
	home, _ := os.UserHomeDir()
	return p[name] != "" || os.Getenv(variable) != "" || fileExists(filepath.Join(home, ".postgresql", defaultFileName))
}

func (p parameters) setIfNotEmpty(name, value string) {
	if value != "" {
		p[name] = value
	}
}

func fileExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
