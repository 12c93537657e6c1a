package contract

import (
	"bytes"
	"net/http"
	"strings"
)

// Teams starts a workflow with the trigger "When a Teams webhook request is received".
var Teams = registerChat(&Contract{
	Name:          "teams",
	Title:         "Microsoft Teams",
	Summary:       "Posts a card to a Teams channel or chat through a Workflows webhook.",
	Authorization: AuthorizationForbidden,
}, &chatService{
	maxLength:     28_000 - len(teamsCardStart+teamsLineStart+`""`+teamsLineEnd+teamsCardEnd),
	measureRune:   measureTeamsBytes,
	appendEscaped: appendTeamsText,
	getRate:       newConstantRate(25.0 / 300),
	wrapText:      wrapTeamsText,
	goneStatuses:  []int{http.StatusGone},
})

// Each line is a TextRun, which unlike a TextBlock interprets no Markdown.
const (
	teamsCardStart = `{"type":"message","attachments":[{"contentType":"application/vnd.microsoft.card.adaptive","contentUrl":null,"content":` +
		`{"$schema":"http://adaptivecards.io/schemas/adaptive-card.json","type":"AdaptiveCard","version":"1.4","body":[`
	teamsLineStart = `{"type":"RichTextBlock","spacing":"None","inlines":[{"type":"TextRun","text":`
	teamsLineEnd   = `}]}`
	teamsCardEnd   = `]}}]}`
)

func wrapTeamsText(text, _ string) []byte {
	var blocks []string
	for line := range strings.SplitSeq(text, "\n") {
		if line != "" {
			blocks = append(blocks, teamsLineStart+quoteJSON(line)+teamsLineEnd)
		}
	}
	return []byte(teamsCardStart + strings.Join(blocks, ",") + teamsCardEnd)
}

func measureTeamsBytes(r rune) int {
	if r == '\n' {
		return len(`,` + teamsLineStart + `""` + teamsLineEnd)
	}
	return measureJSONBytes(r)
}

// appendTeamsText interrupts <at> mentions and the card functions {{DATE()}} and {{TIME()}}.
func appendTeamsText(output []byte, text string) []byte {
	for i := range len(text) {
		if text[i] == '{' && bytes.HasSuffix(output, []byte("{")) || text[i]|0x20 == 'a' && bytes.HasSuffix(output, []byte("<")) {
			output = append(output, zeroWidthSpace...)
		}
		output = append(output, text[i])
	}
	return output
}
