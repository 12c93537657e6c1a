package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"

	"postern/cmd/internal/harness"
)

// memoryCap is the kernel's limit on a replica's writable memory, including thread stacks. Postern crashes if it exceeds it.
const memoryCap = 512 << 20

// replica runs one Postern process at a time.
type replica struct {
	env     *environment
	logPath string
	process *harness.Process
	// address is nil during a fault, as if a load balancer had removed the replica.
	address atomic.Pointer[address]
}

type address struct{ api, metrics string }

func (r *replica) start(ctx context.Context) error {
	cmd := exec.Command("/bin/sh", "-c", fmt.Sprintf(`ulimit -d %d && exec "$@"`, memoryCap>>10), "sh", r.env.binary,
		"serve", "--listen=127.0.0.1:0", "--metrics-listen=127.0.0.1:0", "--pprof", "--ca-file", r.env.caFile)
	for _, s := range r.env.receivers {
		cmd.Args = append(cmd.Args, "--allow-destination", strings.Replace(s.listener.Addr().String(), ":", "/32:", 1))
	}
	cmd.Env = r.env.variables
	output, input, err := os.Pipe()
	if err != nil {
		return err
	}
	cmd.Stdout = input
	r.process, err = harness.StartProcess(cmd, r.logPath)
	_ = input.Close()
	if err != nil {
		return err
	}

	ctx, cancel := context.WithTimeout(ctx, harness.WaitTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = output.Close() })()
	var addresses address
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if url, ok := strings.CutPrefix(lines.Text(), "Postern is listening on "); ok {
			addresses.api = url
		} else if url, ok := strings.CutPrefix(lines.Text(), "Metrics are at "); ok {
			addresses.metrics = strings.TrimSuffix(url, "/metrics")
			r.address.Store(&addresses)
			go func() {
				_, _ = io.Copy(io.Discard, output)
				_ = output.Close()
			}()
			return nil
		}
	}
	return fmt.Errorf("a replica did not start: see %s", r.logPath)
}

func (r *replica) stop(signal syscall.Signal) {
	r.address.Store(nil)
	if r.process == nil {
		return
	}
	crashed := !r.process.IsRunning()
	if err := r.process.Stop(signal); crashed || err != nil && signal != syscall.SIGKILL {
		r.env.findings.addViolation(badExit, "%v: see %s", err, r.logPath)
	}
	r.process = nil
}

// suspend stops the process with SIGSTOP until resume is called.
func (r *replica) suspend() (resume func()) {
	previous := *r.address.Swap(nil)
	_ = r.process.Signal(syscall.SIGSTOP)
	return func() {
		_ = r.process.Signal(syscall.SIGCONT)
		r.address.Store(&previous)
	}
}
