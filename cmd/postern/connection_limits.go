package main

import (
	"syscall"

	"postern/scheduler"
	"postern/scheduler/egress"
	"postern/web/httpserver"
)

// reservedFileDescriptors covers the database, the listeners, metrics scrapes and files.
const reservedFileDescriptors = 96

// connectionLimits divide the process's file descriptors between its sockets.
type connectionLimits struct{ inbound, idleOutbound, requests int }

var defaultConnectionLimits = connectionLimits{httpserver.MaxConnections, egress.MaxIdleConns, scheduler.MaxRequests}

// getFileDescriptorLimit returns RLIMIT_NOFILE, whose soft limit Go raises to the hard one at start-up.
func getFileDescriptorLimit() (int, error) {
	var limit syscall.Rlimit
	err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit)
	return int(min(limit.Cur, 1<<30)), err
}

// fitConnectionLimits reduces the defaults to fit fileDescriptorLimit. An eighth stays free for DNS lookups,
// and for the dials that race each other or outlive their request.
func fitConnectionLimits(fileDescriptorLimit int) connectionLimits {
	eighth := max((fileDescriptorLimit-reservedFileDescriptors)/8, 4)
	return connectionLimits{
		inbound:      min(2*eighth, defaultConnectionLimits.inbound),
		idleOutbound: min(2*eighth, defaultConnectionLimits.idleOutbound),
		requests:     min(3*eighth, defaultConnectionLimits.requests),
	}
}
