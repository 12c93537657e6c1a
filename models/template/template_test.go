package template_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/template"
)

var secrets = map[string]string{"key": `s"e&c`}

func newEvent(name, data string) template.Event {
	return template.Event{ID: "id-" + name, Name: name, Site: "main", OccurredAt: time.Date(2026, 3, 4, 12, 6, 7, 8e6, time.FixedZone("", 7*3600)), Data: []byte(data)}
}

func render(t require.TestingT, source string, syntax template.Syntax, events ...template.Event) string {
	parsed, err := template.Parse(source, syntax, secrets)
	require.NoError(t, err)
	output, err := parsed.Render(events)
	require.NoError(t, err)
	return string(output)
}

func TestRender_EscapesValueForItsPosition(t *testing.T) {
	event := newEvent("a.b", ` {"title": "A \"B\"", "n": 9007199254740993, "price": 1.50e+3, "none": null, "twice": 1, "twice": 2, "a.b c": "x",
		"\u0e0a\u0e37\u0e48\u0e2d": "ข่าว", "half": "\ud800", "items": [{"sku": "p&q"}, {}, {"sku": [1, 2]}], "empty": []}`)
	for _, test := range []struct {
		syntax           template.Syntax
		source, expected string
	}{
		{template.JSON, `{"text": "Published {{data.title}}", "n": {{data.n}}}`, `{"text": "Published A \"B\"", "n": 9007199254740993}`},
		{template.JSON, `[{{id}},{{ event }},{{site}},{{occurred_at}},{{count}}]`, `["id-a.b","a.b","main","2026-03-04T05:06:07.008Z",1]`},
		{template.JSON, `[{{data.price}},"{{data.price}}"]`, `[1.50e+3,"1.50e+3"]`},
		{template.JSON, `[{{data.absent}},"{{data.absent}}",{{data.none}},"{{data.none}}"]`, `[null,"",null,""]`},
		{template.JSON, `[{{data.title.x}},{{data.title[0]}},{{data.items[3]}},{{data.items.sku}},{{data.title[*]}}]`, `[null,null,null,null,null]`},
		{template.JSON, `[{{data.items[*].sku}},{{data.empty[*].sku}},{{data.items[2].sku[1]}}]`, `[["p&q",null,[1, 2]],[],2]`},
		{template.JSON, `"\\{{data.items[0]}}\""`, `"\\{\"sku\": \"p&q\"}\""`},
		{template.JSON, `["{{data["a.b c"]}}",{{data['a.b c']}},{{data.ชื่อ}},{{data.twice}},"{{data.half}}"]`, `["x","x","ข่าว",2,"` + "\ufffd" + `"]`},
		{template.JSON, `[{{secrets.key}},"k={{secrets.key}}","\u007b{id}}"]`, `["s\"e&c","k=s\"e&c","\u007b{id}}"]`},
		{template.Form, `t={{data.title}}&sku={{data.items[0].sku}}&k={{secrets.key}}&m={{data.absent}}`, `t=A+%22B%22&sku=p%26q&k=s%22e%26c&m=`},
		{template.Form, "\n a=100% é%20\n b=%{{data.twice}}&\nc=1\n", `a=100%25+%C3%A9%20&b=%252&c=1`},
		{template.Text, "{{data.title}}\n{{{data.n}}} }}", "A \"B\"\n{9007199254740993} }}"},
	} {
		assert.Equal(t, test.expected, render(t, test.source, test.syntax, event), test.source)
	}
	assert.Equal(t, strings.TrimSpace(string(event.Data)), render(t, "{{data}}", template.JSON, event))
}

func TestRender_BatchListsEventsOldestFirst(t *testing.T) {
	events := []template.Event{newEvent("first", `{"url":"/1"}`), newEvent("second", `{"url":"/2"}`)}
	assert.Equal(t, `[2,"second","/2",["/1","/2"],"id-first"]`,
		render(t, `[{{count}},{{event}},{{data.url}},{{events[*].data.url}},{{events[0].id}}]`, template.JSON, events...))
	assert.Equal(t, `[{"id":"id-first","event":"first","site":"main","occurred_at":"2026-03-04T05:06:07.008Z","data":{"url":"/1"}}]`,
		render(t, `{{events}}`, template.JSON, events[0]))
}

func TestParse_ReportsMistakeWithPosition(t *testing.T) {
	for _, test := range []struct {
		syntax       template.Syntax
		source       string
		code         template.ErrorCode
		line, column int
	}{
		{template.Text, "ข่าว\nใหม่ {{title}}", template.UnknownPlaceholder, 2, 6},
		{template.Text, "{{}}", template.UnknownPlaceholder, 1, 1},
		{template.Text, "{{id.x}}", template.UnknownPlaceholder, 1, 1},
		{template.Text, "{{events.data}}", template.UnknownPlaceholder, 1, 1},
		{template.Text, "{{events[*].title}}", template.UnknownPlaceholder, 1, 1},
		{template.Text, "a {{data.title} {{id}}", template.UnclosedPlaceholder, 1, 3},
		{template.Text, "{{data.title | upper}}", template.InvalidPath, 1, 1},
		{template.Text, "{{data.items[-1]}}", template.InvalidPath, 1, 1},
		{template.Text, "{{data" + strings.Repeat(".a", template.MaxPathSteps) + "}}", template.InvalidPath, 1, 1},
		{template.Text, "{{secrets.other}}", template.UnknownSecret, 1, 1},
		{template.Text, strings.Repeat("{{id}}\n", template.MaxPlaceholders+1), template.TooManyPlaceholders, template.MaxPlaceholders + 1, 1},
		{template.Text, strings.Repeat("{{data.a[*][*]}}\n", template.MaxWildcards), template.TooManyWildcards, template.MaxWildcards/2 + 1, 1},
		{template.Text, strings.Repeat("a", template.MaxSourceBytes+1), template.SourceTooLarge, 0, 0},
		{template.JSON, `{"a{{id}}": 1}`, template.PlaceholderInName, 1, 4},
		{template.JSON, `{ {{id}}: 1}`, template.PlaceholderInName, 1, 3},
		{template.JSON, "{\"a\": {{data.ชื่อ}} \"b\": 1}", template.InvalidJSON, 1, 21},
		{template.JSON, `[1{{count}}]`, template.InvalidJSON, 1, 3},
		{template.JSON, `[{{count}}{{count}}]`, template.InvalidJSON, 1, 11},
		{template.JSON, `"\{{id}}"`, template.InvalidJSON, 1, 2},
		{template.JSON, `"\u00{{id}}"`, template.InvalidJSON, 1, 2},
		{template.Form, "a=1\n{{id}}=2", template.PlaceholderInName, 2, 1},
		{template.Form, "a={{id}}&b{{id}}", template.PlaceholderInName, 1, 11},
	} {
		_, err := template.Parse(test.source, test.syntax, secrets)
		var actual *template.Error
		require.ErrorAs(t, err, &actual, test.source)
		assert.Equal(t, fmt.Sprint(test.code, test.line, test.column), fmt.Sprint(actual.Code, actual.Line, actual.Column), test.source)
	}
}

func TestRender_LimitsOutputByEventSize(t *testing.T) {
	large := newEvent("a", `{"text":"`+strings.Repeat(`\"`, 500_000)+`"}`)
	assert.Greater(t, len(render(t, "payload={{data}}", template.Form, large)), 3_000_000, "one copy of any event fits in any encoding")

	for _, placeholder := range []string{"{{data}}", "{{events}}"} {
		parsed, err := template.Parse(strings.Repeat(placeholder, template.MaxPlaceholders), template.Text, nil)
		require.NoError(t, err)
		output, err := parsed.Render([]template.Event{large})
		var tooLarge template.OutputTooLargeError
		require.ErrorAs(t, err, &tooLarge, placeholder)
		assert.InDelta(t, 64<<10+4*len(large.Data), tooLarge.MaxBytes, 1000)
		assert.Nil(t, output)
	}
}

func TestRender_AllocationsDoNotGrowWithUnselectedValues(t *testing.T) {
	parsed, err := template.Parse(`[{{data.list[49999]}},{{data.a}}]`, template.JSON, nil)
	require.NoError(t, err)
	events := []template.Event{newEvent("a", `{`+strings.Repeat(`"a":1,"b":2,`, 20_000)+`"list":[`+strings.Repeat("1,", 49_999)+`7],"a":3}`)}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	output, err := parsed.Render(events)
	runtime.ReadMemStats(&after)
	require.NoError(t, err)
	assert.Equal(t, "[7,3]", string(output))
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(len(events[0].Data)))
}

func BenchmarkRender(b *testing.B) {
	parsed, err := template.Parse(`{"text":"{{event}}: {{data.title}}","n":{{data.n}},"data":{{data}}}`, template.JSON, nil)
	require.NoError(b, err)
	events := []template.Event{newEvent("a.b", `{"title":"A","n":1,"padding":"`+strings.Repeat("x", 1000)+`"}`)}
	for b.Loop() {
		_, _ = parsed.Render(events)
	}
}
