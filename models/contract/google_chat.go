package contract

import "net/http"

// GoogleChat posts to a space's incoming webhook.
var GoogleChat = registerChat(&Contract{
	Name:    "google_chat",
	Title:   "Google Chat",
	Summary: "Posts a message to a Google Chat space through an incoming webhook.",
}, &chatService{
	maxLength:     32_000 - len(`{"text":""}`), // the limit is on the whole message
	measureRune:   measureJSONBytes,
	appendEscaped: googleChatEscaper.appendEscaped,
	getRate:       newConstantRate(1),
	wrapText:      wrapInTextMember,
	goneStatuses:  []int{http.StatusGone},
})

// Google Chat documents no escape, so similar-looking characters replace those of <users/all> and of formatting.
var googleChatEscaper = markupEscaper{
	replacements:   map[rune]string{'<': "‹", '>': "›", '*': "∗", '_': "ˍ", '~': "∼", '`': "ˋ"},
	hasBlockMarkup: true,
}
