package localdb

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

const noCluster = 0

// defaultConfig is written once to postgresql.conf, where an operator can change it.
const defaultConfig = `
# Postern's defaults for a write-heavy queue.
max_connections = 200
shared_buffers = 256MB
max_wal_size = 4GB
wal_buffers = 16MB
checkpoint_timeout = 15min
autovacuum_naptime = 10s
random_page_cost = 1.1
jit = off

# Write steadily, since commits wait behind a burst.
backend_flush_after = 512kB
autovacuum_vacuum_cost_limit = 400

# Statements and the details of errors can quote event data.
log_min_error_statement = panic
log_error_verbosity = terse
log_checkpoints = off
`

// readClusterVersion returns the major version of PostgreSQL that wrote the data, or noCluster.
func readClusterVersion(dir dataDir) (int, error) {
	if _, err := os.Lstat(dir.join(clusterDir)); errors.Is(err, fs.ErrNotExist) {
		return noCluster, nil
	}
	text, err := os.ReadFile(dir.join(clusterDir, "PG_VERSION"))
	major, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	if err == nil && major <= noCluster {
		err = errors.New("its PG_VERSION names no version")
	}
	if err != nil {
		return 0, fmt.Errorf("%s is not a complete PostgreSQL cluster, and was not modified (%w): "+
			"repair it, or restore a backup into another --data-dir", dir.join(clusterDir), err)
	}
	return major, nil
}

// createCluster runs initdb in a temporary directory and renames it. An interrupted first run
// therefore leaves only that directory, which never held data and is the only one ever removed.
func (l launcher) createCluster(ctx context.Context) error {
	const tempDirName = "draft"
	tempPath := filepath.Join(l.home.Name(), tempDirName)
	if err := os.RemoveAll(tempPath); err != nil {
		return err
	}
	initdb := l.newCommand(ctx, filepath.Join(l.binDir, "initdb"), "--pgdata", l.resolvePath(tempDirName),
		"--username", superuser, "--encoding=UTF8", "--locale=C", "--auth-local=trust", "--auth-host=reject")
	var stderr bytes.Buffer
	initdb.Stderr = &stderr
	if err := initdb.Run(); err != nil {
		return errors.Join(ctx.Err(), fmt.Errorf("%s: %w\n%s", initdb.Path, err, bytes.TrimSpace(stderr.Bytes())))
	}

	home, err := os.OpenRoot(l.home.Name())
	if err != nil {
		return err
	}
	defer home.Close()
	conf, err := home.OpenFile(filepath.Join(tempDirName, "postgresql.conf"), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = conf.WriteString(defaultConfig)
	if err := errors.Join(err, conf.Sync(), conf.Close()); err != nil {
		return err
	}
	return renameDurably(tempPath, filepath.Join(l.home.Name(), filepath.Base(clusterDir)))
}
