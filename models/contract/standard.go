package contract

import (
	"encoding/base64"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// Standard is the Standard Webhooks contract.
var Standard = register(&Contract{
	Name:                 "standard",
	Title:                "Standard Webhooks",
	Summary:              "For receivers built on a Standard Webhooks library. Signs an id, a timestamp and the body.",
	Timeout:              15 * time.Second,
	SignsWithSeveralKeys: true,

	buildBody:      buildStandardBody,
	buildHeaders:   buildStandardHeaders,
	parseKey:       parseStandardKey,
	newSecret:      newStandardSecret,
	classifyStatus: classifyStandardStatus,
	policy:         patient,

	overloadStatuses: []int{http.StatusBadGateway, http.StatusGatewayTimeout},
})

const (
	standardSecretPrefix = "whsec_"
	standardMinKeyBytes  = 24
	standardMaxKeyBytes  = 64
)

func buildStandardBody(m Message) []byte {
	return newObjectBuilder(m).
		appendString("type", m.Event).
		appendTime("timestamp", m.OccurredAt, isoMillis).
		appendRaw("data", m.Data).
		finish()
}

func buildStandardHeaders(m Message, body []byte, keys [][]byte, now time.Time) []Header {
	timestamp := strconv.FormatInt(now.Unix(), 10)
	id := m.EventID
	if m.Batch != nil {
		id = m.Batch.ID
	}
	prefix := id + "." + timestamp + "."
	signatures := make([]byte, 0, 96) // two fit without a heap allocation
	for i, key := range keys {
		if i > 0 {
			signatures = append(signatures, ' ')
		}
		signatures = append(signatures, "v1,"...)
		signatures = base64.StdEncoding.AppendEncode(signatures, sign(key, prefix, body))
	}
	return []Header{
		{"webhook-id", id},
		{"webhook-timestamp", timestamp},
		{"webhook-signature", string(signatures)},
	}
}

func parseStandardKey(secret string) ([]byte, error) {
	encoded, ok := strings.CutPrefix(strings.TrimSpace(secret), standardSecretPrefix)
	if !ok {
		return nil, ErrSecretPrefix
	}
	key, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	if err != nil {
		return nil, ErrSecretNotBase64
	}
	if len(key) < standardMinKeyBytes || len(key) > standardMaxKeyBytes {
		return nil, KeyLengthError{standardMinKeyBytes, standardMaxKeyBytes, len(key)}
	}
	return key, nil
}

func newStandardSecret() string {
	return standardSecretPrefix + base64.StdEncoding.EncodeToString(generateKey())
}

func classifyStandardStatus(status int) Verdict {
	if status == http.StatusGone {
		return Gone
	}
	return Retry
}
