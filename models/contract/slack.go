package contract

// Slack posts to an incoming webhook.
var Slack = registerChat(&Contract{
	Name:    "slack",
	Title:   "Slack",
	Summary: "Posts a message to a Slack channel through an incoming webhook.",
}, &chatService{
	maxLength:     4000,
	measureRune:   measureUTF16,
	appendEscaped: slackEscaper.appendEscaped,
	getRate:       newConstantRate(1),
	wrapText:      wrapInTextMember,
	goneStatuses:  notFoundOrGone,
})

// Slack has no escape for its four formatting characters, so similar-looking ones replace them.
var slackEscaper = markupEscaper{
	replacements:   map[rune]string{'&': "&amp;", '<': "&lt;", '>': "&gt;", '*': "∗", '_': "ˍ", '~': "∼", '`': "ˋ"},
	hasBlockMarkup: true,
}
