package scheduler_test

import (
	"database/sql"
	"io/fs"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/migrations"
	"postern/models"
	"postern/models/history"
	"postern/models/modeltest"
	"postern/models/stores"
)

// applyLaterMigration applies one more migration, as a replica of a later release would.
func (f *fixture) applyLaterMigration(text string) {
	files := fstest.MapFS{"99999_later.sql": {Data: []byte(text)}}
	require.NoError(f.t, fs.WalkDir(migrations.Files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path] = &fstest.MapFile{}
			files[path].Data, err = fs.ReadFile(migrations.Files, path)
		}
		return err
	}))
	db, err := sql.Open("pgx", f.URL)
	require.NoError(f.t, err)
	defer db.Close()
	require.NoError(f.t, migrations.ApplyFiles(f.t.Context(), db, migrations.SecretKey{}, files))
}

func TestRun_ContinuesAfterAdditiveMigration(t *testing.T) {
	f := newFixture(t)
	useEveryTable := func(event string) {
		_, receiver := f.startReceiver(respondWithStatus(400), models.ReceiverInput{Events: &[]string{event}, Ordered: new(true)})
		receipt := f.SendEvent(event, `{"a":1}`)
		require.NoError(t, f.Redelivery.ResendDelivery(t.Context(), f.Main, modeltest.Actor, f.waitUntilFinished(receipt).ID))
		f.ChangeReceiver(receiver, models.ReceiverInput{Description: new("edited")})
		assert.Equal(t, 2, f.waitUntilFinished(receipt).Attempts)
		assert.Len(t, f.ListHistory(history.DeliveryFilter{Event: event, DataValue: "1"}), 1)
		_, err := f.History.ListDeadLetters(t.Context(), f.Main, history.DeadLetterFilter{}, models.Paging{})
		require.NoError(t, err)
	}
	useEveryTable("before")
	f.applyLaterMigration(`
		DO $$ DECLARE name text; BEGIN
			FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = 'postern' LOOP
				EXECUTE format('ALTER TABLE postern.%I ADD later integer', name);
			END LOOP;
		END $$`)
	useEveryTable("after")
	require.NoError(t, f.DB.CheckReady(t.Context()))
	f.addReplica() // an older replica may also start
	assert.NotContains(t, f.log.String(), "level=ERROR")
}

func TestRun_StopsClaimingAfterIncompatibleMigration(t *testing.T) {
	f := newFixture(t)
	server, _ := f.startReceiver(respondWithStatus(200), models.ReceiverInput{})
	f.waitUntilFinished(f.SendEvent("before", `{}`))
	f.applyLaterMigration("-- postern:incompatible\nSELECT")

	f.SendEvent("after", `{}`)
	f.waitForLog("run a newer Postern")
	assert.Empty(t, modeltest.ClaimDueDeliveries(t, f.Database))
	f.stop()
	assert.Len(t, server.Requests(), 1)
	assert.Equal(t, 1, f.CountRows("queue WHERE lease IS NULL"))
	require.ErrorContains(t, f.DB.CheckReady(t.Context()), "run a newer Postern")
	_, err := stores.Open(t.Context(), stores.Config{DatabaseURL: f.URL, SecretKey: modeltest.SecretKey})
	require.ErrorContains(t, err, "run a newer Postern")
}
