package egress

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
)

// proxy reaches receivers through CONNECT tunnels. It is given addresses that
// the guard has permitted, never names, which it might resolve differently.
type proxy struct {
	url       *url.URL
	dial      DialFunc
	tlsConfig *tls.Config
}

// proxyError is a failure to connect to the proxy, or its rejection of a CONNECT request.
type proxyError struct{ cause error }

func (e proxyError) Error() string {
	_, description := describeError(e.cause)
	return "The egress proxy failed: " + description
}

func (e proxyError) Unwrap() error { return e.cause }

func checkProxyURL(u *url.URL) error {
	if (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" {
		return errors.New("the egress proxy must be given as http://HOST:PORT or https://HOST:PORT")
	}
	if _, err := parsePort(getPort(u)); err != nil {
		return fmt.Errorf("the egress proxy: %w", err)
	}
	return nil
}

// dialTunnel is a DialFunc.
func (p proxy) dialTunnel(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := p.dial(ctx, network, net.JoinHostPort(p.url.Hostname(), getPort(p.url)))
	if err == nil && p.url.Scheme == "https" {
		conn, err = startTLS(ctx, conn, p.tlsConfig, p.url.Hostname(), nil)
	}
	if err != nil {
		return nil, proxyError{err}
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	err = p.requestTunnel(conn, address)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		_ = conn.Close()
		return nil, proxyError{err}
	}
	return conn, nil
}

func (p proxy) requestTunnel(conn net.Conn, address string) error {
	request := &http.Request{
		Method: http.MethodConnect,
		URL:    &url.URL{Opaque: address},
		Host:   address,
		Header: http.Header{"User-Agent": userAgent},
	}
	if user := p.url.User; user != nil {
		password, _ := user.Password()
		credentials := base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
		request.Header.Set("Proxy-Authorization", "Basic "+credentials)
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	// The buffer can be discarded afterwards: in both TLS and HTTP the client sends first.
	reader := bufio.NewReader(io.LimitReader(conn, maxResponseHeaderBytes))
	response, err := http.ReadResponse(reader, request) //nolint:bodyclose // the body is the tunnel
	if err != nil {
		return err
	}
	if status := response.StatusCode; status/100 != 2 {
		return fmt.Errorf("it responded %d %s to CONNECT %s", status, http.StatusText(status), address)
	}
	return nil
}
