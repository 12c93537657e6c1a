package main

import (
	"context"
	"embed"
	"fmt"
	"log"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"postern/cmd/internal/harness"
	"postern/models/contract"
)

//go:embed seed/*.sql
var seeds embed.FS

// seededEvents are the event names in seeded rows. Seeded receivers subscribe to these, and not to the generator's.
var seededEvents = []string{"content.updated", "content.created", "media.created", "workflow.transitioned", "release.applied"}

// fixture is a used database that is shared by several runs, with the receivers that its seeded rows refer to.
type fixture struct {
	db           *database
	site         string
	pool         *receiverPool
	receiverIDs  []string
	arrivalCount atomic.Int64
}

func (env *environment) newFixture(ctx context.Context, site string, receivers int) (f *fixture, err error) {
	f = &fixture{site: site, pool: newReceiverPool(contract.Deewan)}
	if f.db, err = env.newUsedDatabase(ctx, postern); err != nil {
		return nil, err
	}
	if err := f.addReceivers(ctx, env, receivers); err != nil {
		f.close(ctx)
		return nil, err
	}
	return f, nil
}

func (f *fixture) addReceivers(ctx context.Context, env *environment, count int) error {
	if f.site != mainSite {
		if _, err := env.runCLI(ctx, f.db, "", "site", "create", f.site); err != nil {
			return err
		}
	}
	if count == 0 {
		return nil
	}
	server, api, err := env.servePostern(ctx, f.db, f.site)
	if err != nil {
		return err
	}
	defer server.stop()
	defer api.Close()
	for range count {
		id, err := f.addReceiver(ctx, api)
		if err != nil {
			return err
		}
		f.receiverIDs = append(f.receiverIDs, id)
	}
	return nil
}

func (f *fixture) addReceiver(ctx context.Context, api *harness.Client) (id string, err error) {
	r, err := f.pool.open(newCountingHandler(&f.arrivalCount))
	if err != nil {
		return "", err
	}
	r.Events = seededEvents
	return createReceiver(ctx, api, r)
}

func (f *fixture) close(ctx context.Context) {
	f.pool.close()
	f.db.drop(ctx)
}

// seed runs files from seed/ concurrently. They can use @site, @count, @names, @filter and @data.
func (f *fixture) seed(ctx context.Context, count int, files ...string) error {
	args := pgx.NamedArgs{"site": f.site, "count": count, "names": seededEvents, "filter": costlyFilter, "data": string(newPayloads(kilobyte).buildData(0))}
	group, ctx := errgroup.WithContext(ctx)
	for _, file := range files {
		group.Go(func() error {
			startedAt := time.Now()
			sql, err := seeds.ReadFile("seed/" + file + ".sql")
			if err != nil {
				return err
			}
			// The simple protocol takes several statements, and shows the planner the values.
			if _, err := f.db.Exec(ctx, string(sql), pgx.QueryExecModeSimpleProtocol, args); err != nil {
				return fmt.Errorf("seed %s: %w", file, err)
			}
			log.Printf("seeded %s in %.1f s", file, time.Since(startedAt).Seconds())
			return nil
		})
	}
	return group.Wait()
}

// vacuum does now what autovacuum would otherwise do during a measurement.
func (f *fixture) vacuum(ctx context.Context) error {
	_, err := f.db.Exec(ctx, "VACUUM ANALYZE")
	return err
}

// compareWithUnseeded runs the workload "one" alternately on the fixture and on a used database without seeded rows.
func (f *fixture) compareWithUnseeded(ctx context.Context, env *environment, t *table, expected target) error {
	config := env.newDefaultConfig()
	config.database = f.db
	results, err := env.compare(ctx, env.newCandidate(postern, config).withSuffix("seeded"), env.newCandidate(postern, env.newDefaultConfig()))
	if err != nil {
		return err
	}
	t.add(row{measure: "1 receiver: " + perSecond, postern: results[0].rate, against: "not seeded", reference: results[1].rate, target: expected})
	t.addCPURow("", results[0], sample{}, sample{})
	t.addPeakMemoryRow("", results[0], sample{})
	return nil
}
