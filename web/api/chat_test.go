package api_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/contract"
	"postern/models/testsupport/chatmock"
)

// addChatReceiver returns the response for a receiver of mock that retries after a millisecond.
func (c client) addChatReceiver(mock *chatmock.Mock) apiResponse {
	c.t.Helper()
	input := mock.NewReceiverInput()
	input.Retry = &models.RetryInput{BaseSeconds: new(0.001)}
	body, err := json.Marshal(input)
	require.NoError(c.t, err)
	return c.call("POST /receivers", string(body)).requireStatus(http.StatusCreated)
}

// emitAndGetDelivery returns the finished delivery of event to the site's only receiver.
func (c client) emitAndGetDelivery(event string) apiResponse {
	c.t.Helper()
	c.emitAndWait(event)
	return c.get("/deliveries/" + c.get("/deliveries").getField("items.0.id"))
}

func TestChat_PostsTestEventDefaultMessageAndTemplate(t *testing.T) {
	t.Parallel()
	for _, service := range contract.ListByKind(contract.KindChat) {
		t.Run(service.Name, func(t *testing.T) {
			t.Parallel()
			c, mock := startApp(t), chatmock.New(t, service.Name)
			created := c.addChatReceiver(mock)
			assert.Empty(t, created.getField("secret"))
			path := "/receivers/" + created.getField("id")

			c.call("POST "+path+"/test", "").requireStatus(http.StatusAccepted)
			assert.Contains(t, mock.WaitForMessages(t, 1)[0].Text, "This is a test message")

			// The mock rejects a mention, and a message over its limit.
			event := fmt.Sprintf(`{"event":"content.published","data":{"title":"Sale <!channel> <users/all> @everyone","text":%q}}`, strings.Repeat("ก", 40_000))
			delivery := c.emitAndGetDelivery(event)
			assert.Contains(t, mock.ListMessages()[1].Text, "content.published on main\nSale ")
			assert.Equal(t, mock.ListMessages()[1].Body, delivery.getField("body"))

			c.call("PATCH "+path, `{"version":1,"template":"New: {{data.title}} {{data.text}}"}`).requireStatus(http.StatusOK)
			assert.Equal(t, "delivered", c.emitAndGetDelivery(event).getField("state"))
			assert.Regexp(t, `^New: Sale .* ก+…$`, mock.ListMessages()[2].Text)
			assert.Equal(t, delivery.body, c.get("/deliveries/"+delivery.getField("id")).body, "the history keeps what was sent")

			mock.RateLimitNext(1)
			delivery = c.emitAndGetDelivery(smallEvent)
			assert.Equal(t, []string{"429", "delivered"}, []string{delivery.getField("attempt_log.0.status"), delivery.getField("state")})

			mock.Revoke()
			delivery = c.emitAndGetDelivery(smallEvent)
			assert.Equal(t, []string{"1", "failed"}, []string{delivery.getField("attempts"), delivery.getField("state")})
			isDisabled := service == contract.Slack || service == contract.Discord
			assert.Equal(t, fmt.Sprint(!isDisabled), c.get(path).getField("enabled"))

			c.call("POST "+path+"/rotate", "").requireProblem(http.StatusConflict, "", "no signing secret")
		})
	}
}

func TestChat_StartsAtServiceRate(t *testing.T) {
	t.Parallel()
	c, mock := startApp(t), chatmock.New(t, "teams")
	path := "/receivers/" + c.addReceiver(mock.URL, `,"contract":"teams"`)
	assert.Equal(t, fmt.Sprint(mock.MaxRatePerSecond), c.get(path).getField("rate_per_second"))
	assert.Equal(t, "delivered", c.emitAndGetDelivery(smallEvent).getField("state"))
}

func TestChat_TelegramDelayInBodyHoldsReceiver(t *testing.T) {
	t.Parallel()
	c, mock := startApp(t), chatmock.New(t, "telegram")
	path := "/receivers/" + c.addChatReceiver(mock).getField("id")
	mock.RateLimitNext(1800)
	deliveryID := c.call("POST "+path+"/test", "").getField("delivery_id")
	c.waitForField("/deliveries/"+deliveryID, "last_status", "429")
	assert.NotEqual(t, "null", c.get(path+"/health").getField("held_until"))
	assert.Empty(t, mock.ListMessages())
}

func TestChat_LINERetryKeyChangesOnlyOnResend(t *testing.T) {
	t.Parallel()
	c, mock := startApp(t), chatmock.New(t, "line")
	c.addChatReceiver(mock)
	mock.FailNextAfterAccepting()
	delivery := c.emitAndGetDelivery(smallEvent)
	assert.Equal(t, []string{"delivered", "409"}, []string{delivery.getField("state"), delivery.getField("last_status")})
	require.Len(t, mock.ListMessages(), 1, "the retry repeats the key")

	path := "/deliveries/" + delivery.getField("id")
	for resendCount := 1; resendCount <= 2; resendCount++ {
		mock.FailNextAfterAccepting()
		c.call("POST "+path+"/resend", "").requireStatus(http.StatusAccepted)
		c.waitForField(path, "state", "delivered")
		require.Len(t, mock.ListMessages(), 1+resendCount)
	}
}

func TestChat_LINEBatchRepeatsRetryKeyUntilResend(t *testing.T) {
	t.Parallel()
	c, mock := startApp(t), chatmock.New(t, "line")
	receiverPath := "/receivers/" + c.addChatReceiver(mock).getField("id")
	c.call("PATCH "+receiverPath, `{"version":1,"batch":{"quiet_seconds":3600,"max_events":2}}`).requireStatus(http.StatusOK)
	mock.FailNextAfterAccepting()
	c.call("POST /events/batch", `{"events":[`+smallEvent+","+smallEvent+`]}`).requireStatus(http.StatusAccepted)
	c.waitForField("/deliveries?state=delivered", "items.#", "2")
	deliveries := c.get("/deliveries")
	assert.Equal(t, "409", deliveries.getField("items.0.last_status"))
	require.Len(t, mock.ListMessages(), 1, "the retry repeats the key")
	assert.Equal(t, deliveries.getField("items.0.batch_id"), mock.ListMessages()[0].Header.Get("X-Line-Retry-Key"))

	for _, field := range []string{"items.0.id", "items.1.id"} {
		c.call("POST /deliveries/"+deliveries.getField(field)+"/resend", "").requireStatus(http.StatusAccepted)
	}
	mock.WaitForMessages(t, 2)
}

func TestCreateReceiver_ChatDefaultsAndErrors(t *testing.T) {
	t.Parallel()
	c := startApp(t)
	telegram := c.call("POST /receivers", `{"contract":"Telegram","url":" 12:Ab-c ","recipient":" 42 ","enabled":false}`).requireStatus(http.StatusCreated)
	assert.Equal(t, "https://api.telegram.org/bot12:Ab-c/sendMessage", telegram.getField("url"))
	assert.Equal(t, "1", telegram.getField("rate_per_second"))
	group := c.call("PATCH /receivers/"+telegram.getField("id"), `{"version":1,"recipient":"-10042"}`).requireStatus(http.StatusOK)
	assert.Equal(t, fmt.Sprint(20.0/60), group.getField("rate_per_second"))

	mock := chatmock.New(t, "line")
	c.addReceiver(mock.URL, fmt.Sprintf(`,"contract":"line","recipient":%q,"headers":{"authorization":%q}`, mock.Recipient, mock.Token))
	assert.Equal(t, "delivered", c.emitAndGetDelivery(smallEvent).getField("state"), "a bare token becomes a bearer token")

	for _, test := range []struct{ fields, field, words string }{
		{`"contract":"telegram"`, "recipient", "missing"},
		{`"contract":"telegram","recipient":"My Group"`, "recipient", "such as -100"},
		{`"contract":"line","recipient":"U0123"`, "headers", "channel access token"},
		{`"contract":"teams","headers":{"Authorization":"Bearer abcd"}`, "headers", "rejects"},
		{`"contract":"teams","auth":{"type":"basic","username":"a"}`, "auth", "does not use auth"},
		{`"contract":"slack","secret":"abcd"`, "secret", "does not use secret"},
		{`"contract":"slack","method":"PUT"`, "method", "does not use method"},
		{`"contract":"slack","template":"{{secrets.a}}"`, "template", "line 1, column 1"},
		{`"contract":"standard","template":"{}"`, "template", "does not use template"},
	} {
		c.call("POST /receivers", fmt.Sprintf(`{"url":%q,%s}`, mock.URL, test.fields)).requireProblem(http.StatusUnprocessableEntity, test.field, test.words)
	}
}
