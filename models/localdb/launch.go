package localdb

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
)

const (
	pidFile            = "postmaster.pid"
	clusterNameSetting = "cluster_name=postern"
)

// fixedSettings go on the command line, where no configuration file can override them.
var fixedSettings = []string{
	clusterNameSetting,
	"listen_addresses=",
	"port=" + port,
	"unix_socket_directories=.", // the cluster's directory, in a form that is never too long
	"unix_socket_permissions=0700",
	"fsync=on",
	"synchronous_commit=on",
	"full_page_writes=on",
}

// supervisorScript runs the server and asks for a fast shutdown at EOF on the keepalive pipe,
// its standard input. That also happens when Postern gets SIGKILL.
// It repeats the signal, which a server that has only just started ignores.
const supervisorScript = `
exec 9<&0 </dev/null
"$@" 9<&- &
server=$!
(
	exec 3<&- 4<&-
	read -r _ <&9
	while kill -INT "$server"; do sleep 1; done
) &
watcher=$!
wait "$server"
kill "$watcher"
wait
`

// launcher runs PostgreSQL's programs for one start of the server.
type launcher struct {
	binDir string
	runAs  account
	lock   *os.File // the server lock: descriptor 3 in the child
	home   *os.File // PostgreSQL's directory: descriptor 4
}

// launch starts the server in the background, creating the cluster on the first run.
func (s *server) launch(ctx context.Context) (err error) {
	var l launcher
	if l.runAs, err = preparePostgresDir(s.dir); err != nil {
		return err
	}
	major, err := readClusterVersion(s.dir)
	if err != nil {
		return err
	}
	if l.binDir, err = s.finder.findServerBinDir(ctx, major, l.runAs.getCredential(), s.log); err != nil {
		return err
	}
	if l.lock, err = s.dir.tryLock(serverLock, exclusive); err != nil {
		return err
	}
	defer l.lock.Close() // not unlocked: the child processes inherit it
	if l.home, err = os.Open(s.dir.join(postgresDir)); err != nil {
		return err
	}
	defer l.home.Close()

	if major == noCluster {
		s.log.Info("creating the private PostgreSQL", "dir", s.dir.path)
		if err := l.createCluster(ctx); err != nil {
			return fmt.Errorf("create the private PostgreSQL: %w", err)
		}
	}
	if err := s.removeStalePIDFiles(); err != nil {
		return err
	}
	return s.spawn(l)
}

func (s *server) spawn(l launcher) error {
	keepalivePipe, err := os.Open(s.dir.join(keepalivePipeFile))
	if err != nil {
		return err
	}
	defer keepalivePipe.Close()
	_ = os.Rename(s.dir.join(logFile), s.dir.join(logFile+".old")) // keeps the cause of the previous exit
	log, err := s.dir.openFile(logFile, os.O_WRONLY|os.O_APPEND)
	if err != nil {
		return err
	}
	defer log.Close()

	args := []string{"-c", supervisorScript, "sh", filepath.Join(l.binDir, "postgres"), "-D", l.resolvePath(filepath.Base(clusterDir))}
	for _, setting := range slices.Concat(fixedSettings, s.settings) {
		args = append(args, "-c", setting)
	}
	cmd := l.newCommand(context.Background(), "/bin/sh", args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = keepalivePipe, log, log
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start the private PostgreSQL: %w", err)
	}
	go func() { _ = cmd.Wait() }()
	return nil
}

func (l launcher) newCommand(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = "/"
	cmd.Env = []string{"PATH=/usr/bin:/bin:" + os.Getenv("PATH"), "LC_ALL=C", "TZ=UTC"} // none of Postern's secrets
	cmd.ExtraFiles = []*os.File{l.lock, l.home}
	// In a session of its own, the terminal's Ctrl-C does not reach it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: l.runAs.getCredential()}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

// resolvePath returns the path by which a child process reaches name in PostgreSQL's directory. Under root
// the child may be unable to traverse a parent such as /root, so the path uses the inherited descriptor.
func (l launcher) resolvePath(name string) string {
	if isRoot() && runtime.GOOS == "linux" {
		return filepath.Join("/proc/self/fd/4", name)
	}
	return filepath.Join(l.home.Name(), name)
}

// removeStalePIDFiles removes the PID files of a killed server, since PostgreSQL does not start if the
// PID has been reused. The free server lock proves only that a server started by Postern has
// exited, so the files of a manually started one are kept.
func (s *server) removeStalePIDFiles() error {
	lastOptions, _ := os.ReadFile(s.dir.join(clusterDir, "postmaster.opts"))
	if !bytes.Contains(lastOptions, []byte(clusterNameSetting)) {
		return nil
	}
	for _, name := range []string{pidFile, socketFile + ".lock"} {
		if err := os.Remove(s.dir.join(clusterDir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (s *server) readLogTail() string {
	text, err := os.ReadFile(s.dir.join(logFile))
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	return strings.Join(lines[max(0, len(lines)-10):], "\n")
}
