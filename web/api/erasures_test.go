package api_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"postern/models/auth"
)

func TestErasure_CountsErasesAndReportsProgress(t *testing.T) {
	t.Parallel()
	c := startApp(t)
	c.addReceiver(newReceiverServer(t, 200).URL, "")
	first := c.withHeader("Idempotency-Key", "user/42").emitAndWait(`{"event":"user:created","data":{"user":{"id":42}},"job_id":"42"}`).getField("id")
	second := c.emitAndWait(`{"event":"user:created","data":{"user":{"id":43}}}`).getField("id")
	assert.Equal(t, first, c.get("/events?idempotency_key=user/42&event=user:created").getField("items.0.id"))

	c.call("POST /events/erase", `{"data_value":"42"}`).requireProblem(422, "data_field", "any field")
	c.call("POST /events/erase", `{"data_field":"id","data_value":" "}`).requireProblem(422, "data_value", "value")
	assert.Equal(t, "1", c.call("POST /events/erase", `{"data_field":"user.id","data_value":42,"dry_run":true}`).requireStatus(200).getField("total"))
	assert.Equal(t, "42", c.get("/events/"+first).getField("data.user.id"))

	progress := "/erasures/" + c.call("POST /events/erase", `{"data_field":"user.id","data_value":"42"}`).requireStatus(202).getField("id")
	c.waitForField(progress, "state", "done")
	assert.Equal(t, "1", c.get(progress).getField("done"))
	erased := c.get("/events/" + first)
	assert.NotEmpty(t, erased.getField("erased_at"))
	assert.Equal(t, []string{"{}", "", "", "true"},
		[]string{erased.getField("data"), erased.getField("job_id"), erased.getField("idempotency_key"), erased.getField("deliveries.0.erased")})
	c.call("POST /deliveries/"+erased.getField("deliveries.0.id")+"/resend", "").requireProblem(409, "", "erased")

	assert.Equal(t, "43", c.get("/events/"+second).getField("data.user.id"))
	c.call("DELETE /events/"+second+"/data", "").requireStatus(204)
	assert.Equal(t, "{}", c.get("/events/"+second).getField("data"))
}

func TestUsage_ListsOneSiteOrAll(t *testing.T) {
	t.Parallel()
	c := startApp(t)
	owner := c.withKey(c.newAllSitesKey(auth.ScopeManage))
	owner.call("POST /api/v1/sites", `{"slug":"shop"}`).requireStatus(201)
	owner.call("POST /api/v1/sites/shop/events/batch", buildBatch(3, smallEvent)).requireStatus(202)
	owner.waitForField("/api/v1/usage", "items.0.events", "3")
	assert.Equal(t, "shop", owner.get("/api/v1/sites/shop/usage").getField("items.0.site"))
	assert.Equal(t, "0", c.get("/usage").getField("items.#"))
	assert.Equal(t, "0", owner.get("/api/v1/usage?until=2020-01-01").getField("items.#"))
	c.call("GET /usage?since=yesterday", "").requireProblem(422, "since", "must be a time")
}
