package main

import (
	"context"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	maxMaintenanceInterval = 3 * time.Second
	// maintenanceTimeout ends a command whose connection a fault has blackholed.
	maintenanceTimeout = 30 * time.Second
)

// maintenanceCommands change the planner's statistics and invalidate cached plans.
var maintenanceCommands = []string{"VACUUM", "ANALYZE", "VACUUM ANALYZE"}

// startMaintenance runs maintenanceCommands at times and on tables that seed determines, until stop is called.
// stop returns how often each command completed.
func (env *environment) startMaintenance(ctx context.Context, seed uint64) (stop func() map[string]int, _ error) {
	tables, err := queryOne[[]string](ctx, env.databaseURL,
		`SELECT array_agg(format('postern.%I', tablename) ORDER BY tablename) FROM pg_tables WHERE schemaname = 'postern'`)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	random, completedCounts := rand.New(rand.NewPCG(seed, 3)), map[string]int{}
	var loop sync.WaitGroup
	loop.Go(func() {
		for ctx.Err() == nil {
			sleep(ctx, randomDuration(random, maxMaintenanceInterval))
			command := chooseRandom(random, maintenanceCommands...)
			tableList := chooseRandom(random, "postern.queue", chooseRandom(random, tables...), strings.Join(tables, ", "))
			// A command fails whenever a fault has made the database unavailable.
			if env.runMaintenance(ctx, command+" "+tableList) == nil {
				completedCounts[command]++
			}
		}
	})
	return func() map[string]int {
		cancel()
		loop.Wait()
		return completedCounts
	}, nil
}

func (env *environment) runMaintenance(ctx context.Context, sql string) error {
	ctx, cancel := context.WithTimeout(ctx, maintenanceTimeout)
	defer cancel()
	return withConn(ctx, env.databaseURL, func(conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, sql)
		return err
	})
}
