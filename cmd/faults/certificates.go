package main

import (
	"crypto/tls"
	"errors"
	"net"
	"time"

	"postern/cmd/internal/harness"
)

type certificates struct {
	validCertificate    *tls.Certificate
	invalidCertificates []*tls.Certificate
}

// newCertificates generates self-signed certificates, and writes those that Postern must trust to caFile.
func newCertificates(caFile string) (certificates, error) {
	loopback, week := net.IPv4(127, 0, 0, 1), 7*24*time.Hour
	valid, validErr := harness.NewCertificate("valid", loopback, week)
	expired, expiredErr := harness.NewCertificate("expired", loopback, -time.Hour)
	wrongHost, wrongHostErr := harness.NewCertificate("wrong host", net.IPv6loopback, week)
	untrusted, untrustedErr := harness.NewCertificate("untrusted", loopback, week)
	if err := errors.Join(validErr, expiredErr, wrongHostErr, untrustedErr); err != nil {
		return certificates{}, err
	}
	return certificates{valid, []*tls.Certificate{expired, wrongHost, untrusted}}, harness.WriteCAFile(caFile, valid, expired, wrongHost)
}
