package dburl

import (
	"cmp"
	"maps"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// libpqParameters are passed to client programs unchanged. sslnegotiation and the protocol versions
// are omitted: libpq 15 rejects them, and every server accepts the defaults.
var libpqParameters = strings.Fields(`
	service connect_timeout keepalives keepalives_idle keepalives_interval keepalives_count tcp_user_timeout
	sslmode sslcert sslkey sslrootcert sslsni sslcertmode ssl_min_protocol_version ssl_max_protocol_version
	channel_binding require_auth krbsrvname`)

var systemCertificateFiles = []string{
	"/etc/ssl/certs/ca-certificates.crt", // Debian, Ubuntu, Alpine
	"/etc/pki/tls/certs/ca-bundle.crt",   // Red Hat family
	"/etc/ssl/ca-bundle.pem",             // SUSE
	"/etc/ssl/cert.pem",                  // macOS
}

// BuildConninfo returns a libpq connection string for the one server that pgx reached with config.
// It has no password, because every user can read a command line.
func (u *URL) BuildConninfo(config *pgconn.Config, server pgconn.ConnectionInfo) string {
	p := parameters{"host": server.Host, "port": strconv.Itoa(int(server.Port)), "user": config.User}
	if address, _, err := net.SplitHostPort(server.Address); err == nil && server.Network != "unix" {
		p["hostaddr"] = address
	}
	p.setIfNotEmpty("dbname", config.Database)
	p.setIfNotEmpty("options", formatOptions(config.RuntimeParams))
	for _, name := range libpqParameters {
		p.setIfNotEmpty(name, u.Get(name))
	}
	if u.Get("sslnegotiation") == "direct" { // which excludes plain text
		p["sslmode"] = cmp.Or(p["sslmode"], "require")
	}
	p.useSystemCertificates()
	return p.format()
}

// formatOptions converts server settings, which pgx accepts as query parameters, to libpq's options.
func formatOptions(settings map[string]string) string {
	escaper := strings.NewReplacer(`\`, `\\`, " ", `\ `)
	options := settings["options"]
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if name != "options" && name != "application_name" {
			options += " -c " + name + "=" + escaper.Replace(settings[name])
		}
	}
	return strings.TrimLeft(options, " ")
}

// useSystemCertificates makes libpq trust the system's authorities where pgx does. libpq 15 has no
// sslrootcert=system, and no version of it uses them by default.
func (p parameters) useSystemCertificates() {
	isVerified := strings.HasPrefix(cmp.Or(p["sslmode"], os.Getenv("PGSSLMODE")), "verify-")
	isImplied := isVerified && p["service"] == "" && !p.hasFile("sslrootcert", "PGSSLROOTCERT", "root.crt")
	if p["sslrootcert"] != "system" && !isImplied {
		return
	}
	candidates := append([]string{os.Getenv("SSL_CERT_FILE")}, systemCertificateFiles...)
	if i := slices.IndexFunc(candidates, fileExists); i >= 0 {
		p["sslrootcert"], p["sslmode"] = candidates[i], "verify-full"
	}
}
