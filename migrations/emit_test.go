package migrations_test

import (
	"crypto/rand"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/dbtest"
	"postern/models/localdb"
	"postern/models/modeltest"
)

// upgradeAfter restores the dump of 0.1.0, runs script on it, and upgrades it.
func upgradeAfter(t *testing.T, script string) *modeltest.Database {
	url := dbtest.URL(t)
	_, err := localdb.Restore(t.Context(), url, "testdata/0.1.0.dump", false)
	require.NoError(t, err)
	conn, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	_, err = conn.Exec(t.Context(), script)
	require.NoError(t, err)
	require.NoError(t, conn.Close(t.Context()))
	return modeltest.OpenDatabase(t, url)
}

func TestUpgrade_KeepsGrantsOfEmit(t *testing.T) {
	suffix := rand.Text() // roles are shared by all databases, and upper case needs quoting
	roles := strings.NewReplacer("APP", `"App `+suffix+`"`, "LEAD", `"Lead `+suffix+`"`, "OTHER", `"Other `+suffix+`"`)
	d := upgradeAfter(t, roles.Replace(`
		CREATE ROLE APP; CREATE ROLE LEAD; CREATE ROLE OTHER;
		GRANT USAGE ON SCHEMA postern TO APP, LEAD, OTHER;
		GRANT EXECUTE ON FUNCTION postern.emit TO APP;
		GRANT EXECUTE ON FUNCTION postern.emit TO LEAD WITH GRANT OPTION;
		ALTER DEFAULT PRIVILEGES GRANT EXECUTE ON FUNCTIONS TO OTHER`))
	emitAs := func(role string) error {
		_, err := d.SQL.Exec(t.Context(), roles.Replace(`SET LOCAL ROLE `+role+`; SELECT postern.emit('main', 'a', '{}'::jsonb)`))
		return err
	}
	require.NoError(t, emitAs("APP"))
	require.ErrorContains(t, emitAs("OTHER"), "permission denied for function emit")
	d.Exec(roles.Replace(`SET LOCAL ROLE LEAD; GRANT EXECUTE ON FUNCTION postern.emit TO OTHER`))
	require.NoError(t, emitAs("OTHER"))
}

func TestUpgrade_KeepsObjectsThatDependOnEmit(t *testing.T) {
	d := upgradeAfter(t, `CREATE FUNCTION public.publish() RETURNS text LANGUAGE sql RETURN postern.emit('main', 'published', '{}')`)
	d.Exec(`SELECT public.publish(), postern.emit('main', 'published', '{}')`)
	assert.Equal(t, 2, d.CountRows("events WHERE name = 'published'"))
}

func TestUpgrade_CountsUsageOfStoredHistory(t *testing.T) {
	d := upgradeAfter(t, `SELECT`)
	page, err := d.Usage.ListUsage(t.Context(), d.Main, time.Time{}, time.Time{}, models.Paging{})
	require.NoError(t, err)
	require.Len(t, page.Items, 1)
	day := page.Items[0]
	assert.Equal(t, []int64{3, 3, 3}, []int64{day.Events, day.Delivered, day.Failed})
	assert.Equal(t, 3, d.CountRows("events WHERE CAST(postern.accepted_at(id) AT TIME ZONE 'UTC' AS date) = '"+day.Date+"'"))
}
