package main

import (
	"context"
	"fmt"
)

func benchmarkStartup(ctx context.Context, env *environment, t *table) error {
	measures := []string{"empty database", "used database", "private database, first run", "private database, later runs"}
	durations := make([][]float64, len(measures))
	for run := range env.runCount {
		db, err := env.postgres.newDatabase(ctx)
		if err != nil {
			return err
		}
		defer db.drop(ctx)
		usedDB, err := env.newUsedDatabase(ctx, postern)
		if err != nil {
			return err
		}
		defer usedDB.drop(ctx)
		private := "--data-dir=" + env.getPath(fmt.Sprint("private-", run))
		for i, storage := range []string{"--database-url=" + db.url, "--database-url=" + usedDB.url, private, private} {
			s, err := env.start(ctx, postern, "serve", storage)
			if err != nil {
				return err
			}
			s.stop()
			durations[i] = append(durations[i], toMilliseconds(s.startupTime))
		}
	}
	for i, measure := range measures {
		t.add(row{measure: measure + ": ms until ready", postern: computeMedian(durations[i])})
	}
	return nil
}
