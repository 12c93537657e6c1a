package egress

import (
	"context"
	"net"
	"net/netip"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
)

func newDialError(errno syscall.Errno) error {
	return &net.OpError{Op: "dial", Net: "tcp", Err: os.NewSyscallError("connect", errno)}
}

func TestPost_ExhaustedResourceIsLocalFailure(t *testing.T) {
	t.Parallel()
	for errno, expected := range map[syscall.Errno]Code{
		syscall.EMFILE:     CodeFileDescriptorsExhausted,
		syscall.ENFILE:     CodeFileDescriptorsExhausted,
		syscall.ENOBUFS:    CodeMemoryExhausted,
		syscall.ENOMEM:     CodeMemoryExhausted,
		syscall.EADDRINUSE: CodePortsExhausted,
		syscall.EAGAIN:     CodePortsExhausted,
	} {
		n := newFakeNetwork(t)
		n.setRecords("hooks.example", publicV4)
		failDial := func(context.Context, string, string) (net.Conn, error) { return nil, newDialError(errno) }
		failingResolver := &net.Resolver{PreferGo: true, StrictErrors: true, Dial: failDial}
		proxyURL := parseURL(t, "http://"+proxyAddress)
		for stage, config := range map[string]Config{
			"dial":   {Resolver: n, Dial: failDial},
			"lookup": {Resolver: failingResolver, Dial: n.dial},
			// getaddrinfo reports EAI_NONAME when it cannot open a file.
			"lookup reported as not found": {Resolver: confirmingResolver{lenient: newFakeNetwork(t), strict: failingResolver}, Dial: n.dial},
			"proxy dial":                   {Resolver: n, Dial: failDial, Proxy: proxyURL},
			"proxy lookup": {Resolver: n, Proxy: proxyURL, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
				_, err := failingResolver.LookupNetIP(ctx, "ip", "proxy.example")
				return nil, err
			}},
		} {
			result := post(t, newClient(t, config), "https://hooks.example")
			assert.Equal(t, LocalResource, result.Failure, "%s: %v", stage, errno)
			assert.Equal(t, expected, result.Code, "%s: %v", stage, errno)
		}
	}
}

func TestPost_DistinguishesPortExhaustionFromMissingAddressFamily(t *testing.T) {
	t.Parallel()
	tests := []struct {
		tcpErrno, udpErrno syscall.Errno
		failure            Failure
		code               Code
	}{
		{syscall.EADDRNOTAVAIL, 0, LocalResource, CodePortsExhausted},
		{syscall.EADDRNOTAVAIL, syscall.EMFILE, LocalResource, CodeFileDescriptorsExhausted},
		{syscall.EADDRNOTAVAIL, syscall.EADDRNOTAVAIL, Transport, CodeHostUnreachable},
		{syscall.EAFNOSUPPORT, 0, Transport, CodeHostUnreachable},
		{syscall.ENETUNREACH, 0, Transport, CodeHostUnreachable},
	}
	for _, tt := range tests {
		client := newClient(t, Config{
			Resolver: resolverFunc(func() ([]netip.Addr, error) { return []netip.Addr{netip.MustParseAddr(publicV6)}, nil }),
			Dial: func(_ context.Context, network, _ string) (net.Conn, error) {
				if network == "tcp" {
					return nil, newDialError(tt.tcpErrno)
				}
				if tt.udpErrno != 0 {
					return nil, newDialError(tt.udpErrno)
				}
				conn, _ := net.Pipe()
				return conn, nil
			},
		})
		result := post(t, client, "https://hooks.example")
		assert.Equal(t, tt.failure, result.Failure, "%+v", tt)
		assert.Equal(t, tt.code, result.Code, "%+v", tt)
	}
}
