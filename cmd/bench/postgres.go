package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/url"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/procfs"

	"postern/models/localdb"
)

// postgres is the shared server. It has the private database's settings, except for autovacuum.
type postgres struct {
	server        *localdb.DB
	admin         *pgxpool.Pool
	pid           int // of the postmaster
	databaseCount int
}

func startPostgres(ctx context.Context, directory string) (*postgres, error) {
	server, err := localdb.Open(ctx, localdb.Options{Dir: directory})
	if err != nil {
		return nil, err
	}
	p := &postgres{server: server}
	if p.admin, err = pgxpool.New(ctx, server.URL()); err != nil {
		return nil, errors.Join(err, server.Close())
	}
	if err := errors.Join(p.checkDurabilityAndFindPID(ctx), p.resetAutovacuum(ctx)); err != nil {
		return nil, errors.Join(err, p.close())
	}
	return p, nil
}

// inspect checks that commits are durable and finds the postmaster's process id.
func (p *postgres) checkDurabilityAndFindPID(ctx context.Context) error {
	var durable bool
	var backendPID int
	err := p.admin.QueryRow(ctx, `
		SELECT bool_and(setting = 'on'), pg_backend_pid() FROM pg_settings
		WHERE name IN ('fsync', 'synchronous_commit', 'full_page_writes')`).Scan(&durable, &backendPID)
	if err != nil {
		return err
	}
	if !durable {
		return errors.New("fsync, synchronous_commit and full_page_writes must be on")
	}
	backend, err := readStat(backendPID)
	p.pid = backend.PPID
	return err
}

func (p *postgres) close() error {
	p.admin.Close()
	return p.server.Close()
}

// readCPUTime returns the CPU seconds of the server's processes, including those that have exited.
func (p *postgres) readCPUTime() (float64, error) {
	processes, err := procfs.AllProcs()
	var total float64
	for _, process := range processes {
		if stat, err := process.Stat(); err == nil && (stat.PID == p.pid || stat.PPID == p.pid) {
			stat.UTime += uint(stat.CUTime)
			stat.STime += uint(stat.CSTime)
			total += stat.CPUTime()
		}
	}
	return total, err
}

// checkpoint flushes dirty buffers, so that they are not written during a measurement.
func (p *postgres) checkpoint(ctx context.Context) error {
	_, err := p.admin.Exec(ctx, "CHECKPOINT")
	return err
}

// database is one database on the server. Its pool connects only when used.
type database struct {
	*pgxpool.Pool
	name, url string
	admin     *pgxpool.Pool
}

func (p *postgres) newDatabase(ctx context.Context) (*database, error) {
	return p.createDatabase(ctx, "")
}

// cloneDatabase copies the files of template, so the clone has the same planner statistics and relation sizes.
func (p *postgres) cloneDatabase(ctx context.Context, template *database) (*database, error) {
	return p.createDatabase(ctx, " STRATEGY FILE_COPY TEMPLATE "+template.name)
}

func (p *postgres) createDatabase(ctx context.Context, clauses string) (*database, error) {
	if err := p.checkAutovacuum(ctx); err != nil {
		return nil, err
	}
	p.databaseCount++
	db := &database{name: fmt.Sprint("bench_", p.databaseCount), admin: p.admin}
	if _, err := p.admin.Exec(ctx, "CREATE DATABASE "+db.name+clauses); err != nil {
		return nil, err
	}
	address, err := url.Parse(p.server.URL())
	if err != nil {
		return nil, err
	}
	address.Path = "/" + db.name
	db.url = address.String()
	db.Pool, err = pgxpool.New(ctx, fmt.Sprint(db.url, "&pool_max_conns=", sqlClients))
	return db, err
}

func (db *database) drop(ctx context.Context) {
	db.Close()
	if _, err := db.admin.Exec(context.WithoutCancel(ctx), "DROP DATABASE "+db.name+" WITH (FORCE)"); err != nil {
		log.Printf("drop %s: %v", db.name, err)
	}
}

// countPending counts the deliveries that sys has not finished.
func (db *database) countPending(ctx context.Context, sys system) (int, error) {
	if sys == baseline {
		return db.queryCount(ctx, "SELECT count(*) FROM river_job WHERE finalized_at IS NULL")
	}
	return db.queryCount(ctx, "SELECT count(*) FROM postern.queue")
}

func (db *database) queryCount(ctx context.Context, sql string) (count int, err error) {
	err = db.QueryRow(ctx, sql).Scan(&count)
	return count, err
}
