package contract

import (
	"bytes"
	"encoding/json/jsontext"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"postern/models/template"
)

// chatService is what differs between chat services. The fields after wrapText are optional.
type chatService struct {
	// maxLength limits a message, in the units of measureRune.
	maxLength   int
	measureRune func(r rune) int
	// appendEscaped appends text from an event so that it is neither markup nor a mention.
	appendEscaped func(output []byte, text string) []byte
	// getRate returns the requests per second that the service allows.
	getRate  func(recipient string) float64
	wrapText func(text, recipient string) []byte

	// goneStatuses mean that the webhook will never work again.
	goneStatuses []int
	// duplicateStatus means that the service has already accepted the request.
	duplicateStatus   int
	recipientPattern  *regexp.Regexp
	completeURL       func(text string) string
	adjustURL         func(u *url.URL)
	parseRetrySeconds func(body []byte) float64
}

// chatPolicy retries for one to two hours: a later message would mislead more than inform.
var chatPolicy = Policy{Attempts: 10, Base: 15 * time.Second, Cap: time.Hour, jitter: 0.1}

func registerChat(c *Contract, service *chatService) *Contract {
	c.Kind, c.Timeout, c.policy, c.chat = KindChat, 15*time.Second, chatPolicy, service
	c.configure, c.classifyStatus = service.configure, service.classifyStatus
	c.newSecret = func() string { return "" }
	c.parseKey = func(string) ([]byte, error) { return nil, nil }
	if c.buildHeaders == nil {
		c.buildHeaders = func(Message, []byte, [][]byte, time.Time) []Header { return nil }
	}
	return register(c)
}

// RequiresRecipient reports whether the body, not the URL, names the chat.
func (c *Contract) RequiresRecipient() bool { return c.chat != nil && c.chat.recipientPattern != nil }

// IsValidRecipient reports whether recipient has the form of the service's chat IDs.
func (c *Contract) IsValidRecipient(recipient string) bool {
	return c.RequiresRecipient() && c.chat.recipientPattern.MatchString(recipient)
}

// GetDefaultRate returns the service's limit in requests per second, or 0 if the contract has none.
func (c *Contract) GetDefaultRate(recipient string) float64 {
	if c.chat == nil {
		return 0
	}
	return c.chat.getRate(recipient)
}

// CompleteURL expands what a user entered as the URL, where the service's address is known.
func (c *Contract) CompleteURL(text string) string {
	switch {
	case text == "":
		return c.DefaultURL
	case c.chat != nil && c.chat.completeURL != nil:
		return c.chat.completeURL(text)
	}
	return text
}

func (s *chatService) configure(c *Contract, settings Settings) error {
	parsed, err := template.Parse(settings.Template, template.Text, nil)
	c.renderText = func(m Message) string {
		events := m.listEvents()
		// A unit of length is at most UTFMax bytes, so output that was stopped early is always truncated.
		text := bytes.TrimSpace(parsed.RenderMessage(events, s.appendEscaped, (s.maxLength+1)*utf8.UTFMax))
		if len(text) == 0 { // which every service rejects
			text = s.appendEscaped(nil, composeDefaultMessage(events))
		}
		return truncateText(string(text), s.maxLength, s.measureRune)
	}
	c.render = func(m Message) ([]byte, error) { return s.wrapText(c.renderText(m), settings.Recipient), nil }
	return err
}

// RenderText returns the message that Render wraps in a body, or "" unless c is a configured chat contract.
func (c *Contract) RenderText(m Message) string {
	if c.renderText == nil {
		return ""
	}
	return c.renderText(m)
}

func (s *chatService) classifyStatus(status int) Verdict {
	switch {
	case status == s.duplicateStatus:
		return Acknowledged
	case slices.Contains(s.goneStatuses, status):
		return Gone
	}
	return classifyDeewanStatus(status)
}

func newConstantRate(perSecond float64) func(string) float64 {
	return func(string) float64 { return perSecond }
}

const ellipsis = '…'

// partialEscapePattern matches the start of an entity, or backslashes, at the end of a text.
var partialEscapePattern = regexp.MustCompile(`(&[a-z]{0,3}|\\+)$`)

// truncateText ends a text that is longer than maxLength with an ellipsis. It separates
// no character from its combining marks, and leaves no partial escape sequence.
func truncateText(text string, maxLength int, measureRune func(rune) int) string {
	length, end, previous := 0, 0, rune(0)
	for offset, r := range text {
		if length+measureRune(ellipsis) <= maxLength && !continuesCharacter(previous, r) {
			end = offset
		}
		if length += measureRune(r); length > maxLength {
			return partialEscapePattern.ReplaceAllString(text[:end], "") + string(ellipsis)
		}
		previous = r
	}
	return text
}

// continuesCharacter reports whether r is a combining mark, an emoji modifier or part of a joined sequence.
func continuesCharacter(previous, r rune) bool {
	const zeroWidthJoiner, firstSkinTone, lastSkinTone = '\u200d', 0x1f3fb, 0x1f3ff
	return r >= utf8.RuneSelf &&
		(unicode.IsMark(r) || r == zeroWidthJoiner || previous == zeroWidthJoiner || r >= firstSkinTone && r <= lastSkinTone)
}

// measureUTF16 also serves for limits in "characters", which some services count this way.
func measureUTF16(r rune) int { return utf16.RuneLen(r) }

// measureJSONBytes returns an upper bound on the length of r in a JSON string.
func measureJSONBytes(r rune) int {
	switch {
	case r == '"' || r == '\\' || r == '\n':
		return 2
	case r < ' ':
		return len(`\u0000`)
	}
	return utf8.RuneLen(r)
}

func quoteJSON(text string) string {
	quoted, _ := jsontext.AppendQuote(nil, text) // invalid UTF-8 is replaced
	return string(quoted)
}

func wrapInTextMember(text, _ string) []byte { return []byte(`{"text":` + quoteJSON(text) + `}`) }

var notFoundOrGone = []int{http.StatusNotFound, http.StatusGone}
