package contract

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"regexp"
	"time"
	"uuid"
)

// LINE calls the Messaging API's push endpoint.
var LINE = registerChat(&Contract{
	Name:             "line",
	Title:            "LINE",
	Summary:          "Sends a message to a LINE user or group from your official account.",
	RecipientExample: "U4af4980629b1c2d3e4f5a6b7c8d9e0f1",
	DefaultURL:       "https://api.line.me/v2/bot/message/push",
	Authorization:    AuthorizationBearerRequired,
	buildHeaders:     buildLINEHeaders,
}, &chatService{
	maxLength:        5000,
	measureRune:      measureUTF16,
	appendEscaped:    appendVerbatim, // a message of type text has no markup or mentions
	getRate:          newConstantRate(2000),
	wrapText:         wrapLINEText,
	duplicateStatus:  http.StatusConflict,
	recipientPattern: regexp.MustCompile(`^[UCR][0-9A-Za-z]{1,64}$`),
})

func wrapLINEText(text, recipient string) []byte {
	return []byte(`{"to":` + quoteJSON(recipient) + `,"messages":[{"type":"text","text":` + quoteJSON(text) + `}]}`)
}

func buildLINEHeaders(m Message, _ []byte, _ [][]byte, _ time.Time) []Header {
	return []Header{{"X-Line-Retry-Key", deriveRetryKey(m)}}
}

// deriveRetryKey returns the same UUID for every attempt of a round. LINE drops a request whose key it
// accepted in the last 24 hours, so a resend has another.
func deriveRetryKey(m Message) string {
	if m.Batch != nil {
		return m.Batch.ID
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%s/%d", m.DeliveryID, m.RoundStart))
	key := uuid.UUID(sum[:16])
	key[6], key[8] = key[6]&0x0f|0x40, key[8]&0x3f|0x80 // version 4, variant 10
	return key.String()
}
