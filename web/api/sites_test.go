package api_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/auth"
)

func TestSlug_MatchesExactly(t *testing.T) {
	t.Parallel()
	c := startApp(t)
	owner := c.withKey(c.newAllSitesKey(auth.ScopeManage))
	const exact, wrongCase = "/api/v1/sites/org_Xy7", "/api/v1/sites/org_xY7"

	assert.Equal(t, "org_Xy7", owner.call("POST /api/v1/sites", `{"slug":" org_Xy7 "}`).requireStatus(201).getField("slug"))
	owner.call("POST /api/v1/sites", `{"slug":"org_xY7"}`).requireProblem(422, "slug", "differs only in case")
	owner.call("POST /api/v1/sites", `{"slug":"org_Xy7"}`).requireProblem(409, "slug", "exists")
	assert.Equal(t, "org_Xy7", owner.get("/api/v1/sites?search=XY").getField("items.0.slug"))

	site, err := c.store.Sites.GetSite(t.Context(), "org_Xy7")
	require.NoError(t, err)
	for _, caller := range []client{owner, c.withKey(c.newKey(site, auth.ScopeEmit))} {
		caller.call("POST "+exact+"/events", smallEvent).requireStatus(202)
		caller.call("POST "+wrongCase+"/events", smallEvent).requireProblem(404, "", "the site org_Xy7 differs only in case")
		caller.call("POST "+exact+"/events", `{"event":"a","data":{},"site":"org_xY7"}`).requireStatus(403)
	}
	outsiderResponse := c.call("POST "+wrongCase+"/events", smallEvent).requireStatus(403)
	assert.Equal(t, c.call("POST /api/v1/sites/missing/events", smallEvent).body, outsiderResponse.body)

	_, err = c.store.DB.Pool.Exec(t.Context(), `SELECT postern.emit('org_Xy7', 'a', '{}')`)
	require.NoError(t, err)
	_, err = c.store.DB.Pool.Exec(t.Context(), `SELECT postern.emit('org_xY7', 'a', '{}')`)
	require.ErrorContains(t, err, "the site 'org_Xy7' differs only in case")

	var eventCount int
	require.NoError(t, c.store.DB.Pool.QueryRow(t.Context(), `SELECT count(*) FROM postern.events`).Scan(&eventCount))
	assert.Equal(t, 3, eventCount)

	owner.call("DELETE "+wrongCase, "").requireStatus(404)
	owner.call("DELETE "+exact, "").requireStatus(204)
	owner.call("POST /api/v1/sites", `{"slug":"org_xY7"}`).requireStatus(201)
}
