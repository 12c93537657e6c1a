package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"postern/cmd/internal/harness"
)

// environment holds what all workloads share: the binaries, PostgreSQL, the templates and the receivers' certificate.
type environment struct {
	options
	directory   string
	postgres    *postgres
	certificate *tls.Certificate
	templates   map[system]*database
}

func newEnvironment(ctx context.Context, opts options) (_ *environment, err error) {
	env := &environment{options: opts, templates: map[system]*database{}}
	if env.directory, err = os.MkdirTemp("", "postern-bench-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = os.RemoveAll(env.directory)
		}
	}()
	log.Print("building postern and the baseline")
	// Postern is built in its own module, so with its own versions of the libraries.
	if err := harness.BuildProgram(ctx, "../..", "postern/cmd/postern", env.getPath(string(postern))); err != nil {
		return nil, err
	}
	if err := harness.BuildProgram(ctx, ".", "./baseline", env.getPath(string(baseline))); err != nil {
		return nil, err
	}
	if env.certificate, err = harness.NewCertificate("receiver", net.IPv4(127, 0, 0, 1), 7*24*time.Hour); err != nil {
		return nil, err
	}
	if err := harness.WriteCAFile(env.getCAFile(), env.certificate); err != nil {
		return nil, err
	}
	env.postgres, err = startPostgres(ctx, env.getPath("postgres"))
	return env, err
}

func (env *environment) getPath(name string) string { return filepath.Join(env.directory, name) }

func (env *environment) getCAFile() string { return env.getPath("ca.pem") }

func (env *environment) close() error {
	return errors.Join(env.postgres.close(), os.RemoveAll(env.directory))
}

// describe returns the hardware and the versions.
func (env *environment) describeMachine(ctx context.Context) (string, error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return "", err
	}
	cpus, err := proc.CPUInfo()
	if err != nil {
		return "", err
	}
	var version string
	err = env.postgres.admin.QueryRow(ctx, "SHOW server_version").Scan(&version)
	version, _, _ = strings.Cut(version, " ")
	return fmt.Sprintf("%d cores (%s), %s, PostgreSQL %s", runtime.NumCPU(), cpus[0].ModelName, runtime.Version(), version), err
}
