package dburl

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

var tlsVersions = map[string]uint16{
	"": 0, "tlsv1": tls.VersionTLS10, "tlsv1.1": tls.VersionTLS11, "tlsv1.2": tls.VersionTLS12, "tlsv1.3": tls.VersionTLS13,
}

// BuildPoolConfig returns pgx's configuration. It applies the libpq parameters that pgx would
// otherwise send to the server as settings.
func (u *URL) BuildPoolConfig() (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(u.parameters.format())
	if parseErr, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		// pgx's message starts with the connection string, whose password it cannot always mask.
		parseErr.ConnString = ""
		return nil, errors.New("the database URL is not valid: " + strings.TrimPrefix(parseErr.Error(), "cannot parse ``: "))
	} else if err != nil {
		return nil, errSyntax
	}
	conn := &config.ConnConfig.Config
	if err := errors.Join(applyTCPParameters(conn), applyTLSVersions(conn), applyHostAddresses(conn, u.Get("host"))); err != nil {
		return nil, fmt.Errorf("the database URL is not valid: %w", err)
	}
	return config, nil
}

func applyTCPParameters(conn *pgconn.Config) error {
	var errs []error
	popInteger := func(name string, defaultValue int) int {
		text := parameters(conn.RuntimeParams).pop(name)
		if text == "" {
			return defaultValue
		}
		value, err := strconv.Atoi(text)
		if err != nil {
			errs = append(errs, fmt.Errorf("%s must be an integer, not %q", name, text))
		}
		return value
	}
	// KeepAlive applies only while KeepAliveConfig is disabled.
	dialer := &net.Dialer{KeepAlive: -1, KeepAliveConfig: net.KeepAliveConfig{
		Enable:   popInteger("keepalives", 1) != 0,
		Idle:     time.Duration(popInteger("keepalives_idle", 0)) * time.Second,
		Interval: time.Duration(popInteger("keepalives_interval", 0)) * time.Second,
		Count:    popInteger("keepalives_count", 0),
	}}
	if milliseconds := popInteger("tcp_user_timeout", 0); milliseconds > 0 && runtime.GOOS == "linux" {
		const tcpUserTimeout = 0x12 // TCP_USER_TIMEOUT, which only Linux has
		dialer.Control = func(network, _ string, socket syscall.RawConn) (err error) {
			if network == "unix" {
				return nil
			}
			controlErr := socket.Control(func(fd uintptr) {
				err = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, tcpUserTimeout, milliseconds)
			})
			return errors.Join(controlErr, err)
		}
	}
	conn.DialFunc = dialer.DialContext
	return errors.Join(errs...)
}

func applyTLSVersions(conn *pgconn.Config) error {
	p := parameters(conn.RuntimeParams)
	minVersion, isMinValid := tlsVersions[strings.ToLower(p.pop("ssl_min_protocol_version"))]
	maxVersion, isMaxValid := tlsVersions[strings.ToLower(p.pop("ssl_max_protocol_version"))]
	if !isMinValid || !isMaxValid {
		return errors.New("ssl_min_protocol_version and ssl_max_protocol_version must be TLSv1, TLSv1.1, TLSv1.2 or TLSv1.3")
	}
	configs := []*tls.Config{conn.TLSConfig}
	for _, fallback := range conn.Fallbacks {
		configs = append(configs, fallback.TLSConfig)
	}
	for _, config := range configs {
		if config != nil {
			config.MinVersion, config.MaxVersion = minVersion, maxVersion
		}
	}
	return nil
}

// applyHostAddresses replaces the DNS lookup of each host that has an entry in hostaddr.
func applyHostAddresses(conn *pgconn.Config, hostList string) error {
	addressList := parameters(conn.RuntimeParams).pop("hostaddr")
	if addressList == "" {
		return nil
	}
	hosts, addresses := strings.Split(hostList, ","), strings.Split(addressList, ",")
	if len(hosts) != len(addresses) {
		return fmt.Errorf("host has %d entries and hostaddr has %d", len(hosts), len(addresses))
	}
	addressesByHost := map[string][]string{}
	for i, address := range addresses {
		addressesByHost[hosts[i]] = append(addressesByHost[hosts[i]], address)
	}
	maps.DeleteFunc(addressesByHost, func(_ string, addresses []string) bool { return addresses[0] == "" })
	lookup := conn.LookupFunc
	conn.LookupFunc = func(ctx context.Context, host string) ([]string, error) {
		if addresses, ok := addressesByHost[host]; ok {
			return addresses, nil
		}
		return lookup(ctx, host)
	}
	return nil
}
