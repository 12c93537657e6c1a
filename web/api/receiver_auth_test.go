package api_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"postern/models/testsupport"
	"postern/models/testsupport/authmock"
	"postern/web/webtest"
)

func TestCreateReceiver_OAuth2TokenIsSentAndMasked(t *testing.T) {
	t.Parallel()
	c, tokens := startApp(t), authmock.NewTokenServer(t, false)
	server := testsupport.NewRecordingReceiver(t, tokens.RequireToken)
	path := "/receivers/" + c.addReceiver(server.URL, fmt.Sprintf(`,"auth":{"type":"oauth2","token_url":%q,"client_id":%q,"client_secret":%q}`,
		tokens.NewAuth().TokenURL, authmock.ClientID, authmock.ClientSecret))

	deliveryPath := "/deliveries/" + c.call("POST "+path+"/test", "").requireStatus(202).getField("delivery_id")
	c.waitForField(deliveryPath, "state", "delivered")
	delivery, token := c.get(deliveryPath), strings.TrimPrefix(server.Requests()[0].Header.Get("Authorization"), "Bearer ")
	assert.Equal(t, 2, strings.Count(delivery.body, "Bearer ****"), "the response's body and header")
	assert.NotContains(t, delivery.body, token[:16])

	read := c.get(path)
	assert.Equal(t, "****", read.getField("auth.client_secret"))
	assert.Equal(t, "1", c.call("PATCH "+path, read.body).requireStatus(200).getField("version"))
	c.call("PATCH "+path, `{"version":1,"url":"https://other.example"}`).requireProblem(422, "auth.client_secret", "Enter it again")
	removed := c.call("PATCH "+path, `{"version":1,"url":"https://other.example","auth":null}`).requireStatus(200)
	assert.Contains(t, removed.body, `"auth":null`)
}

func TestCreateReceiver_ClientCertificateIsPresentedAndMasked(t *testing.T) {
	t.Parallel()
	app, expiresAt := webtest.New(t), time.Now().Add(time.Hour)
	certificatePEM, keyPEM := authmock.NewCertificate(t, "cms", expiresAt)
	serverURL, caFile := authmock.NewMutualTLSServer(t, certificatePEM)
	app.RunSchedulerTrusting(caFile)
	c := newClient(t, app)
	path := "/receivers/" + c.addReceiver(serverURL, fmt.Sprintf(`,"client_certificate":%q`, certificatePEM+keyPEM))

	read := c.get(path)
	assert.Equal(t, []string{"****", "CN=cms", expiresAt.UTC().Format(time.RFC3339)},
		[]string{read.getField("client_certificate"), read.getField("client_certificate_subject"), read.getField("client_certificate_expires_at")})
	assert.Equal(t, "1", c.call("PATCH "+path, read.body).requireStatus(200).getField("version"))

	deliveryPath := "/deliveries/" + c.call("POST "+path+"/test", "").requireStatus(202).getField("delivery_id")
	c.waitForField(deliveryPath, "state", "delivered")
	assert.Equal(t, "hello cms", c.get(deliveryPath).getField("attempt_log.0.excerpt"))
}
