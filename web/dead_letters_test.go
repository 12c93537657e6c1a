package web_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/history"
	"postern/models/modeltest"
)

func TestDeadLetters_QueryFiltersListAndExport(t *testing.T) {
	t.Parallel()
	f := newRecoveryFixture(t)
	viewer := f.SignInAs(models.Viewer)
	other := f.addReceiver(modeltest.GetFullURL(f.receiver.URL)+"/other", "", "media.*")
	f.createDeadLetters("content.created", 2)
	media := f.createDeadLetters("media.created", 1)
	_, err := f.Store.History.MarkReplayed(t.Context(), f.Site, modeltest.Actor, history.DeadLetterFilter{IDs: []models.DeliveryID{media[0].ID}})
	require.NoError(t, err)
	require.NoError(t, f.Store.Receivers.DeleteReceiver(t.Context(), f.Site, modeltest.Actor, other.ID))
	inOneHour := time.Now().UTC().Add(time.Hour).Format("2006-01-02T15:04")

	for query, expected := range map[string]int{
		"":                              3,
		"receiver=" + other.ID.String(): 1,
		"event=+Content.Created+":       2,
		"cause=refused&replayed=false":  2,
		"cause=blocked":                 0,
		"zone=Etc/Unknown":              3,
		"replayed=true":                 1,
		"since=" + inOneHour:            0,
		"since=" + inOneHour + "&zone=Asia/Bangkok": 3,
		"until=" + inOneHour + "&zone=Asia/Bangkok": 0,
	} {
		page := viewer.Get(f.Path("/dead-letters?" + query))
		require.Equal(t, http.StatusOK, page.Status, query)
		assert.Equal(t, expected, strings.Count(page.Body, "?delivery="), query)
		assert.NotContains(t, page.Body, "hx-post", "a viewer is offered no action")
		assert.Equal(t, expected, strings.Count(viewer.Get(f.Path("/dead-letters/export?"+query)).Body, "\n"), query)
	}
	assert.Contains(t, viewer.Get(f.Path("/dead-letters/export?format=csv")).Header.Get("Content-Type"), "text/csv")
	assert.Contains(t, viewer.Get(f.Path("/dead-letters")).Body, "Cannot be replayed.</strong> The receiver was deleted.")
	assert.Contains(t, viewer.Get(f.Path("/dead-letters?since=2027-01-04T09:30:00Z&zone=Asia/Bangkok")).Body, `value="2027-01-04T16:30"`)

	for query, message := range map[string]string{
		"since=yesterday":                    "Failed from must be a time",
		"since=2027-02-01&until=2027-01-01":  "is before its start",
		"since=2027-01-01&zone=Mars/Olympus": "The time zone must be",
		"cause=unknown":                      "The cause must be",
		"replayed=perhaps":                   "must be true or false",
		"receiver=7":                         "names no receiver",
		"event=%00":                          "without NUL",
		"cursor=x":                           "cursor is invalid",
	} {
		page := viewer.Get(f.Path("/dead-letters?" + query))
		assert.Equal(t, http.StatusUnprocessableEntity, page.Status, query)
		assert.Contains(t, page.Body, message, query)
		assert.NotContains(t, page.Body, "No dead letter", "a bad filter must not look like an empty list")
	}
}

func TestDeadLetterActions_AffectOnlySelection(t *testing.T) {
	t.Parallel()
	f := newRecoveryFixture(t)
	operator := f.SignInAs(models.Operator).WithHTMX()
	early := f.createDeadLetters("content.created", 2)
	shown, err := f.Store.DB.GetNow(t.Context())
	require.NoError(t, err)
	f.createDeadLetters("content.updated", 1)

	assert.Equal(t, http.StatusForbidden, f.SignInAs(models.Viewer).Post(f.Path("/dead-letters/mark")).Status)
	assert.Equal(t, http.StatusForbidden, operator.Post(f.Path("/dead-letters/clear")).Status)
	assert.Contains(t, operator.Post(f.Path("/dead-letters/mark"), "selection", "true").Body, "Select at least one")
	other, err := f.Store.Sites.CreateSite(t.Context(), modeltest.Actor, "other")
	require.NoError(t, err)
	otherSiteAdmin := f.SignInGuest(other, models.Admin, "stranger").WithHTMX()
	for _, action := range []string{"mark", "replay"} {
		response := otherSiteAdmin.Post("/sites/other/settings/integrations/webhooks/dead-letters/"+action, "id", early[0].ID.String())
		require.Equal(t, http.StatusOK, response.Status)
	}
	require.Len(t, f.listOpenDeadLetters(), 3)

	operator.Post(f.Path("/dead-letters/mark"), "before", shown.Format(time.RFC3339Nano))
	open := f.listOpenDeadLetters()
	require.Len(t, open, 1)
	assert.Equal(t, "content.updated", open[0].Event, "it arrived after the page was shown")
}

func TestClearDeadLetters_DeletesOnlyConfirmedRows(t *testing.T) {
	t.Parallel()
	f := newRecoveryFixture(t)
	admin, path := f.SignInAs(models.Admin), f.Path("/dead-letters/clear")
	f.createDeadLetters("content.created", 3)
	confirmation := admin.Get(path)
	require.Contains(t, confirmation.Body, "Clear 3 dead letters?")
	before := readHiddenValue(t, confirmation, "before")
	late := f.createDeadLetters("content.updated", 1)

	assert.Equal(t, http.StatusUnprocessableEntity, admin.Post(path).Status)
	uncounted := admin.Post(path, "before", before, "count", "2")
	assert.Equal(t, http.StatusConflict, uncounted.Status)
	assert.Contains(t, uncounted.Body, "Clear 4 dead letters?")
	require.Len(t, f.listOpenDeadLetters(), 4)

	require.Equal(t, http.StatusSeeOther, admin.Post(path, "before", before, "count", readHiddenValue(t, confirmation, "count")).Status)
	assert.Equal(t, late, f.listOpenDeadLetters())
	history, err := f.Store.History.ListDeliveries(t.Context(), f.Site, history.DeliveryFilter{}, models.Paging{})
	require.NoError(t, err)
	assert.Len(t, history.Items, 4)
}
