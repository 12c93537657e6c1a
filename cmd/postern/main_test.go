package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"postern/models/dbtest"
	"postern/models/modeltest"
	"postern/models/testsupport"
)

func TestMain(m *testing.M) { dbtest.Main(m) }

const pollInterval = 20 * time.Millisecond

// buildBinary builds postern next to the test binary, in a directory that `go test` removes.
var buildBinary = sync.OnceValues(func() (string, error) { return buildBinaryWithFlags("postern-under-test") })

func buildBinaryWithFlags(name string, flags ...string) (string, error) {
	path := filepath.Join(filepath.Dir(os.Args[0]), name)
	if output, err := exec.Command("go", slices.Concat([]string{"build", "-buildvcs=false", "-o", path}, flags, []string{"."})...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, output)
	}
	return path, nil
}

// shell runs the real binary, in its own home directory and with its own variables.
type shell struct {
	t     *testing.T
	home  string
	env   []string
	stdin io.Reader
	// getBinary returns the path of the executable.
	getBinary func() (string, error)
	// fileDescriptorLimit is applied with ulimit, unless it is 0.
	fileDescriptorLimit int
}

// newShell has no settings, so its commands use the private database in the default data directory.
func newShell(t *testing.T) shell {
	home := t.TempDir()
	env := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "POSTERN_") || strings.HasPrefix(v, "OTEL_") })
	return shell{t: t, home: home, env: env, getBinary: buildBinary}.withEnv("HOME="+home, "XDG_DATA_HOME="+home)
}

// newExternalDatabaseShell uses a new database on the tests' PostgreSQL.
func newExternalDatabaseShell(t *testing.T) shell {
	return newShell(t).withEnv("POSTERN_DATABASE_URL="+dbtest.URL(t), "POSTERN_SECRET_KEY="+modeltest.SecretKey)
}

func (sh shell) withEnv(variables ...string) shell {
	sh.env = slices.Concat(sh.env, variables)
	return sh
}

func (sh shell) withStdin(text string) shell {
	sh.stdin = strings.NewReader(text)
	return sh
}

func (sh shell) writeFile(name string, content []byte) string {
	path := filepath.Join(sh.home, name)
	require.NoError(sh.t, os.WriteFile(path, content, 0o600))
	return path
}

func (sh shell) readFile(name string) string {
	content, err := os.ReadFile(filepath.Join(sh.home, name))
	require.NoError(sh.t, err)
	return strings.TrimSpace(string(content))
}

// mustRun runs a command that must succeed, and returns its standard output.
func (sh shell) mustRun(args ...string) string {
	sh.t.Helper()
	p := sh.start(args...)
	require.Zero(sh.t, p.waitForExit(), "postern %v: %s", args, &p.stderr)
	return strings.TrimSpace(p.stdout.String())
}

// mustFail runs a command that must fail, and returns its message, which must be the last line.
func (sh shell) mustFail(args ...string) string {
	sh.t.Helper()
	p := sh.start(args...)
	require.Equal(sh.t, 1, p.waitForExit(), "postern %v: %s%s", args, &p.stdout, &p.stderr)
	require.Regexp(sh.t, `(^|\n)postern: [^\n]+\n$`, p.stderr.String())
	return p.stderr.String()
}

type childProcess struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr syncBuffer
	exited         chan struct{}
}

func (sh shell) start(args ...string) *childProcess {
	sh.t.Helper()
	path, err := sh.getBinary()
	require.NoError(sh.t, err)
	if sh.fileDescriptorLimit > 0 {
		path, args = "/bin/sh", append([]string{"-c", fmt.Sprintf(`ulimit -n %d && exec "$0" "$@"`, sh.fileDescriptorLimit), path}, args...)
	}
	// Cleanup sends SIGTERM, so that a private PostgreSQL exits before its directory is removed.
	ctx, cancel := context.WithTimeout(context.Background(), 2*testsupport.WaitTimeout)
	p := &childProcess{t: sh.t, cmd: exec.CommandContext(ctx, path, args...), exited: make(chan struct{})}
	p.cmd.Cancel = func() error { return p.cmd.Process.Signal(syscall.SIGTERM) }
	p.cmd.WaitDelay = testsupport.WaitTimeout
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = sh.home, sh.env, sh.stdin, &p.stdout, &p.stderr
	sh.t.Cleanup(cancel)
	require.NoError(sh.t, p.cmd.Start())
	go func() {
		defer close(p.exited)
		if err := p.cmd.Wait(); errors.Is(err, exec.ErrWaitDelay) {
			sh.t.Errorf("postern %v left a process holding its output", args)
		}
	}()
	sh.t.Cleanup(func() {
		cancel()
		if p.waitForExit(); sh.t.Failed() {
			sh.t.Logf("postern %v:\n%s%s", args, &p.stdout, &p.stderr)
		}
	})
	return p
}

// waitForExit returns the exit code, which is -1 after a signal.
func (p *childProcess) waitForExit() int {
	<-p.exited
	return p.cmd.ProcessState.ExitCode()
}

func (p *childProcess) sendSignal(signal syscall.Signal) {
	require.NoError(p.t, p.cmd.Process.Signal(signal))
}

func (p *childProcess) stop() {
	p.t.Helper()
	p.sendSignal(syscall.SIGTERM)
	require.Zero(p.t, p.waitForExit())
}

// waitForOutput waits for the pattern in either output, and returns its last group.
func (p *childProcess) waitForOutput(pattern string) string {
	p.t.Helper()
	deadline := time.After(testsupport.WaitTimeout)
	for exited := false; ; {
		if found := regexp.MustCompile(pattern).FindStringSubmatch(p.stdout.String() + p.stderr.String()); found != nil {
			return found[len(found)-1]
		}
		require.False(p.t, exited, "exited without printing %s", pattern)
		select {
		case <-p.exited:
			exited = true
		case <-deadline:
			require.FailNow(p.t, "never printed "+pattern)
		case <-time.After(pollInterval):
		}
	}
}

type syncBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (t *syncBuffer) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *syncBuffer) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}
