package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"postern/models/testsupport"
)

func TestServe_DeliversEverythingWithFewFileDescriptors(t *testing.T) {
	sh := newExternalDatabaseShell(t)
	sh.fileDescriptorLimit = 256
	s := sh.startServer("--allow-destination", "127.0.0.1")
	s.key = sh.mustRun("key", "create", "--scope", "manage")
	// Together they could take 640 requests at once, and each has one attempt.
	handler, unblock := testsupport.NewBlockingHandler(t, testsupport.RespondWithStatus(http.StatusOK))
	recorder := testsupport.NewRecordingReceiver(t, handler)
	for range 10 {
		target := httptest.NewServer(recorder)
		t.Cleanup(target.Close)
		s.postAPI("/receivers", fmt.Sprintf(`{"url": %q, "timeout_seconds": 60, "retry": {"attempts": 1}}`, target.URL))
	}
	s.postAPI("/events/batch", `{"events": [`+strings.Repeat(`{"event": "a", "data": {}},`, 99)+`{"event": "a", "data": {}}]}`)
	recorder.WaitForRequests(10)
	unblock()

	recorder.WaitForRequests(1000)
	assert.Empty(t, s.listItems("main/dead-letters"))
	assert.Contains(t, s.stderr.String(), "file_descriptor_limit=25")
	assert.NotContains(t, s.stderr.String(), "level=ERROR")
}
