package template_test

import (
	"encoding/json"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"postern/models/template"
)

// Each property runs on the values that these generators give for the seeds 0 to seedCount-1, so a failure repeats.
const seedCount = 1000

var (
	delimiters = rapid.SampledFrom([]string{
		`"`, `\`, `\"`, `","x":"`, `}`, `]`, `{{secrets.key}}`, `{{`, `}}`, `&x=`, `=`, `%`, `%26`, `+`, `;`, `#`, "\n", "\r", "\x00", "\u2028", "😀", `\u0022`,
	})
	hostileText = rapid.Map(rapid.SliceOfN(rapid.OneOf(delimiters, rapid.StringN(0, 3, -1)), 0, 6), func(parts []string) string { return strings.Join(parts, "") })
)

func generateValue(depth int) *rapid.Generator[any] {
	scalars := []*rapid.Generator[any]{hostileText.AsAny(), rapid.Float64Range(-1e9, 1e9).AsAny(), rapid.Bool().AsAny(), rapid.Just[any](nil)}
	if depth == 0 {
		return rapid.OneOf(scalars...)
	}
	child := generateValue(depth - 1)
	return rapid.OneOf(append(scalars, rapid.SliceOfN(child, 0, 3).AsAny(), rapid.MapOfN(hostileText, child, 0, 3).AsAny())...)
}

func encodeJSON(t *testing.T, value any) string {
	encoded, err := json.Marshal(value)
	require.NoError(t, err)
	return string(encoded)
}

// generateCase returns an event whose data.value is arbitrary, the value as JSON, and the value as text.
func generateCase(t *testing.T, seed int) (event template.Event, valueJSON, text string) {
	value := generateValue(2).Example(seed)
	valueJSON = encodeJSON(t, value)
	text, isString := value.(string)
	if !isString && value != nil {
		text = valueJSON
	}
	return newEvent(hostileText.Example(seed), `{"before":{"value":0},"value":`+valueJSON+`}`), valueJSON, text
}

func TestRender_NoEventChangesJSONStructure(t *testing.T) {
	const source = `{"text":"<{{data.value}}{{event}}>","value":{{data.value}},"list":[{{event}},{{events[*].data.value}}],"last":"end"}`
	for seed := range seedCount {
		event, valueJSON, text := generateCase(t, seed)
		expected := `{"text":` + encodeJSON(t, "<"+text+event.Name+">") + `,"value":` + valueJSON +
			`,"list":[` + encodeJSON(t, event.Name) + `,[` + valueJSON + `]],"last":"end"}`
		require.JSONEq(t, expected, render(t, source, template.JSON, event), "seed %d", seed)
	}
}

func TestRender_NoEventChangesFormStructure(t *testing.T) {
	for seed := range seedCount {
		event, _, text := generateCase(t, seed)
		actual, err := url.ParseQuery(render(t, `a=%{{data.value}}&b={{event}}{{data.value}}&last=end`, template.Form, event))
		require.NoError(t, err, "seed %d", seed)
		require.Equal(t, url.Values{"a": {"%" + text}, "b": {event.Name + text}, "last": {"end"}}, actual, "seed %d", seed)
	}
}

func TestRender_NeverExpandsPlaceholdersInValues(t *testing.T) {
	for seed := range seedCount {
		event, _, text := generateCase(t, seed)
		require.Equal(t, "{"+text+"|"+event.Name, render(t, `{{{data.value}}|{{event}}`, template.Text, event), "seed %d", seed)
	}
}

// Whatever source Parse accepts as JSON, a hostile string gives the output of a plain one, apart from that string.
func TestParse_EveryAcceptedJSONTemplateKeepsItsStructure(t *testing.T) {
	tokens := rapid.SampledFrom([]string{
		`{{data.value}}`, `{{data.value}}`, `"{{data.value}}"`, `"`, `"`, `\`, `\\`, `\"`, `\u00`, `,`, `"a":`, `:`, `{`, `}`, `[`, `]`, `1`, `-`, ` `,
	})
	const marker = "MARKER"
	acceptedCount := 0
	for seed := range 10 * seedCount {
		source := "[" + strings.Join(rapid.SliceOfN(tokens, 1, 5).Example(seed), "") + "]"
		if _, err := template.Parse(source, template.JSON, nil); err != nil || !strings.Contains(source, "{{") {
			continue
		}
		acceptedCount++
		quoted := encodeJSON(t, hostileText.Example(seed))
		plain := render(t, source, template.JSON, newEvent("a", `{"value":"`+marker+`"}`))
		require.JSONEq(t, strings.ReplaceAll(plain, marker, quoted[1:len(quoted)-1]),
			render(t, source, template.JSON, newEvent("a", `{"value":`+quoted+`}`)), "seed %d: %s", seed, source)
	}
	require.Greater(t, acceptedCount, 200)
}
