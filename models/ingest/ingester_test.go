package ingest_test

import (
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"postern/models"
	"postern/models/modeltest"
)

// Only a commit that wrote something waits for a synchronous standby. cmd/faults tries it with a real one.
func TestEmit_RepeatWaitsForSynchronousStandby(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	_, _, err := d.Ingest.Emit(t.Context(), d.Main, "key", modeltest.NewEvent("a", `{}`))
	require.NoError(t, err)

	tx := d.Begin(emitSQL, "a", `{}`, "key", nil, nil)
	var wrote bool
	require.NoError(t, tx.QueryRow(t.Context(), `SELECT pg_current_xact_id_if_assigned() IS NOT NULL`).Scan(&wrote))
	assert.True(t, wrote)

	_, repeated, err := d.Ingest.Emit(t.Context(), d.Main, "key", modeltest.NewEvent("a", `{}`))
	require.NoError(t, err, "an open repeat holds up no other")
	assert.True(t, repeated)
}

func TestEmitBatch_TimesOutOnUnresponsiveDatabase(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	d.Exec(`CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_sleep(45); RETURN NULL; END $$`)
	d.Exec(`CREATE TRIGGER stall BEFORE INSERT ON postern.events EXECUTE FUNCTION stall()`)

	_, _, err := d.Ingest.EmitBatch(t.Context(), d.Main, "", slices.Repeat([]models.NewEvent{modeltest.NewEvent("a", `{}`)}, models.MaxBatchEvents))
	assert.True(t, models.IsKind(err, models.Unavailable), "%v", err)
}

func emitHundred(t *testing.T, d *modeltest.Database, site models.Site, name string) error {
	_, _, err := d.Ingest.EmitBatch(t.Context(), site, "", slices.Repeat([]models.NewEvent{modeltest.NewEvent(name, `{}`)}, 100))
	return err
}

// fillWriteSemaphore starts batches that hold the main site's slots until an event named "quick" is stored.
func fillWriteSemaphore(t *testing.T, d *modeltest.Database, batches int) *errgroup.Group {
	d.Exec(`
		CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			WHILE NOT EXISTS (SELECT FROM postern.events WHERE name = 'quick') LOOP PERFORM pg_sleep(0.05); END LOOP;
			RETURN NEW;
		END $$;
		CREATE TRIGGER stall BEFORE INSERT ON postern.events FOR EACH ROW WHEN (NEW.name = 'long') EXECUTE FUNCTION stall()`)
	var largeBatches errgroup.Group
	for range batches {
		largeBatches.Go(func() error { return emitHundred(t, d, d.Main, "long") })
	}
	d.WaitForSessions(3, `wait_event = 'PgSleep'`)
	return &largeBatches
}

func TestEmitBatch_LargeBatchesLeaveCapacityForOtherSites(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	other, err := d.Sites.CreateSite(t.Context(), modeltest.Actor, "other")
	require.NoError(t, err)

	largeBatches := fillWriteSemaphore(t, d, 8)
	require.NoError(t, emitHundred(t, d, other, "quick"))
	require.NoError(t, largeBatches.Wait())
}

func TestEmit_UnbatchedRetryDoesNotWaitForLargeBatches(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	d.Exec(`
		CREATE SEQUENCE postern.tries;
		CREATE FUNCTION refuse_once() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			IF nextval('postern.tries') = 1 THEN RAISE lock_not_available; END IF;
			RETURN NEW;
		END $$;
		CREATE TRIGGER refuse_once BEFORE INSERT ON postern.events FOR EACH ROW WHEN (NEW.name = 'quick') EXECUTE FUNCTION refuse_once()`)

	largeBatches := fillWriteSemaphore(t, d, 3)
	d.SendEvent("quick", `{}`)
	require.NoError(t, largeBatches.Wait())
}

func TestEmit_StalledRetriesReportUnavailable(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	// Groups are rejected, and a single event's commit hangs, as when a synchronous standby is away.
	d.Exec(`
		CREATE FUNCTION reject() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			IF (SELECT count(*) FROM inserted) > 1 OR nextval('tries') <= 2 THEN RAISE lock_not_available; END IF;
			RETURN NULL;
		END $$;
		CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_sleep(60); RETURN NULL; END $$;
		CREATE SEQUENCE tries;
		CREATE TRIGGER reject AFTER INSERT ON postern.events REFERENCING NEW TABLE AS inserted EXECUTE FUNCTION reject();
		CREATE CONSTRAINT TRIGGER stall AFTER INSERT ON postern.events INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION stall()`)
	var emitters sync.WaitGroup
	for range 20 {
		emitters.Go(func() {
			_, _, err := d.Ingest.Emit(t.Context(), d.Main, "", modeltest.NewEvent("a", `{}`))
			assert.True(t, models.IsKind(err, models.Unavailable), "%v", err)
		})
	}
	emitters.Wait()
}
