package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"

	"postern/cmd/internal/harness"
)

// cluster is a primary and its synchronous standby.
type cluster struct {
	primary, standby *node
	// The proxies expose the sockets to every user of this machine, so both roles need the password.
	password string
}

func startCluster(ctx context.Context, directory string) (_ *cluster, err error) {
	c := &cluster{password: rand.Text()}
	if c.primary, err = newNode(filepath.Join(directory, "postgres-a"), c.password); err != nil {
		return nil, err
	}
	if c.standby, err = newNode(filepath.Join(directory, "postgres-b"), c.password); err != nil {
		c.primary.close()
		return nil, err
	}
	if err = c.primary.create(ctx); err == nil {
		err = c.createStandby(ctx)
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// getURL lists both servers, so that Postern must find the one that accepts writes.
func (c *cluster) getURL() string {
	return fmt.Sprintf("postgres://postern:%s@%s,%s/postern?sslmode=disable", c.password, c.primary.clientProxy.GetAddress(), c.standby.clientProxy.GetAddress())
}

// createStandby takes a base backup of the primary and makes it the synchronous standby.
func (c *cluster) createStandby(ctx context.Context) error {
	if err := os.RemoveAll(c.standby.getDataDirectory()); err != nil {
		return err
	}
	c.primary.replicationProxy.SetMode(harness.Forwarding)
	source := fmt.Sprintf("postgres://postgres:%s@%s?sslmode=disable", c.password, c.primary.replicationProxy.GetAddress())
	_, err := harness.RunCommand(c.standby.newCommand(ctx, "pg_basebackup", "--dbname", source, "--write-recovery-conf", "--checkpoint=fast", "--no-manifest", "--no-sync"))
	if err != nil {
		return err
	}
	if err := c.standby.start(ctx); err != nil {
		return err
	}
	c.standby.clientProxy.SetMode(harness.Forwarding)
	if err := c.waitForStandby(ctx, "state = 'streaming'"); err != nil {
		return err
	}
	if err := c.primary.setSynchronousStandbys(ctx, "*"); err != nil {
		return err
	}
	return c.waitForSynchronousStandby(ctx)
}

// waitForSynchronousStandby returns once the standby has every earlier commit.
func (c *cluster) waitForSynchronousStandby(ctx context.Context) error {
	if err := c.waitForStandby(ctx, "sync_state = 'sync'"); err != nil {
		return err
	}
	return c.primary.execute(ctx, "SELECT pg_logical_emit_message(true, 'faults', '')") // a commit that waits for the standby
}

func (c *cluster) waitForStandby(ctx context.Context, condition string) error {
	return harness.RetryUntilSuccess(ctx, "a standby with "+condition, func() error {
		_, err := queryOne[int](ctx, c.primary.getAdminURL(), "SELECT 1 FROM pg_stat_replication WHERE "+condition)
		return err
	})
}

// promote makes the standby the primary, without synchronous replication until createStandby is called.
func (c *cluster) promote(ctx context.Context) error {
	c.primary, c.standby = c.standby, c.primary
	if err := c.primary.setSynchronousStandbys(ctx, ""); err != nil {
		return err
	}
	return c.primary.execute(ctx, "SELECT pg_promote()")
}

func (n *node) setSynchronousStandbys(ctx context.Context, standbys string) error {
	return n.execute(ctx, "ALTER SYSTEM SET synchronous_standby_names = '"+standbys+"'", "SELECT pg_reload_conf()")
}

func (c *cluster) close() {
	c.primary.close()
	c.standby.close()
}
