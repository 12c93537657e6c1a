package api_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/auth"
	"postern/models/testsupport"
)

func TestOverview_CountsTrafficAndListsTrouble(t *testing.T) {
	t.Parallel()
	c := startApp(t)
	owner := c.withKey(c.newAllSitesKey(auth.ScopeManage))
	assert.Equal(t, "[]", owner.get("/api/v1/overview").getField("busiest_sites"))
	c.addReceiver(newReceiverServer(t, http.StatusOK).URL, "")
	rejectingID := c.addReceiver(newReceiverServer(t, http.StatusBadRequest).URL, "")
	c.emitAndWait(smallEvent)
	testsupport.WaitUntil(t, "1 event, 1 delivered, 1 failed, 2 attempts and 1 failed attempt", func() bool {
		// On a loaded machine, the periodic job may pause for a minute.
		require.NoError(t, c.store.Overview.AggregateTraffic(t.Context()))
		return strings.Contains(c.get("/overview").body, `"total":{"events":1,"delivered":1,"failed":1,"attempts":2,"failed_attempts":1,`)
	})

	site := c.get("/overview?period=24H")
	assert.Equal(t, "24", site.getField("buckets.#"))
	assert.Equal(t, "2", site.getField("busiest_receivers.#"))
	assert.Regexp(t, `^[1-9]`, site.getField("total.p99_ms"))
	installation := owner.get("/api/v1/overview?period=30d")
	assert.Equal(t, "86400", installation.getField("bucket_seconds"))
	assert.Equal(t, "main", installation.getField("busiest_sites.0.site"))
	assert.Equal(t, rejectingID, installation.getField("trouble.failing.0.receiver_id"))
	assert.Equal(t, "1", installation.getField("trouble.dead_letters.0.open"))
	assert.Equal(t, "[]", owner.get("/api/v1/overview?offset=1").getField("trouble.failing"))

	owner.call("POST /api/v1/sites", `{"slug":"other"}`).requireStatus(201)
	other := owner.get("/api/v1/sites/other/overview")
	assert.Equal(t, []string{"0", "[]"}, []string{other.getField("total.attempts"), other.getField("busiest_receivers")})
	c.call("GET /overview?period=week", "").requireProblem(422, "period", "1h, 24h or 30d")
	owner.call("GET /api/v1/overview?offset=-1", "").requireProblem(422, "offset", "0 or more")
}
