// Baseline is the webhook sender that a Go team would write for itself: net/http
// in front of the River job queue, with one job for each delivery. It implements
// the few calls of Postern's API that the benchmarks make.
//
// It omits work that Postern does: receivers are kept in memory, and there are no
// API keys, no destination guard and no record of attempts.
package main

import (
	"context"
	"flag"
	"log"
	"log/slog"
	"net/http"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"

	"postern/cmd/internal/gctuning"
)

var (
	databaseURL = flag.String("database-url", "", "PostgreSQL to use")
	listen      = flag.String("listen", "", "address to serve on")
	caFile      = flag.String("ca-file", "", "certificates that receivers are trusted under")

	workers = flag.Int("workers", 500,
		"jobs in flight; River has one fetch under way at a time, so this also limits the size of a fetch")
	cooldown = flag.Duration("cooldown", 5*time.Millisecond,
		"least time between fetches; River's own 100 ms would cap the rate at ten fetches a second and delay single events")
	poll = flag.Duration("poll", 50*time.Millisecond,
		"time between fetches when no notification comes; River drops those inside a cooldown, and its own 1 s would strand such jobs")
	poolSize = flag.Int("pool", 32,
		"database connections; each insert is a commit, and more of them at once share a flush of the log")
	copyFrom = flag.Int("copy-from", 10,
		"number of jobs from which an insert uses COPY (InsertManyFast), which is River's quickest way to store a fan-out")
)

func main() {
	flag.Parse()
	log.Fatal(serve(context.Background()))
}

func serve(ctx context.Context) error {
	go gctuning.Run(ctx)
	config, err := pgxpool.ParseConfig(*databaseURL)
	if err != nil {
		return err
	}
	config.MaxConns = int32(*poolSize)
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return err
	}
	driver := riverpgxv5.New(pool)
	migrator, err := rivermigrate.New(driver, nil)
	if err != nil {
		return err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return err
	}

	sender, err := newSender(*caFile, *workers)
	if err != nil {
		return err
	}
	kinds := river.NewWorkers()
	river.AddWorker(kinds, sender)
	queue, err := river.NewClient(driver, &river.Config{
		Workers:           kinds,
		Queues:            map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: *workers}},
		FetchCooldown:     *cooldown,
		FetchPollInterval: *poll,
		MaxAttempts:       5,
		Logger:            slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})),
	})
	if err != nil {
		return err
	}
	if err := queue.Start(ctx); err != nil {
		return err
	}
	return http.ListenAndServe(*listen, api{queue, &sender.receivers}.newRouter())
}
