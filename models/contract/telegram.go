package contract

import (
	"encoding/json"
	"regexp"
	"strings"
)

// Telegram calls the Bot API's sendMessage.
var Telegram = registerChat(&Contract{
	Name:             "telegram",
	Title:            "Telegram",
	Summary:          "Sends a message to a Telegram chat from your bot.",
	RecipientExample: "-1001234567890",
}, &chatService{
	maxLength:   4096,
	measureRune: measureUTF16,
	// Without parse_mode nothing is markup, but @username is still a mention.
	appendEscaped:     markupEscaper{}.appendEscaped,
	getRate:           getTelegramRate,
	wrapText:          wrapTelegramText,
	recipientPattern:  regexp.MustCompile(`^(-?\d{1,20}|@\w{4,32})$`),
	completeURL:       completeTelegramURL,
	parseRetrySeconds: parseTelegramRetrySeconds,
})

var (
	telegramTokenPattern  = regexp.MustCompile(`^(?:bot)?(\d+:[\w-]+)$`)
	telegramBotURLPattern = regexp.MustCompile(`^(.*/bot\d+:[\w-]+)(?:/|/getUpdates|/getMe)?$`)
)

// completeTelegramURL accepts the bot's token alone, or its URL without sendMessage.
func completeTelegramURL(text string) string {
	text = telegramTokenPattern.ReplaceAllString(text, "https://api.telegram.org/bot$1")
	return telegramBotURLPattern.ReplaceAllString(text, "$1/sendMessage")
}

// getTelegramRate is lower for groups and channels, whose IDs are negative numbers or names.
func getTelegramRate(recipient string) float64 {
	if strings.HasPrefix(recipient, "-") || strings.HasPrefix(recipient, "@") {
		return 20.0 / 60
	}
	return 1
}

func wrapTelegramText(text, recipient string) []byte {
	return []byte(`{"chat_id":` + quoteJSON(recipient) + `,"text":` + quoteJSON(text) + `}`)
}

func parseTelegramRetrySeconds(body []byte) float64 {
	var response struct {
		Parameters struct {
			RetryAfter float64 `json:"retry_after"`
		} `json:"parameters"`
	}
	_ = json.Unmarshal(body, &response) // any other body asks for no delay
	return response.Parameters.RetryAfter
}
