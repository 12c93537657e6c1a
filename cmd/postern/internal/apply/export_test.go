package apply

import (
	"bytes"
	"encoding/json/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"pgregory.net/rapid"

	"postern/models"
	"postern/models/jsontree"
	"postern/models/modeltest"
)

const everyFieldFile = `
settings:
  contracts: [standard, custom, telegram, line, slack]
  brand: {name: Acme, accent_color: "#036", logo: '<svg xmlns="http://www.w3.org/2000/svg"/>'}
  portal_origins: [https://app.example.com]
event_types:
  - {name: orders/create, description: "One.\n\nTwo.", example: {b: 1.50, a: ["no", "1", null]}, schema: {type: object}, deprecated: true}
sites:
  - slug: _operator
    receivers:
      - {external_id: alerts, contract: slack, url: "${URL}"}
  - slug: shop
    name: ร้านค้า
    metadata: {crm: 12345678901234567890, "<<": true}
    max_receivers: 9
    max_events_per_second: 5
    receivers:
      - external_id: custom
        contract: custom
        url: ${URL}
        secret: whsec_${SECRET}
        description: "true"
        events: [orders/*]
        filter: $.total > 1
        enabled: false
        paused: true
        ordered: true
        rate_per_second: 0.5
        disable_after_days: 3
        timeout_seconds: 2.5
        max_in_flight: 7
        retry: {preset: patient, attempts: 4, base_seconds: 1, cap_seconds: 9}
        headers: {X-Token: "${TOKEN}"}
        batch: {quiet_seconds: 1, max_wait_seconds: 5, max_events: 10}
        method: PUT
        content_type: application/json
        success_statuses: [200, 404]
        template: |
          {"key": "{{secrets.KEY}}",
           "events": {{events}}}
        template_secrets: {KEY: "${TOKEN}"}
        auth: {type: oauth2, token_url: https://id.example/token, client_id: postern, client_secret: "${TOKEN}", scopes: [a, b], audience: crm}
        client_certificate: ${PEM}
      - {external_id: basic, url: "${URL}", auth: {type: basic, username: ann, password: "${TOKEN}"}}
      - {external_id: api-key, url: "${URL}", auth: {type: basic, username: "${TOKEN}"}}
      - {external_id: poll, transport: poll}
      - {external_id: telegram, contract: telegram, url: "123456:${SECRET}", recipient: -1001234}
      - {external_id: line, contract: line, recipient: U0123456789abcdef0123456789abcdef, headers: {Authorization: "${TOKEN}"}}
`

// walkFields calls visit with each leaf of an input type.
func walkFields(inputType reflect.Type, prefix string, visit func(path string, level secrecy)) {
	fields, names := listFields(inputType)
	for i, field := range fields {
		fieldType := field.Type
		if fieldType.Kind() == reflect.Struct {
			if value, isNullable := fieldType.FieldByName("Value"); isNullable {
				fieldType = value.Type
			}
		}
		if fieldType.Kind() == reflect.Pointer {
			fieldType = fieldType.Elem()
		}
		if fieldType.Kind() == reflect.Struct {
			walkFields(fieldType, prefix+names[i]+".", visit)
		} else {
			visit(prefix+names[i], getSecrecy(field))
		}
	}
}

// A new field of ReceiverInput fails this test until everyFieldFile has it. Unless it is tagged as a credential, the
// export must then return it as it was given, which the API does with no credential.
func TestExport_HasEveryReceiverFieldAndNoCredential(t *testing.T) {
	f := newFixture(t)
	f.apply(everyFieldFile)
	exportedText := f.export()
	assert.NotContains(t, exportedText, "BEGIN")
	assert.NotContains(t, exportedText, "crm.example")

	parseReceivers := func(text string, siteIndex int) (receivers []*jsontree.Node) {
		file, err := Parse([]byte(text), func(string) string { return credentialMarker })
		require.NoError(t, err)
		tree, err := toTree(file.Sites[siteIndex])
		require.NoError(t, err)
		return tree.ListItems("receivers")
	}
	given, exported := parseReceivers(everyFieldFile, 1), parseReceivers(exportedText, 1)
	walkFields(reflect.TypeFor[models.ReceiverInput](), "", func(path string, level secrecy) {
		steps := strings.Split(path, ".")
		index := slices.IndexFunc(given, func(receiver *jsontree.Node) bool { return receiver.Get(steps...) != nil })
		require.NotEqual(t, -1, index, "everyFieldFile lacks %s", path)
		if level != alwaysSecret {
			assert.NotRegexp(t, `secret|password|token$|key|certificate|^url$|header`, path, `it needs the tag credential:"true"`)
			assert.Equal(t, formatValue(given[index].Get(steps...)), formatValue(exported[index].Get(steps...)), path)
		}
	})
}

func TestExport_ThenApplyChangesNothing(t *testing.T) {
	f := newFixture(t)
	f.AddReceiver(models.ReceiverInput{})
	f.AddReceiver(models.ReceiverInput{Auth: models.NewNullable(&models.ReceiverAuth{Type: models.AuthBasic, Username: "${TOKEN}", Password: "p"})})
	f.apply(everyFieldFile)
	assert.Empty(t, f.apply(everyFieldFile))

	state, exported := f.dumpState(), f.export()
	difference, err := f.tryApply(exported, Options{Prune: true})
	require.NoError(t, err, exported)
	assert.Empty(t, difference)
	assert.Equal(t, state, f.dumpState())
	assert.Equal(t, exported, f.export())

	unnamed := f.listReceivers("main")[1]
	_, err = f.Receivers.UpdateReceiver(t.Context(), f.Main, modeltest.Actor, unnamed.ID, unnamed.Version, models.ReceiverInput{Paused: new(true)})
	require.NoError(t, err)
	assert.Equal(t, "~ receiver main/"+unnamed.ID.String()+"\n    paused: true -> false\n", f.apply(exported))
}

func TestExport_QueryCountIsIndependentOfSiteCount(t *testing.T) {
	f := newFixture(t)
	f.AddReceiver(models.ReceiverInput{})
	var queryCount int
	callbacks := f.DB.WithContext(t.Context()).Callback()
	require.NoError(t, callbacks.Query().Register("count_queries", func(*gorm.DB) { queryCount++ }))
	f.export()
	expectedCount := queryCount
	require.Positive(t, expectedCount)

	f.Exec(`INSERT INTO postern.sites (slug) SELECT 'site-' || n FROM generate_series(1, 20) n`)
	queryCount = 0
	assert.Contains(t, f.export(), "slug: site-20\n")
	assert.Equal(t, expectedCount, queryCount)
}

func TestWriteYAML_PreservesEveryString(t *testing.T) {
	fragments := rapid.SampledFrom([]string{
		" ", "\t", "\n", "\r", "a", "1", "#", ":", "-", "'", `"`, "*", "<<", "null", "no", "---", "{", "\u0085", "\u2028", "\ufeff", "\x7f", "é", "😀", strings.Repeat("word ", 30),
	})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(fragments, 0, 6).Draw(t, "fragments"), "")
		metadata, err := json.Marshal(map[string]string{text: text})
		require.NoError(t, err)
		expected := siteSpec{Slug: "a", Name: &text, Metadata: new(models.Metadata(metadata))}
		var output bytes.Buffer
		require.NoError(t, writeYAML(&output, configuration{Sites: []siteSpec{expected}}))
		file, err := Parse(output.Bytes(), nil)
		require.NoError(t, err, output.String())
		require.Equal(t, expected, file.Sites[0], output.String())
	})
}
