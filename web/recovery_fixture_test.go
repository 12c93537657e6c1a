package web_test

import (
	"fmt"
	"html"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/history"
	"postern/models/modeltest"
	"postern/models/testsupport"
	"postern/web/webtest"
)

// recoveryFixture is an app whose receiver responds with 401 until acceptRequests is called.
type recoveryFixture struct {
	*webtest.App
	t        *testing.T
	receiver models.Receiver
	server   *testsupport.RecordingReceiver
	// accepted records only the requests that got a 200.
	accepted *testsupport.RecordingReceiver
}

func newRecoveryFixture(t *testing.T) *recoveryFixture {
	t.Helper()
	f := &recoveryFixture{App: webtest.New(t), t: t}
	f.accepted = testsupport.NewRecordingReceiver(t, testsupport.RespondWithStatus(http.StatusOK))
	f.server = testsupport.NewRecordingReceiver(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/hooks/disconnects" {
			panic(http.ErrAbortHandler)
		}
		w.WriteHeader(http.StatusUnauthorized)
	})
	f.RunSchedulerAllowing(strings.TrimPrefix(f.server.URL, "http://"))
	f.receiver = f.addReceiver(f.server.URL+"/hooks", "<b>Search</b> index", "content.*")
	return f
}

func (f *recoveryFixture) addReceiver(url, description, events string) models.Receiver {
	f.t.Helper()
	receiver, _, err := f.Store.Receivers.CreateReceiver(f.t.Context(), f.Site, modeltest.Actor, models.ReceiverInput{
		URL: &url, Description: &description, Events: &[]string{events}, Retry: &models.RetryInput{Attempts: new(1)},
	})
	require.NoError(f.t, err)
	return receiver
}

func (f *recoveryFixture) updateReceiver(receiver models.Receiver, input models.ReceiverInput) {
	f.t.Helper()
	latest, err := f.Store.Receivers.GetReceiver(f.t.Context(), f.Site, receiver.ID)
	require.NoError(f.t, err)
	_, err = f.Store.Receivers.UpdateReceiver(f.t.Context(), f.Site, modeltest.Actor, receiver.ID, latest.Version, input)
	require.NoError(f.t, err)
}

func (f *recoveryFixture) emitEvents(name string, count int) {
	f.t.Helper()
	_, _, err := f.Store.Ingest.EmitBatch(f.t.Context(), f.Site, "", slices.Repeat([]models.NewEvent{{Name: name, Data: []byte(`{"n":1.10}`)}}, count))
	require.NoError(f.t, err)
}

// createDeadLetters emits events that have one receiver each, and returns their dead letters.
func (f *recoveryFixture) createDeadLetters(name string, count int) []history.DeadLetter {
	f.t.Helper()
	f.emitEvents(name, count)
	filter := history.DeadLetterFilter{Event: name}
	testsupport.WaitUntil(f.t, "a dead letter for each event", func() bool { return len(f.listDeadLetters(filter)) == count })
	return f.listDeadLetters(filter)
}

func (f *recoveryFixture) listDeadLetters(filter history.DeadLetterFilter) []history.DeadLetter {
	f.t.Helper()
	page, err := f.Store.History.ListDeadLetters(f.t.Context(), f.Site, filter, models.Paging{Limit: models.MaxPageSize})
	require.NoError(f.t, err)
	return page.Items
}

func (f *recoveryFixture) listOpenDeadLetters() []history.DeadLetter {
	return f.listDeadLetters(history.DeadLetterFilter{Replayed: new(false)})
}

func (f *recoveryFixture) acceptRequests() { f.server.SetHandler(f.accepted.ServeHTTP) }

// waitForAcceptedBodies waits until exactly count requests have been accepted, and returns their bodies.
func (f *recoveryFixture) waitForAcceptedBodies(count int) (bodies []string) {
	f.t.Helper()
	testsupport.WaitUntil(f.t, fmt.Sprintf("%d accepted requests", count), func() bool { return len(f.accepted.Requests()) == count })
	for _, request := range f.accepted.Requests() {
		bodies = append(bodies, request.Body)
	}
	return bodies
}

// readHiddenValue reads a hidden field of a confirmation.
func readHiddenValue(t *testing.T, response webtest.Response, name string) string {
	t.Helper()
	match := regexp.MustCompile(`type="hidden" name="` + name + `" value="([^"]*)"`).FindStringSubmatch(response.Body)
	require.NotNil(t, match, response.Body)
	return html.UnescapeString(match[1])
}
