package contract

import (
	"encoding/json"
	"net/url"
	"slices"
	"strings"
)

// Discord posts to a channel's webhook.
var Discord = registerChat(&Contract{
	Name:    "discord",
	Title:   "Discord",
	Summary: "Posts a message to a Discord channel through a webhook.",
}, &chatService{
	maxLength:         2000,
	measureRune:       measureUTF16,
	appendEscaped:     discordEscaper.appendEscaped,
	getRate:           newConstantRate(30.0 / 60),
	wrapText:          wrapDiscordText,
	goneStatuses:      notFoundOrGone,
	adjustURL:         addWaitParameter,
	parseRetrySeconds: parseDiscordRetrySeconds,
})

var discordEscaper = markupEscaper{
	replacements: map[rune]string{
		'\\': `\\`, '*': `\*`, '_': `\_`, '~': `\~`, '`': "\\`", '|': `\|`, '<': `\<`, '[': `\[`, ']': `\]`,
	},
	hasBlockMarkup: true,
}

func wrapDiscordText(text, _ string) []byte {
	return []byte(`{"content":` + quoteJSON(text) + `,"allowed_mentions":{"parse":[]}}`)
}

// addWaitParameter makes Discord respond after it has saved the message. Otherwise a 204 can hide its loss.
func addWaitParameter(u *url.URL) {
	pairs := slices.DeleteFunc(strings.Split(u.RawQuery, "&"), func(pair string) bool { return pair == "" || strings.HasPrefix(pair, "wait=") })
	u.RawQuery = strings.Join(append(pairs, "wait=true"), "&")
}

func parseDiscordRetrySeconds(body []byte) float64 {
	var response struct {
		RetryAfter float64 `json:"retry_after"`
	}
	_ = json.Unmarshal(body, &response) // any other body asks for no delay
	return response.RetryAfter
}
