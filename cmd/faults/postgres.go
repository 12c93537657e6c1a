package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/jackc/pgx/v5"

	"postern/cmd/internal/harness"
	"postern/models/localdb"
)

// settings leave fsync on. Frequent checkpoints keep the recovery from a crash short.
var settings = []string{
	"max_connections=64", "shared_buffers=256MB", "jit=off",
	"checkpoint_timeout=30s", "wal_keep_size=512MB", "wal_retrieve_retry_interval=100ms",
	"log_min_error_statement=panic", "log_checkpoints=off",
}

// node is the directory and the proxies of one PostgreSQL server, which alternates between primary and standby.
type node struct {
	directory, binDir, password string
	// host is empty to disable TCP; port then only names the socket.
	host  string
	port  int
	runAs *syscall.Credential
	// Postern connects through clientProxy, and the standby through replicationProxy.
	clientProxy, replicationProxy *harness.Proxy
	server                        *harness.Process
}

func newNode(directory, password string) (_ *node, err error) {
	n := &node{directory: directory, password: password, port: 5432}
	if n.binDir, err = localdb.FindBinDir(); err != nil {
		return nil, err
	}
	if n.runAs, err = localdb.GetUnprivilegedCredential(); err != nil {
		return nil, err
	}
	if err := os.Mkdir(directory, 0o700); err != nil {
		return nil, err
	}
	if n.runAs != nil {
		if err := os.Chown(directory, int(n.runAs.Uid), int(n.runAs.Gid)); err != nil {
			return nil, err
		}
	}
	socket := filepath.Join(directory, fmt.Sprint(".s.PGSQL.", n.port))
	if n.clientProxy, err = harness.NewProxy(harness.ProxyConfig{Socket: socket}); err != nil {
		return nil, err
	}
	n.replicationProxy, err = harness.NewProxy(harness.ProxyConfig{Socket: socket})
	return n, err
}

func (n *node) getDataDirectory() string { return filepath.Join(n.directory, "data") }

func (n *node) newCommand(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(n.binDir, program), append([]string{"-D", n.getDataDirectory()}, args...)...)
	cmd.Dir = n.directory
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: n.runAs}
	return cmd
}

// create starts a new server, with a database for Postern and an ordinary role that owns it.
func (n *node) create(ctx context.Context) error {
	passwordFile := filepath.Join(n.directory, "password")
	if err := os.WriteFile(passwordFile, []byte(n.password), 0o644); err != nil {
		return err
	}
	_, err := harness.RunCommand(n.newCommand(ctx, "initdb", "--username=postgres", "--auth=password", "--pwfile", passwordFile,
		"--encoding=UTF8", "--locale=C", "--no-sync"))
	if err != nil {
		return err
	}
	if err := n.start(ctx); err != nil {
		return err
	}
	return n.execute(ctx, "CREATE ROLE postern LOGIN PASSWORD '"+n.password+"'", "CREATE DATABASE postern OWNER postern")
}

// start retries if the server exits, as it does while a process of a killed server remains.
func (n *node) start(ctx context.Context) error {
	args := []string{"-k", n.directory, "-h", n.host, "-p", fmt.Sprint(n.port)}
	for _, setting := range settings {
		args = append(args, "-c", setting)
	}
	return harness.RetryUntilSuccess(ctx, "PostgreSQL to start", func() (err error) {
		if n.server == nil || !n.server.IsRunning() {
			if n.server, err = harness.StartProcess(n.newCommand(context.WithoutCancel(ctx), "postgres", args...), n.directory+".log"); err != nil {
				return err
			}
		}
		return n.execute(ctx, "SELECT")
	})
}

// kill ends the server and its processes with SIGKILL.
func (n *node) kill(ctx context.Context) error {
	processes, err := queryOne[[]int](ctx, n.getAdminURL(), `SELECT array_agg(pid) FROM pg_stat_activity WHERE pid <> pg_backend_pid()`)
	if err != nil {
		return err
	}
	_ = n.server.Kill()
	for _, pid := range processes {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	_ = n.server.Stop(syscall.SIGKILL)
	return nil
}

func (n *node) close() {
	n.clientProxy.Close()
	n.replicationProxy.Close()
	if n.server != nil {
		_ = n.server.Stop(syscall.SIGQUIT)
	}
	_ = os.RemoveAll(n.directory)
}

// getAdminURL bypasses the proxies.
func (n *node) getAdminURL() string {
	return fmt.Sprintf("postgres://postgres:%s@/postgres?port=%d&host=%s", n.password, n.port, n.directory)
}

func (n *node) execute(ctx context.Context, statements ...string) error {
	return withConn(ctx, n.getAdminURL(), func(conn *pgx.Conn) error {
		for _, sql := range statements {
			if _, err := conn.Exec(ctx, sql); err != nil {
				return err
			}
		}
		return nil
	})
}

func withConn(ctx context.Context, url string, work func(*pgx.Conn) error) error {
	config, err := pgx.ParseConfig(url)
	if err != nil {
		return err
	}
	config.DefaultQueryExecMode = pgx.QueryExecModeExec // works through PgBouncer
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return work(conn)
}

func queryOne[T any](ctx context.Context, url, sql string, args ...any) (value T, _ error) {
	err := withConn(ctx, url, func(conn *pgx.Conn) error { return conn.QueryRow(ctx, sql, args...).Scan(&value) })
	return value, err
}
