package localdb

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"postern/models/dburl"
)

// defaultConnectTimeout applies to each host, so that an unreachable one does not hide the primary.
const defaultConnectTimeout = 10 * time.Second

var errPooler = errors.New("the database URL leads to a connection pooler such as PgBouncer, where backup and restore " +
	"would change the settings of other clients' connections: pass the direct URL of PostgreSQL as --database-url")

// client is a direct connection to one server, private or external. Its client programs reach the same server.
type client struct {
	conn     *pgx.Conn
	conninfo string
	// environment carries the secrets that conninfo omits.
	environment []string
	serviceFile string

	serverMajor int
	hasSchema   bool
}

// connectDirect connects to the primary, or to a standby if the URL has target_session_attrs=standby.
// It returns errPooler before any statement that changes the session.
func connectDirect(ctx context.Context, databaseURL string) (*client, error) {
	parsed, err := dburl.Parse(databaseURL)
	if err != nil {
		return nil, err
	}
	poolConfig, err := parsed.BuildPoolConfig()
	if err != nil {
		return nil, err
	}
	config := poolConfig.ConnConfig
	config.DefaultQueryExecMode = pgx.QueryExecModeSimpleProtocol // leaves no prepared statement on a pooler
	if parsed.Get("target_session_attrs") != "standby" {
		config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsPrimary
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = defaultConnectTimeout
	}
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	c := &client{
		conn:        conn,
		conninfo:    parsed.BuildConninfo(&config.Config, conn.PgConn().ConnectionInfo()),
		environment: append(os.Environ(), "PGPASSWORD="+config.Password),
	}
	if err = c.inspectServer(ctx, parsed.AssumeDirect); err == nil && parsed.Get("service") == "" {
		err = c.setKeyPassword(parsed.Get("sslpassword"))
	}
	if err != nil {
		c.close(ctx)
		return nil, err
	}
	return c, nil
}

func (c *client) inspectServer(ctx context.Context, assumeDirect bool) error {
	var backendPID uint32
	err := c.conn.QueryRow(ctx, `
		SELECT pg_backend_pid(), current_setting('server_version_num')::int / 10000, to_regnamespace('postern') IS NOT NULL`,
	).Scan(&backendPID, &c.serverMajor, &c.hasSchema)
	// A pooler announces a process ID of its own at start-up, since the backend can change.
	if err == nil && backendPID != c.conn.PgConn().PID() && !assumeDirect {
		return errPooler
	}
	return err
}

// setKeyPassword passes sslpassword in a private service file, because libpq has no variable for it.
func (c *client) setKeyPassword(password string) error {
	if password == "" {
		return nil
	}
	file, err := os.CreateTemp("", "postern-service-")
	if err != nil {
		return err
	}
	c.serviceFile = file.Name()
	c.environment = append(c.environment, "PGSERVICEFILE="+file.Name(), "PGSERVICE=postern")
	_, err = file.WriteString("[postern]\nsslpassword=" + password + "\n")
	return errors.Join(err, file.Close())
}

func (c *client) close(ctx context.Context) {
	_ = c.conn.Close(ctx)
	if c.serviceFile != "" {
		_ = os.Remove(c.serviceFile)
	}
}

// clientCommand is a client program whose standard error is captured.
type clientCommand struct {
	*exec.Cmd
	stderr bytes.Buffer
}

func (i installation) newCommand(ctx context.Context, program string, args ...string) *clientCommand {
	cmd := &clientCommand{Cmd: exec.CommandContext(ctx, filepath.Join(i.dir, program), args...)}
	cmd.Stderr = &cmd.stderr
	return cmd
}

// newCommand is for a program that connects to the server.
func (c *client) newCommand(ctx context.Context, programs installation, program string, args ...string) *clientCommand {
	cmd := programs.newCommand(ctx, program, append(args, "--no-password", "--dbname", c.conninfo)...)
	cmd.Env = c.environment
	return cmd
}

// wrapError adds the program's name and standard error to a non-nil err.
func (c *clientCommand) wrapError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s failed (%w): %s", filepath.Base(c.Path), err, bytes.TrimSpace(c.stderr.Bytes()))
}
