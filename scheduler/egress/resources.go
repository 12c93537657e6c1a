package egress

import (
	"context"
	"errors"
	"net"
	"strings"
	"syscall"
)

var errPortsExhausted = errors.New("no ephemeral port is available")

// resourceErrors lists the errors that mean a resource of this host is exhausted.
var resourceErrors = []struct {
	err      error
	code     Code
	resource string
}{
	{syscall.EMFILE, CodeFileDescriptorsExhausted, "file descriptors (the process limit)"},
	{syscall.ENFILE, CodeFileDescriptorsExhausted, "file descriptors (the system limit)"},
	{syscall.ENOBUFS, CodeMemoryExhausted, "socket buffer space"},
	{syscall.ENOMEM, CodeMemoryExhausted, "memory"},
	{errPortsExhausted, CodePortsExhausted, "ephemeral ports"},
	{syscall.EADDRINUSE, CodePortsExhausted, "ephemeral ports"}, // connect on BSD
	{syscall.EAGAIN, CodePortsExhausted, "ephemeral ports"},     // UDP connect on Linux
}

// findExhaustedResource returns the code and the name of the local resource whose
// exhaustion caused err, or two empty values.
func findExhaustedResource(err error) (code Code, resource string) {
	// net.DNSError keeps only the text of a system call's error.
	dnsErr, isDNS := errors.AsType[*net.DNSError](err)
	for _, candidate := range resourceErrors {
		if errors.Is(err, candidate.err) || (isDNS && strings.HasSuffix(dnsErr.Err, candidate.err.Error())) {
			return candidate.code, candidate.resource
		}
	}
	return "", ""
}

func isResourceExhausted(err error) bool {
	code, _ := findExhaustedResource(err)
	return code != ""
}

// isFamilyUnavailable reports whether err means that this host has no route or
// source address in the address family that was dialled.
func isFamilyUnavailable(err error) bool {
	return errors.Is(err, syscall.ENETUNREACH) || errors.Is(err, syscall.EAFNOSUPPORT) || errors.Is(err, syscall.EADDRNOTAVAIL)
}

// detectPortExhaustion wraps dial to disambiguate EADDRNOTAVAIL, which means either
// no free ephemeral port or no source address in the family. Connecting a UDP socket
// sends no packet and uses a separate port range, so it succeeds only in the first case.
func detectPortExhaustion(dial DialFunc) DialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if !errors.Is(err, syscall.EADDRNOTAVAIL) {
			return conn, err
		}
		probe, probeErr := dial(ctx, "udp", address)
		switch {
		case probeErr == nil:
			_ = probe.Close()
			return nil, errPortsExhausted
		case isResourceExhausted(probeErr):
			return nil, probeErr
		default:
			return nil, err
		}
	}
}
