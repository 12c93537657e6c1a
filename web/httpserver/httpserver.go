// Package httpserver serves HTTP with limits on connections, header size, and read, write and idle time.
package httpserver

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"golang.org/x/net/netutil"
)

// limits apply to the client's I/O. None applies to a handler, so ?wait and long exports are not interrupted.
type limits struct {
	// maxConnections is the number of open connections. Further ones wait in the kernel's backlog.
	maxConnections int
	maxHeaderBytes int
	// headerTimeout and requestTimeout run from a request's first byte to the end of its headers and of its body.
	headerTimeout, requestTimeout time.Duration
	// writeTimeout applies to each Write, not to the whole response.
	writeTimeout time.Duration
	idleTimeout  time.Duration
}

// MaxConnections is the default limit on open connections. See LimitConnections.
const MaxConnections = 2048

var defaultLimits = limits{
	maxConnections: MaxConnections,
	maxHeaderBytes: 32 << 10,
	headerTimeout:  10 * time.Second,
	requestTimeout: time.Minute,
	writeTimeout:   time.Minute,
	// Longer than the idle timeout of most clients and proxies, so that they close the connection first.
	idleTimeout: 2 * time.Minute,
}

// Server is an HTTP server on a bound address.
type Server struct {
	listener    net.Listener
	certificate *Certificate
	log         *slog.Logger
	limits      limits
}

// Listen binds address, which is HOST:PORT. With a certificate, the server accepts only HTTPS.
func Listen(address string, certificate *Certificate, log *slog.Logger) (*Server, error) {
	address = strings.TrimSpace(address)
	if _, port, err := net.SplitHostPort(address); err != nil || port == "" || strings.Contains(address, "/") {
		return nil, fmt.Errorf("%q is not HOST:PORT, such as 127.0.0.1:8080", address)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	return &Server{listener: listener, certificate: certificate, log: log, limits: defaultLimits}, nil
}

// LimitConnections replaces MaxConnections. Call it before Serve.
func (s *Server) LimitConnections(count int) { s.limits.maxConnections = count }

// Addr is the bound address, with the port that was chosen for port 0.
func (s *Server) Addr() netip.AddrPort {
	return netip.MustParseAddrPort(s.listener.Addr().String())
}

// Local returns Addr, with 127.0.0.1 in place of an unspecified address.
func (s *Server) Local() netip.AddrPort {
	if s.Addr().Addr().IsUnspecified() {
		return netip.AddrPortFrom(netip.MustParseAddr("127.0.0.1"), s.Addr().Port())
	}
	return s.Addr()
}

// URL returns Local with its scheme.
func (s *Server) URL() string {
	if s.certificate != nil {
		return "https://" + s.Local().String()
	}
	return "http://" + s.Local().String()
}

// Close closes the listener. It may be called without Serve.
func (s *Server) Close() { _ = s.listener.Close() }

// Serve handles requests until ctx is done. It then stops accepting, and waits up to gracePeriod for requests in
// flight.
func (s *Server) Serve(ctx context.Context, handler http.Handler, gracePeriod time.Duration) error {
	server := &http.Server{
		Handler:           handler,
		MaxHeaderBytes:    s.limits.maxHeaderBytes,
		ReadHeaderTimeout: s.limits.headerTimeout,
		ReadTimeout:       s.limits.requestTimeout,
		IdleTimeout:       s.limits.idleTimeout,
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}
	defer server.Close()
	listener := netutil.LimitListener(writeTimeoutListener{s.listener, s.limits.writeTimeout}, s.limits.maxConnections)
	if s.certificate != nil {
		// HTTP/1.1 only: HTTP/2 multiplexes hundreds of requests on a connection, which bypasses the connection limit and
		// writeTimeout.
		listener = tls.NewListener(listener, &tls.Config{GetCertificate: s.certificate.getKeyPair, NextProtos: []string{"http/1.1"}})
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), gracePeriod)
	defer cancel()
	if errors.Is(server.Shutdown(ctx), context.DeadlineExceeded) {
		s.log.Warn("aborted the requests still in flight", "after", gracePeriod)
	}
	return nil
}

// writeTimeoutListener returns connections whose Write fails after timeout if the client has stopped reading.
type writeTimeoutListener struct {
	net.Listener
	timeout time.Duration
}

func (l writeTimeoutListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return writeTimeoutConn{conn, l.timeout}, nil
}

type writeTimeoutConn struct {
	net.Conn
	timeout time.Duration
}

func (c writeTimeoutConn) Write(p []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(c.timeout)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}
