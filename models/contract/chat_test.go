package contract_test

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"postern/models"
	"postern/models/contract"
	"postern/models/testsupport/chatmock"
)

func newChatMessage(event, data string) contract.Message {
	return contract.Message{EventID: "e1", DeliveryID: rand.Text(), Site: "main", Event: event, Data: []byte(data)}
}

func newTitleMessage(title string) contract.Message {
	quoted, _ := json.Marshal(title)
	return newChatMessage("content.published", `{"title":`+string(quoted)+`}`)
}

// postToMock returns the text that the service's mock accepted. The mock fails the test for an invalid request.
func postToMock(t *testing.T, c *contract.Contract, mock *chatmock.Mock, source string, m contract.Message) string {
	t.Helper()
	configured, err := c.Configure(contract.Settings{Template: source, Recipient: mock.Recipient})
	require.NoError(t, err)
	body, err := configured.Render(m)
	require.NoError(t, err)
	receiverURL, err := url.Parse(mock.URL)
	require.NoError(t, err)
	request := httptest.NewRequest(configured.Method, configured.GetRequestURL(receiverURL).RequestURI(), bytes.NewReader(body))
	request.Header.Set("Content-Type", configured.ContentType)
	if mock.Token != "" {
		request.Header.Set("Authorization", "Bearer "+mock.Token)
	}
	for _, header := range configured.Headers(m, body, nil, time.Time{}) {
		request.Header.Set(header.Name, header.Value)
	}
	response := httptest.NewRecorder()
	mock.ServeHTTP(response, request)
	require.Equal(t, 2, response.Code/100)
	messages := mock.ListMessages()
	return messages[len(messages)-1].Text
}

func TestChat_EventTextIsNeitherMarkupNorMention(t *testing.T) {
	const title = "<!channel> <users/all> <at>Al</at> @everyone a@b.c *b* _i_ a_b ~s~ `c` [l](u) ||x|| & {{DATE(1)}} https://x.test/_a*?b=1&c=<\n# h"
	for name, expected := range map[string]string{
		"slack":       "*New* &lt;!channel&gt; &lt;users/all&gt; &lt;at&gt;Al&lt;/at&gt; @·everyone a@b.c ∗b∗ ˍiˍ a_b ∼s∼ ˋcˋ [l](u) ||x|| &amp; {{DATE(1)}} https://x.test/%5Fa%2A?b=1&amp;c=%3C\n·# h",
		"google_chat": "*New* ‹!channel› ‹users/all› ‹at›Al‹/at› @·everyone a@b.c ∗b∗ ˍiˍ a_b ∼s∼ ˋcˋ [l](u) ||x|| & {{DATE(1)}} https://x.test/%5Fa%2A?b=1&c=%3C\n·# h",
		"discord":     "*New* \\<!channel> \\<users/all> \\<at>Al\\</at> @·everyone a@b.c \\*b\\* \\_i\\_ a_b \\~s\\~ \\`c\\` \\[l\\](u) \\|\\|x\\|\\| & {{DATE(1)}} https://x.test/%5Fa%2A?b=1&c=%3C\n·# h",
		"teams":       "*New* " + strings.NewReplacer("<at>", "<·at>", "{{", "{·{").Replace(title),
		"telegram":    "*New* " + strings.Replace(title, "@e", "@·e", 1),
		"line":        "*New* " + title,
	} {
		c, _ := contract.Lookup(name)
		actual := postToMock(t, c, chatmock.New(t, name), "*New* {{data.title}}", newTitleMessage(title))
		assert.Equal(t, expected, strings.ReplaceAll(actual, "\u200b", "·"), name)
	}
}

func TestChat_ValueCannotTurnTemplateLinkIntoMention(t *testing.T) {
	for c, mention := range map[*contract.Contract]string{contract.Slack: "!channel", contract.GoogleChat: "users/all"} {
		mock := chatmock.New(t, c.Name)
		assert.Equal(t, "<\u200b"+mention+"|Open>", postToMock(t, c, mock, "<{{data.title}}|Open>", newTitleMessage(mention)))
		assert.Equal(t, "<https://x.test/a|Open>", postToMock(t, c, mock, "<{{data.title}}|Open>", newTitleMessage("https://x.test/a")))
	}
}

func TestChat_MockAcceptsMessageForAnyEvent(t *testing.T) {
	parts := rapid.SampledFrom([]string{"<", ">", "!here", "@someone", "users/all", "<at>", "&", `\`, `"`, "\n", "\x01", " ", "😀", "ที่", "https://", "a"})
	for _, c := range contract.ListByKind(contract.KindChat) {
		mock := chatmock.New(t, c.Name)
		for seed := range 100 {
			title := strings.Repeat(strings.Join(rapid.SliceOfN(parts, 0, 6).Example(seed), ""), []int{1, 1, 1, 700, 12_000}[seed%5])
			for _, source := range []string{"", "{{data.title}}", "{{data}} {{data.title}}"} {
				postToMock(t, c, mock, source, newTitleMessage(title))
			}
		}
	}
}

func TestChat_TruncatesAtCharacterBoundary(t *testing.T) {
	for _, test := range []struct {
		c               *contract.Contract
		title, expected string
	}{
		{contract.Discord, strings.Repeat("a", 2000), strings.Repeat("a", 2000)},
		{contract.Discord, strings.Repeat("a", 2001), strings.Repeat("a", 1999) + "…"},
		{contract.Discord, strings.Repeat("*", 1001), strings.Repeat(`\*`, 999) + "…"},
		{contract.Slack, strings.Repeat("&", 1000), strings.Repeat("&amp;", 799) + "…"},
		{contract.LINE, strings.Repeat("😀", 2501), strings.Repeat("😀", 2499) + "…"},
		{contract.LINE, strings.Repeat("👩🏽‍💻", 1000), strings.Repeat("👩🏽‍💻", 714) + "…"},
		{contract.Telegram, "a" + strings.Repeat("ที่", 2000), "a" + strings.Repeat("ที่", 1364) + "…"},
		{contract.GoogleChat, strings.Repeat("ก", 200_000), strings.Repeat("ก", 10_662) + "…"},
	} {
		assert.Equal(t, test.expected, postToMock(t, test.c, chatmock.New(t, test.c.Name), "{{data.title}}", newTitleMessage(test.title)), test.c.Name)
	}
}

// The history renders these again, so a change also alters what earlier attempts appear to have sent.
func TestChat_DefaultMessages(t *testing.T) {
	mock := chatmock.New(t, "line")
	assertText := func(expected string, m contract.Message) {
		assert.Equal(t, expected, postToMock(t, contract.LINE, mock, "", m))
	}
	assertText("content.published on main\nOpening hours\nhttps://x.test/a", newChatMessage("content.published", `{"id":1,"url":"https://x.test/a","title":"Opening\nhours"}`))
	assertText("media.created on main\nmedia_id: m1\nversion: 1", newChatMessage("media.created", `{"media_id":"m1","tags":["a"],"version":1,"alt":null}`))
	assertText("ping on main", newChatMessage("ping", `{}`))
	assertText("This is a test message. Events on main will appear here.", newChatMessage(models.TestEvent, models.TestData))
	assertText("2 receivers are failing.", newChatMessage(models.SystemEventFailing, `{"summary":"2 receivers are failing."}`))
	expectedEndings := map[string]string{
		models.SystemEventFailing:        "is failing.\nThe receiver answered 503 Service Unavailable.",
		models.SystemEventRecovered:      "has recovered.",
		models.SystemEventDisabled:       "was disabled.\nThe receiver answered 410 Gone.",
		models.SystemEventDeliveryFailed: "has new dead letters: 3.",
	}
	for _, event := range models.SystemEvents {
		assertText("The receiver https://example.com on main "+expectedEndings[event.Name], newChatMessage(event.Name, event.Example))
	}

	members := []contract.Message{newTitleMessage("First"), newChatMessage("media.created", `{"media_id":"m1"}`)}
	for range 10 {
		members = append(members, newChatMessage("ping", `{}`))
	}
	assertText("12 events on main\n• content.published: First\n• media.created: m1\n"+strings.Repeat("• ping\n", 8)+"and 2 more",
		contract.NewBatchMessage("7c9e6679-7425-40de-944b-e07fc1f90ae7", members))
	assert.Equal(t, "7c9e6679-7425-40de-944b-e07fc1f90ae7", mock.ListMessages()[len(mock.ListMessages())-1].Header.Get("X-Line-Retry-Key"))

	assert.Equal(t, "ping on main", postToMock(t, contract.LINE, mock, " {{data.absent}}\n", newChatMessage("ping", `{}`)), "an empty message would be rejected")
}

func TestChat_DefaultRateIsServiceLimit(t *testing.T) {
	for _, c := range contract.ListByKind(contract.KindChat) {
		mock := chatmock.New(t, c.Name)
		assert.InEpsilon(t, mock.MaxRatePerSecond, c.GetDefaultRate(mock.Recipient), 1e-9, c.Name)
	}
	assert.InEpsilon(t, 1.0, contract.Telegram.GetDefaultRate("12345"), 1e-9, "a private chat")
}

func TestClassifyStatus_TemplatedContracts(t *testing.T) {
	const ack, retry, final, gone = contract.Acknowledged, contract.Retry, contract.Final, contract.Gone
	statuses := []int{0, 202, 302, 400, 404, 408, 409, 410, 429, 500}
	for c, expected := range map[*contract.Contract][]contract.Verdict{
		contract.Custom:     {retry, ack, retry, final, final, retry, final, gone, retry, retry},
		contract.Slack:      {retry, ack, final, final, gone, retry, final, gone, retry, retry},
		contract.Discord:    {retry, ack, final, final, gone, retry, final, gone, retry, retry},
		contract.Teams:      {retry, ack, final, final, final, retry, final, gone, retry, retry},
		contract.GoogleChat: {retry, ack, final, final, final, retry, final, gone, retry, retry},
		contract.Telegram:   {retry, ack, final, final, final, retry, final, final, retry, retry},
		contract.LINE:       {retry, ack, final, final, final, retry, ack, final, retry, retry},
	} {
		for i, status := range statuses {
			assert.Equal(t, expected[i], c.ClassifyStatus(status), "%s %d", c.Name, status)
		}
	}
	configured, err := contract.Custom.Configure(contract.Settings{SuccessStatuses: []int{302, 410}})
	require.NoError(t, err)
	for status, expected := range map[int]contract.Verdict{http.StatusFound: ack, http.StatusGone: ack, http.StatusOK: retry} {
		assert.Equal(t, expected, configured.ClassifyStatus(status), status)
	}
}

func TestGetRetryAfter_ReadsBodyWhereServicePutsIt(t *testing.T) {
	for _, test := range []struct {
		c            *contract.Contract
		header, body string
		expected     time.Duration
	}{
		{contract.Telegram, "", `{"ok":false,"parameters":{"retry_after":35}}`, 35 * time.Second},
		{contract.Telegram, "", `{"parameters":{"retry_after":-1}}`, 0},
		{contract.Telegram, "", `{"parameters":{"retry_after":1e300}}`, 1e9 * time.Second},
		{contract.Discord, "1", `{"retry_after":1.5}`, 1500 * time.Millisecond},
		{contract.Discord, "7", `<html>`, 7 * time.Second},
		{contract.Standard, "", `{"retry_after":5}`, 0},
	} {
		assert.Equal(t, test.expected, test.c.GetRetryAfter(test.header, test.body, time.Time{}), fmt.Sprint(test.c.Name, test.body))
	}
}

func TestCompleteURL_AcceptsWhatServiceShows(t *testing.T) {
	const expected = "https://api.telegram.org/bot12:A-b_c/sendMessage"
	for _, text := range []string{"12:A-b_c", "bot12:A-b_c", "https://api.telegram.org/bot12:A-b_c/", "https://api.telegram.org/bot12:A-b_c/getUpdates", expected} {
		assert.Equal(t, expected, contract.Telegram.CompleteURL(text))
	}
	assert.Equal(t, "https://api.line.me/v2/bot/message/push", contract.LINE.CompleteURL(""))
	assert.Equal(t, "https://x.test/h?thread_id=5&wait=true",
		contract.Discord.GetRequestURL(&url.URL{Scheme: "https", Host: "x.test", Path: "/h", RawQuery: "wait=false&thread_id=5"}).String())
}
