package erasure_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/erasure"
	"postern/models/modeltest"
)

func TestCountMatches_MatchesExactly(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	for _, c := range []struct {
		field, value       string
		matches, unmatched []string
	}{
		{
			"email", " Ann@example.com\n",
			[]string{
				`{"email":"Ann@example.com"}`, `{"users":[{"email":["x","Ann@example.com"]}]}`, `{"em\u0061il":"Ann\u0040example.com"}`,
				`{"email":"Ann@example.com","email":"x"}`, `{"n":1e999999,"s":"\u0000\ud800","o":{"p":{}},"email":"Ann@example.com"}`,
			},
			[]string{
				`{"email":"ann@example.com"}`, `{"Email":"Ann@example.com"}`, `{"email":"JoAnn@example.com"}`, `{"old_email":"Ann@example.com"}`,
				`{"email":{"x":"Ann@example.com"}}`, `{"email":{"Ann@example.com":1}}`, `{"a":{"email":"x"},"b":"Ann@example.com"}`,
			},
		},
		{
			"user.id", "9007199254740993",
			[]string{`{"user":{"id":9007199254740993}}`, `{"a":{"user":{"id":"9007199254740993"}}}`, `{"user.id":9007199254740993}`},
			[]string{`{"user":{"id":9007199254740992}}`, `{"id":9007199254740993}`, `{"user":{"id":-9007199254740993}}`},
		},
		{"$.id", "7", []string{`{"id":7}`}, []string{`{"order":{"id":7}}`, `{"id":77}`}},
		{"data.id", "7", []string{`{"id":7}`, `{"data":{"id":7}}`}, []string{`{"order":{"id":7}}`}},
		{"items[*].sku", `a/"b"`, []string{`{"items":[{"sku":"a\/\"b\""}]}`}, []string{`{"items":[{"sku":"a/b"}]}`}},
		{"name", "Việt", []string{`{"name":"Việt"}`, "{\"name\":\"Vie\u0323\u0302t\"}", `{"name":"Vi\u1ec7t"}`}, []string{`{"name":"Viet"}`}},
		{"*", "u_1", []string{`{"a":["u_1"]}`, `{"scores":{"u_1":3}}`}, []string{`{"a":"u_12"}`}},
	} {
		criteria := erasure.Criteria{DataField: c.field, DataValue: c.value}
		for i, data := range append(c.matches, c.unmatched...) {
			d.Exec(`DELETE FROM postern.events`)
			d.SendEvent("a", data)
			count, err := d.Erasure.CountMatches(t.Context(), d.Main, criteria)
			require.NoError(t, err)
			assert.Equal(t, i < len(c.matches), count.Total == 1, "%s in %s", criteria, data)
			assert.Zero(t, count.Unreadable, data)
		}
	}
	assert.Zero(t, d.CountRows("erasures")+d.CountRows("events WHERE erased_at IS NOT NULL"))
}

func TestErasure_ReportsUnreadableEvents(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	// Version 0.1.0 had no limit of its own on the depth in SQL.
	deep := `{"a":` + strings.Repeat("[", 10001) + strings.Repeat("]", 10001) + `,"email":"`
	unreadable, other := d.SendEvent("a", `{}`), d.SendEvent("a", `{}`)
	d.Exec(`UPDATE postern.events SET data = $2 WHERE id = $1`, unreadable.ID, deep+marker+`"}`)
	d.Exec(`UPDATE postern.events SET data = $2 WHERE id = $1`, other.ID, deep+`other"}`)

	e := runErasure(t, d, d.Main)
	assert.Equal(t, erasure.ErasureCount{Unreadable: 1, UnreadableEvents: []erasure.EventReference{{Site: "main", ID: unreadable.ID}}}, e.ErasureCount)
	require.NoError(t, d.Erasure.EraseEvent(t.Context(), d.Main, modeltest.Actor, unreadable.ID))
	assertNoMarker(t, d)
}
