package main

import (
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/testsupport"
)

// addPollingReceiver returns the arguments of the listen command that polls it.
func (s *server) addPollingReceiver(fields string) []string {
	created := s.createReceiver(`"transport": "poll", "secret": %q%s`, receiverSecret, fields)
	return []string{"listen", "--poll", s.url + "/api/v1/sites/main/receivers/" + created.ID + "/poll", "--poll-token", created.PollToken}
}

func (s *server) waitForDelivered(count int) (deliveries []listItem) {
	s.t.Helper()
	testsupport.WaitUntil(s.t, "the deliveries", func() bool {
		deliveries = s.listItems("main/deliveries?state=delivered")
		return len(deliveries) == count
	})
	return deliveries
}

func TestListenPoll_ForwardsSignedDeliveriesAcrossOutages(t *testing.T) {
	t.Parallel()
	sh, target := newExternalDatabaseShell(t), newHTTPReceiver(t)
	s := sh.startServer()
	s.key = sh.mustRun("key", "create", "--scope", "manage")
	args := s.addPollingReceiver(`, "timeout_seconds": 60`)
	s.emitEvent()

	reserved, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, reserved.Close())
	listener := sh.start(append(args, "--secret", receiverSecret, "--forward", reserved.Addr().String()+"/hooks")...)
	listener.waitForOutput(`Could not reach the --forward target`)
	application := &httptest.Server{Config: &http.Server{Handler: target}}
	application.Listener, err = net.Listen("tcp", reserved.Addr().String())
	require.NoError(t, err)
	application.Start()
	t.Cleanup(application.Close)
	assert.Equal(t, "content.published", target.waitForEvent().Name)
	assert.Equal(t, "/hooks", target.Requests()[0].URI)
	assert.Equal(t, 1, s.waitForDelivered(1)[0].Attempts)
	listener.waitForOutput(`verified \(deewan\): content.published`)

	s.stop()
	assert.NotContains(t, s.stderr.String(), "aborted the requests")
	listener.waitForOutput(`Could not poll`)
	restarted := sh.startServer("--listen", strings.TrimPrefix(s.url, "http://"))
	restarted.key = s.key
	restarted.emitEvent()
	restarted.waitForDelivered(2)
	listener.stop()
	assert.NotContains(t, listener.stdout.String(), args[len(args)-1], "the token is not printed")
}

func TestListenPoll_AcknowledgesOnlyWhatTargetAccepts(t *testing.T) {
	t.Parallel()
	sh, target := newExternalDatabaseShell(t), testsupport.NewRecordingReceiver(t, testsupport.RespondWithStatus(500))
	s := sh.startServer()
	s.key = sh.mustRun("key", "create", "--scope", "manage")
	args := s.addPollingReceiver(`, "timeout_seconds": 2, "retry": {"attempts": 100, "base_seconds": 0.001, "cap_seconds": 0.001}`)
	listener := sh.start(append(args, "--forward", target.URL)...)
	s.emitEvent()
	listener.waitForOutput(`was not acknowledged.*500`)
	assert.Equal(t, "pending", s.listItems("main/deliveries")[0].State)
	target.SetHandler(testsupport.RespondWithStatus(204))
	assert.Greater(t, s.waitForDelivered(1)[0].Attempts, 1)
	listener.stop()

	printer := sh.start(args...)
	s.emitEvent()
	printer.waitForOutput(`"event":"content.published"`)
	s.waitForDelivered(2)

	assert.Contains(t, sh.mustFail("listen", "--poll", args[2], "--poll-token", s.key), "An API key cannot poll")
	assert.Contains(t, sh.mustFail("listen", "--poll", args[2]), "--poll-token")
	assert.Contains(t, sh.mustFail("listen", "--poll", s.url, "--poll-token", "x"), "/receivers/ID/poll")
	assert.Contains(t, sh.mustFail("listen", "--forward", target.URL), "needs --poll")
	assert.Contains(t, sh.mustFail(append(args, "--forward", target.URL, "--status", "500")...), "cannot be used with --forward")
}
