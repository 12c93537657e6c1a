package api_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/auth"
	"postern/models/modeltest"
	"postern/models/testsupport"
)

// upload is a request whose headers have been sent, but not its body.
type upload struct {
	net.Conn
	responses *bufio.Reader
}

// startUpload sends only the headers and returns the first status. 100 means that the server has begun to read the
// body.
func (c client) startUpload(path string, length int) (upload, int) {
	conn, err := net.Dial("tcp", strings.TrimPrefix(c.origin, "http://"))
	require.NoError(c.t, err)
	c.t.Cleanup(func() { _ = conn.Close() })
	require.NoError(c.t, conn.SetDeadline(time.Now().Add(testsupport.WaitTimeout)))
	_, err = fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\nExpect: 100-continue\r\n\r\n",
		mainSite+path, conn.RemoteAddr(), c.key, length)
	require.NoError(c.t, err)
	u := upload{conn, bufio.NewReader(conn)}
	return u, u.readStatus(c.t)
}

func (u upload) readStatus(t *testing.T) int {
	response, err := http.ReadResponse(u.responses, nil)
	require.NoError(t, err)
	defer response.Body.Close()
	return response.StatusCode
}

func TestEmit_RejectsBeforeReadingBody(t *testing.T) {
	t.Parallel()
	c := startApp(t)
	_, status := c.withKey("postern_unknown").startUpload("/events", 100)
	assert.Equal(t, 401, status)
	_, status = c.startUpload("/events", 2<<20)
	assert.Equal(t, 413, status)
	_, status = c.startUpload("/events/batch", 18<<20)
	assert.Equal(t, 413, status)
}

func TestBodyLimiter_StalledUploadsDoNotStarveSmallEvents(t *testing.T) {
	t.Parallel()
	c := startApp(t)
	stall := func(path string, length, count int) (last upload) {
		for range count {
			var status int
			last, status = c.startUpload(path, length)
			require.Equal(t, http.StatusContinue, status)
		}
		return last
	}
	stall("/events", 16<<10, 300)
	batch := stall("/events/batch", models.MaxBatchBytes, 1)
	c.call("POST /events", buildEvent(200_000)).requireStatus(202)
	stall("/events", 1<<20, 8)

	c.call("POST /events", buildEvent(16_000)).requireStatus(202)
	c.send("POST /events/batch", io.MultiReader(strings.NewReader(buildBatch(2, smallEvent)))).requireStatus(202)
	c.call("POST /events", buildEvent(100_000)).requireStatus(202)
	assert.NotEmpty(t, c.call("POST /events", buildEvent(200_000)).requireStatus(429).header.Get("Retry-After"))
	otherSite, err := c.store.Sites.CreateSite(t.Context(), modeltest.Actor, "other")
	require.NoError(t, err)
	other := c.withKey(c.newKey(otherSite, auth.ScopeEmit))
	other.call("POST /api/v1/sites/other/events", buildEvent(1<<20)).requireStatus(202)
	other.call("POST /api/v1/sites/other/events/batch", buildBatch(3, buildEvent(1_000_000))).requireStatus(202)

	require.NoError(t, batch.Close())
	c.call("POST /events/batch", buildBatch(3, buildEvent(1_000_000))).requireStatus(202)
}

func TestBodyLimiter_ReleasesMemory(t *testing.T) {
	t.Parallel()
	c := startApp(t)
	for range 12 { // exceeds the site's memory limit unless permits are released
		c.call("POST /events", strings.Repeat("x", 1<<20)).requireStatus(400)
		c.call("POST /events", buildEvent(1<<20)).requireStatus(202)
		c.send("POST /events", io.MultiReader(strings.NewReader(buildEvent(20_000)))).requireStatus(202)
		c.send("POST /events/batch", io.MultiReader(strings.NewReader(strings.Repeat("x", 2<<20)))).requireStatus(400)
	}
}
