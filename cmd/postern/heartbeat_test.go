package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"postern/models/testsupport"
)

func TestServe_ListsReplicasUntilShutdown(t *testing.T) {
	t.Parallel()
	sh := newExternalDatabaseShell(t)
	web, sender := sh.startServer("--role", "web"), sh.startServer("--role", "scheduler")
	web.key = sh.mustRun("key", "create", "--scope", "manage", "--all-sites")
	url := web.url + "/api/v1/overview"
	testsupport.WaitUntil(t, "2 replicas are alive", func() bool { return strings.Count(web.getBody(url), `"alive":true`) == 2 })
	assert.Contains(t, web.getBody(url), `"role":"scheduler","version":"`+strings.Fields(sh.mustRun("version"))[1]+`"`)

	sender.stop()
	assert.NotContains(t, web.getBody(url), `"role":"scheduler"`)
	assert.Contains(t, web.getBody(url), `"role":"web"`)
}
