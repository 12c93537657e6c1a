package web_test

import (
	"net/http"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/modeltest"
	"postern/models/testsupport"
	"postern/web/browsertest"
)

func TestTroublePage_LinksToEachSite(t *testing.T) {
	t.Parallel()
	browser, f := browsertest.New(t), newRecoveryFixture(t)
	page := browser.Open(f.SignInOwner(), "/trouble")
	page.WaitForText("All is well")
	page.CheckRendering("trouble-empty")
	assert.Equal(t, http.StatusForbidden, f.SignInAs(models.Admin).Get("/trouble").Status)

	f.createDeadLetters("content.published", 2)
	gone := f.addReceiver(modeltest.GetFullURL(f.receiver.URL)+"/gone", longThai+longThai, "release.*")
	require.NoError(t, f.Store.Health.DisableReceiver(t.Context(), gone.ID, gone.URL, "The receiver answered <i>410</i> Gone."))
	f.updateReceiver(f.addReceiver(modeltest.GetFullURL(f.receiver.URL)+"/paused", "", "media.*"), models.ReceiverInput{Paused: new(true)})
	f.emitEvents("media.created", 3)
	conn, err := pgx.Connect(t.Context(), f.DatabaseURL)
	require.NoError(t, err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), `UPDATE postern.queue SET due_at = due_at - interval '2 hours'; UPDATE postern.sites SET name = 'Acme'`)
	require.NoError(t, err)
	testsupport.WaitUntil(t, "2 failing receivers", func() bool {
		overview, err := f.Store.Health.GetHealthOverview(t.Context(), 0)
		return err == nil && len(overview.Failing) == 2
	})

	page.Navigate("/trouble")
	assert.Regexp(t, `(?s)Acme.*Disabled The receiver answered <i>410</i> Gone.*<b>Search</b> index.*Failing .*401.*http://127.0.0.1:\d+\s+3 Paused\s+2 hours ago.*Acme\s+2`, page.GetText("main"))
	page.WaitUntil(`document.querySelector("[href='` + f.Path("?edit="+gone.ID.String()+"&receiver="+gone.ID.String()) + `']")`)
	page.CheckRendering("trouble")
	page.Click("main [href*=dead-letters]")
	page.WaitForText("2 dead letters")
}
