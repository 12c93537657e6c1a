package chatmock

import (
	"cmp"
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
)

type service struct {
	requestURI, requiredQuery    string
	recipient, token             string
	maxRatePerSecond             float64
	successStatus, revokedStatus int
	parseRequest                 func(header http.Header, body []byte) (text string, err error)
	writeRateLimit               func(w http.ResponseWriter, seconds int)
}

const (
	telegramChatID = "-1001234567890"
	lineUserID     = "U0123456789abcdef0123456789abcdef"
	retryKeyHeader = "X-Line-Retry-Key"
)

var services = map[string]service{
	"slack": {
		requestURI: "/services/T0001/B0001/mockSlackToken", maxRatePerSecond: 1,
		successStatus: http.StatusOK, revokedStatus: http.StatusNotFound, parseRequest: parseSlackRequest, writeRateLimit: writeRetryAfterHeader,
	},
	"discord": {
		requestURI: "/api/webhooks/1001/mockDiscordToken", requiredQuery: "?wait=true", maxRatePerSecond: 30.0 / 60,
		successStatus: http.StatusOK, revokedStatus: http.StatusNotFound, parseRequest: parseDiscordRequest,
		writeRateLimit: func(w http.ResponseWriter, seconds int) {
			writeRetryAfterHeader(w, seconds)
			fmt.Fprintf(w, `{"message":"You are being rate limited.","retry_after":%d.0,"global":false}`, seconds)
		},
	},
	"teams": {
		requestURI: "/workflows/1001/triggers/manual/paths/invoke?api-version=1&sp=%2Ftriggers%2Fmanual%2Frun&sig=mockTeamsSignature", maxRatePerSecond: 25.0 / 300,
		successStatus: http.StatusAccepted, revokedStatus: http.StatusNotFound, parseRequest: parseTeamsRequest, writeRateLimit: writeRetryAfterHeader,
	},
	"google_chat": {
		requestURI: "/v1/spaces/AAAA/messages?key=mockGoogleKey&token=mockGoogleToken%3D", maxRatePerSecond: 1,
		successStatus: http.StatusOK, revokedStatus: http.StatusForbidden, parseRequest: parseGoogleChatRequest, writeRateLimit: writeBareRateLimit,
	},
	"telegram": {
		requestURI: "/bot1001:mockTelegramToken/sendMessage", recipient: telegramChatID, maxRatePerSecond: 20.0 / 60,
		successStatus: http.StatusOK, revokedStatus: http.StatusUnauthorized, parseRequest: parseTelegramRequest,
		writeRateLimit: func(w http.ResponseWriter, seconds int) {
			writeBareRateLimit(w, seconds)
			fmt.Fprintf(w, `{"ok":false,"error_code":429,"parameters":{"retry_after":%d}}`, seconds)
		},
	},
	"line": {
		requestURI: "/v2/bot/message/push", recipient: lineUserID, token: "mockLineToken", maxRatePerSecond: 2000,
		successStatus: http.StatusOK, revokedStatus: http.StatusUnauthorized, parseRequest: parseLINERequest, writeRateLimit: writeBareRateLimit,
	},
}

func writeRetryAfterHeader(w http.ResponseWriter, seconds int) {
	w.Header().Set("Retry-After", strconv.Itoa(seconds))
	w.WriteHeader(http.StatusTooManyRequests)
}

func writeBareRateLimit(w http.ResponseWriter, _ int) { w.WriteHeader(http.StatusTooManyRequests) }

// decodeStrictly rejects unknown members, repeated names and invalid UTF-8.
func decodeStrictly(body []byte, message any) error {
	return jsonv2.Unmarshal(body, message, jsonv2.RejectUnknownMembers(true))
}

func checkLength(unit string, length, maxLength int) error {
	if length > maxLength {
		return fmt.Errorf("the message has %d %s, over the limit of %d", length, unit, maxLength)
	}
	return nil
}

func checkUTF16Length(text string, maxLength int) error {
	return checkLength("UTF-16 units", len(utf16.Encode([]rune(text))), maxLength)
}

func checkNoMention(pattern *regexp.Regexp, text string) error {
	if mention := pattern.FindString(text); mention != "" {
		return fmt.Errorf("the message has the mention %q", mention)
	}
	return nil
}

var (
	slackMentionPattern      = regexp.MustCompile(`<[!@#][^>]*>`)
	googleChatMentionPattern = regexp.MustCompile(`<users/[^>]*>`)
	teamsMentionPattern      = regexp.MustCompile(`<at>`)
	telegramMentionPattern   = regexp.MustCompile(`(^|\s)@\w{4,}`)
	uuidPattern              = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
)

type textMessage struct {
	Text string `json:"text"`
}

func parseSlackRequest(_ http.Header, body []byte) (string, error) {
	var message textMessage
	err := decodeStrictly(body, &message)
	return message.Text, cmp.Or(err, checkUTF16Length(message.Text, 4000), checkNoMention(slackMentionPattern, message.Text))
}

func parseGoogleChatRequest(_ http.Header, body []byte) (string, error) {
	var message textMessage
	err := decodeStrictly(body, &message)
	return message.Text, cmp.Or(err, checkLength("bytes", len(body), 32_000), checkNoMention(googleChatMentionPattern, message.Text))
}

func parseDiscordRequest(_ http.Header, body []byte) (string, error) {
	var message struct {
		Content         string `json:"content"`
		AllowedMentions struct {
			Parse []string `json:"parse"`
		} `json:"allowed_mentions"`
	}
	err := decodeStrictly(body, &message)
	if parse := message.AllowedMentions.Parse; err == nil && (parse == nil || len(parse) > 0) {
		err = errors.New("allowed_mentions.parse is not [], so mentions would notify")
	}
	return message.Content, cmp.Or(err, checkUTF16Length(message.Content, 2000))
}

func parseTelegramRequest(_ http.Header, body []byte) (string, error) {
	var message struct { // without parse_mode, which would make the text markup
		ChatID string `json:"chat_id"`
		Text   string `json:"text"`
	}
	err := decodeStrictly(body, &message)
	if err == nil && message.ChatID != telegramChatID {
		err = fmt.Errorf("chat_id %q is unknown", message.ChatID)
	}
	return message.Text, cmp.Or(err, checkUTF16Length(message.Text, 4096), checkNoMention(telegramMentionPattern, message.Text))
}

type typedText struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

func parseLINERequest(header http.Header, body []byte) (string, error) {
	var request struct {
		To       string       `json:"to"`
		Messages [1]typedText `json:"messages"`
	}
	err := decodeStrictly(body, &request)
	switch {
	case err != nil:
		return "", err
	case request.To != lineUserID || request.Messages[0].Type != "text":
		return "", errors.New("the request is not a text message to the known user")
	case !uuidPattern.MatchString(header.Get(retryKeyHeader)):
		return "", fmt.Errorf("%s is %q, expected a UUID", retryKeyHeader, header.Get(retryKeyHeader))
	}
	return request.Messages[0].Text, checkUTF16Length(request.Messages[0].Text, 5000)
}

type adaptiveCard struct {
	Schema  string `json:"$schema"`
	Type    string `json:"type"`
	Version string `json:"version"`
	Body    []struct {
		Type    string       `json:"type"`
		Spacing string       `json:"spacing"`
		Inlines [1]typedText `json:"inlines"`
	} `json:"body"`
}

func parseTeamsRequest(_ http.Header, body []byte) (string, error) {
	var message struct {
		Type        string `json:"type"`
		Attachments [1]struct {
			ContentType string       `json:"contentType"`
			ContentURL  *string      `json:"contentUrl"`
			Content     adaptiveCard `json:"content"`
		} `json:"attachments"`
	}
	if err := decodeStrictly(body, &message); err != nil {
		return "", err
	}
	attachment := message.Attachments[0]
	if message.Type != "message" || attachment.ContentType != "application/vnd.microsoft.card.adaptive" ||
		attachment.Content.Type != "AdaptiveCard" || attachment.Content.Version != "1.4" {
		return "", errors.New("the request is not a message with an Adaptive Card 1.4")
	}
	var lines []string
	for _, block := range attachment.Content.Body {
		if block.Type != "RichTextBlock" || block.Inlines[0].Type != "TextRun" {
			return "", errors.New("the card has text outside a TextRun, where it would be Markdown")
		}
		lines = append(lines, block.Inlines[0].Text)
	}
	text := strings.Join(lines, "\n")
	return text, cmp.Or(checkLength("bytes", len(body), 28_000), checkNoMention(teamsMentionPattern, text))
}
