package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"postern/cmd/internal/harness"
	"postern/models/localdb"
)

// system is the sender between the generator and the receivers.
type system string

const (
	postern  system = "postern"
	baseline system = "baseline"
	ceiling  system = "ceiling" // no sender
)

const mainSite = "main"

var secretKey = localdb.NewSecretKey()

// service is a running postern or baseline.
type service struct {
	process     *harness.Process
	origin      string
	logPath     string
	startupTime time.Duration
}

func (env *environment) newCommand(ctx context.Context, program system, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, env.getPath(string(program)), args...)
	cmd.Dir = env.directory
	cmd.Env = harness.BuildEnviron("POSTERN_SECRET_KEY=" + secretKey)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // so that it stops its own children
	cmd.WaitDelay = harness.WaitTimeout
	return cmd
}

// runCLI runs a postern command on db and returns its standard output.
func (env *environment) runCLI(ctx context.Context, db *database, stdin string, args ...string) (string, error) {
	cmd := env.newCommand(ctx, postern, append(args, "--database-url", db.url)...)
	cmd.Stdin = strings.NewReader(stdin)
	return harness.RunCommand(cmd)
}

// servePostern starts Postern and returns it with a client for the API of site.
func (env *environment) servePostern(ctx context.Context, db *database, site string, flags ...string) (*service, *harness.Client, error) {
	return env.servePosternWithKey(ctx, db, "--site="+site, sitesPath+"/"+site, flags...)
}

// servePosternWithKey starts Postern and returns it with a client for basePath, whose key is created with siteFlag.
func (env *environment) servePosternWithKey(ctx context.Context, db *database, siteFlag, basePath string, flags ...string) (*service, *harness.Client, error) {
	key, err := env.runCLI(ctx, db, "", "key", "create", siteFlag, "--scope", "manage")
	if err != nil {
		return nil, nil, err
	}
	s, err := env.startPostern(ctx, db, flags...)
	if err != nil {
		return nil, nil, err
	}
	return s, harness.NewClient(s.origin+basePath, key), nil
}

func (env *environment) startPostern(ctx context.Context, db *database, flags ...string) (*service, error) {
	return env.start(ctx, postern, append([]string{"serve", "--database-url", db.url, "--allow-destination", "127.0.0.1/32"}, flags...)...)
}

func (env *environment) serveBaseline(ctx context.Context, db *database, flags []string) (*service, *harness.Client, error) {
	s, err := env.start(ctx, baseline, slices.Concat([]string{"--database-url", db.url}, env.baselineFlags, flags)...)
	if err != nil {
		return nil, nil, err
	}
	return s, harness.NewClient(s.origin+sitesPath+"/"+mainSite, "unchecked"), nil
}

// start returns once the program's /readyz responds with a 2xx.
func (env *environment) start(ctx context.Context, program system, args ...string) (*service, error) {
	address, err := harness.FindFreeAddress()
	if err != nil {
		return nil, err
	}
	s := &service{origin: "http://" + address.String(), logPath: env.getPath(fmt.Sprintf("%s-%d.log", program, address.Port))}
	cmd := env.newCommand(ctx, program, append(args, "--listen", address.String(), "--ca-file", env.getCAFile())...)
	startedAt := time.Now()
	if s.process, err = harness.StartProcess(cmd, s.logPath); err != nil {
		return nil, err
	}

	probe := harness.NewClient(s.origin, "")
	defer probe.Close()
	err = harness.WaitUntil(ctx, "/readyz", 2*time.Millisecond, func() (bool, error) {
		if !s.process.IsRunning() {
			return false, errors.New("the process exited")
		}
		return sendAndDiscard(ctx, probe, harness.Request{Path: "/readyz"}) == nil, nil
	})
	s.startupTime = time.Since(startedAt)
	if err != nil {
		return nil, s.stopAndWrapError(fmt.Errorf("start %s: %w", program, err))
	}
	return s, nil
}

// stop lets the process record its in-flight requests, so that the database can be reused.
func (s *service) stop() { _ = s.process.Stop(syscall.SIGTERM) }

// stopAndWrapError stops the process and appends the last 2,000 bytes of its log to err.
func (s *service) stopAndWrapError(err error) error {
	s.stop()
	output, readErr := os.ReadFile(s.logPath)
	return errors.Join(fmt.Errorf("%w\nend of the log:\n%s", err, output[max(0, len(output)-2000):]), readErr)
}
