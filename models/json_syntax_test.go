package models_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"postern/models"
)

func TestCheckData_NamesCauseAndPosition(t *testing.T) {
	t.Parallel()
	for data, expected := range map[string]string{
		"":                            "The data is empty",
		" \r\n":                       "The data is empty",
		"{\n  \"ไทย\": 1,\n}":         "line 2, column 11: a trailing comma is not allowed",
		`{"a": [1, 2, ]}`:             "line 1, column 12: a trailing comma is not allowed",
		"// note\n{}":                 "line 1, column 1: comments are not allowed",
		"\n# note\n{}":                "line 2, column 1: comments are not allowed",
		"{\"a\": 1, /* note */\n}":    "line 1, column 10: comments are not allowed",
		"{}\n// note":                 "line 2, column 1: comments are not allowed",
		`{'a': 1}`:                    "line 1, column 2: strings and names need double quotes",
		"{\"a\": {\n\"b\": 1}\n":      "line 2, column 8: it ends before",
		"{\"a\": 1\n \"b\": 2}":       "line 2, column 2: invalid character '\"'",
		"{}\n{}":                      "line 2, column 1: invalid character '{' after top-level value",
		"{\"a\": \"x\n# not a note\"": "line 1, column 9: invalid character '\\n' in string",
		"{\n\"a\": \"caf\xe9\"}":      "not valid UTF-8 at line 2, column 10",
		"{\x00}\x00":                  "UTF-16",
		"[1]":                         "The data must be a JSON object.",
	} {
		assert.ErrorContains(t, models.CheckData([]byte(data)), expected, data)
	}
}
