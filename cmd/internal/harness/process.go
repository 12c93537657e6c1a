// Package harness holds the process, certificate, polling and HTTP client code of cmd/bench and cmd/faults.
package harness

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Process is a child process.
type Process struct {
	*os.Process
	exited  chan struct{}
	exitErr error // set before exited is closed
}

// StartProcess starts cmd and appends its standard error to the file logPath.
func StartProcess(cmd *exec.Cmd, logPath string) (*Process, error) {
	logFile, err := os.OpenFile(logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer logFile.Close()
	cmd.Stderr = logFile
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{Process: cmd.Process, exited: make(chan struct{})}
	go func() {
		p.exitErr = cmd.Wait()
		close(p.exited)
	}()
	return p, nil
}

// IsRunning reports whether the process has not exited yet.
func (p *Process) IsRunning() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Stop sends signal and returns the exit error. It kills a process that is still running after WaitTimeout.
func (p *Process) Stop(signal syscall.Signal) error {
	_ = p.Signal(signal)
	defer time.AfterFunc(WaitTimeout, func() { _ = p.Kill() }).Stop()
	<-p.exited
	return p.exitErr
}

// RunCommand runs cmd and returns its trimmed standard output. An error includes its standard error.
func RunCommand(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", filepath.Base(cmd.Path), err, &stderr)
	}
	return strings.TrimSpace(string(stdout)), nil
}

// BuildProgram compiles importPath to outputPath, with the dependency versions of the module that contains directory.
func BuildProgram(ctx context.Context, directory, importPath, outputPath string) error {
	_, err := RunCommand(exec.CommandContext(ctx, "go", "build", "-C", directory, "-o", outputPath, importPath))
	return err
}

// BuildEnviron returns this process's environment with its POSTERN_ variables replaced by variables.
func BuildEnviron(variables ...string) []string {
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "POSTERN_") })
	return append(inherited, variables...)
}

// FindFreeAddress returns an address on 127.0.0.1 whose port was unused at the time of the call.
func FindFreeAddress() (*net.TCPAddr, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	return listener.Addr().(*net.TCPAddr), listener.Close()
}
