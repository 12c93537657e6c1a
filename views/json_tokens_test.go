package views

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
)

func joinTokens(tokens []jsonToken) string {
	var text strings.Builder
	for _, token := range tokens {
		text.WriteString(token.text)
	}
	return text.String()
}

func TestFormatJSON_ChangesOnlyWhiteSpace(t *testing.T) {
	for source, expected := range map[string]string{
		`{"a":1.10,"a":[1E400,-0,{},[ ]],"\u0e01":"\"}\\"}`: "{\n  \"a\": 1.10,\n  \"a\": [\n    1E400,\n    -0,\n    {},\n    []\n  ],\n  \"\\u0e01\": \"\\\"}\\\\\"\n}",
		" [\r\n9007199254740993 ,\tnull]\n":                 "[\n  9007199254740993,\n  null\n]",
		`true`:                                              `true`,
		`a=b&c="`:                                           ``,
		`{"a":"b`:                                           ``,
	} {
		tokens, isTruncated := formatJSON(source, 1000)
		assert.Equal(t, expected, joinTokens(tokens))
		assert.False(t, isTruncated)
	}
}

func TestFormatJSON_BoundsOutput(t *testing.T) {
	for _, source := range []string{`["` + strings.Repeat("ệ", 1000) + `"]`, strings.Repeat("[", 1000) + strings.Repeat("]", 1000)} {
		tokens, isTruncated := formatJSON(source, 1000)
		assert.True(t, isTruncated)
		assert.InDelta(t, 999, len(joinTokens(tokens)), 1)
		assert.True(t, utf8.ValidString(joinTokens(tokens)))
	}
}
