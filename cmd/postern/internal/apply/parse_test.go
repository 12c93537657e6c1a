package apply

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const receiverPrefix = "sites:\n  - slug: a\n    receivers:\n      - external_id: r\n        "

func TestParse_NamesLineOfMistake(t *testing.T) {
	for text, expected := range map[string]string{
		"# nothing\n":                  "line 1: the file is empty",
		"- a":                          "line 1: the file must be a mapping",
		"\nsite: []":                   "line 2: site is not a field here: expected one of settings, event_types, sites",
		"sites: []\nsites: []":         "line 2: sites is given twice",
		"sites: []\n---\nsites: []":    "line 2: a second YAML document",
		"sites:\n  - slug: a\n\tname:": "line 3: invalid YAML",
		"sites:\n  - name: \"a\n\n\n":  "from line 2",
		"sites:\n  - name: caf\xe9":    "line 2: the text is not UTF-8",
		"sites:\n\n  - name: \x01":     "line 3: invalid YAML",
		"sites:\n  - name: *missing":   "line 2: invalid YAML",
		"sites:\n  - name: a":          "line 2: slug is missing",
		"sites:\n  - &a {<<: *a}":      "line 2: << must refer to another mapping",

		"settings:\n\tcontracts: []":                       "line 2: this line has a tab",
		"settings:\n  default_contract:\u00a0a":            "line 2: this line has a tab or a no-break space",
		"sites:\n  - slug: a\n  - slug: a":                 `line 3: the slug "a" is already on line 2`,
		"sites:\n  - slug: a\n    receivers: [{}]":         "line 3: external_id is missing",
		"event_types:\n  - name: a\n    example: .inf":     "line 3: example is invalid",
		"settings:\n  brand:\n    accent_color: #ff0000\n": "line 3: settings.brand.accent_color has no value, because # starts a comment",

		receiverPrefix + "url: https://a.example/" + credentialMarker: "line 5: url is a credential",
		receiverPrefix + "headers: {A: " + credentialMarker + "}":     "line 5: headers.A is a credential",
		receiverPrefix + "url: ${UNSET}":                              "line 5: url needs the environment variable UNSET",
		receiverPrefix + "url: ${A:-" + credentialMarker + "}":        "line 5: url has a malformed reference",
		receiverPrefix + "id: crm":                                    "line 5: id must be the UUID",
		receiverPrefix + "paused: maybe":                              "line 5: paused must be true or false",
		receiverPrefix + "max_in_flight: 1.5":                         "line 5: max_in_flight must be a whole number",
		receiverPrefix + "timeout_seconds: 5s":                        "line 5: timeout_seconds must be a number",
		receiverPrefix + "events: a.b":                                "line 5: events must be a list",
		receiverPrefix + "description: {a}":                           "line 5: description must be a string",
		receiverPrefix + "retry: {atempts: 1}":                        "line 5: retry.atempts is not a field here",
	} {
		_, err := Parse([]byte(text), func(string) string { return "" })
		if assert.ErrorContains(t, err, expected, text) {
			assert.NotContains(t, err.Error(), credentialMarker)
		}
	}
}

func TestParse_ResolvesMergesNullsAndReferences(t *testing.T) {
	file, err := Parse([]byte(`---
sites:
  - slug: 2024
    receivers:
      - &defaults {external_id: a, max_in_flight: "2", paused: true, description: "${A}"}
      - <<: *defaults
        external_id: b
        paused: false
        filter:
        batch:
        url: https://${A}/$${B}$
        auth: {type: basic, username: "${A}"}
`), func(string) string { return "${value}" })
	require.NoError(t, err)
	tree, err := toTree(file.Sites[0].Receivers[1])
	require.NoError(t, err)
	assert.Equal(t, "2024", file.Sites[0].Slug)
	assert.JSONEq(t, `{"external_id":"b","max_in_flight":2,"paused":false,"description":"${A}","batch":null,
		"url":"https://${value}/${B}$","auth":{"type":"basic","username":"${value}"}}`, formatValue(tree))
}
