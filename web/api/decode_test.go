package api

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"postern/models"
)

func decodeEvent(body []byte) (models.NewEvent, error) {
	input, err := decode[eventInput](body, models.Site{Slug: "main"}, bodyOptions)
	if err != nil {
		return models.NewEvent{}, err
	}
	return models.NewEvent{Data: input.Data}, models.CheckData(input.Data)
}

// BenchmarkDecode covers every pass that is made over a 1 KB event before it is stored.
func BenchmarkDecode(b *testing.B) {
	data := `{` + strings.Repeat(`"title":"A few words of ordinary text","revision":12345,`, 18) + `"locale":"th"}`
	body := []byte(`{"event":"content.published","data":` + data + `}`)
	b.SetBytes(int64(len(body)))
	b.ReportAllocs()
	for b.Loop() {
		if _, err := decodeEvent(body); err != nil {
			b.Fatal(err)
		}
	}
}

// FuzzDecode checks that data has the same bytes as under encoding/json, and that every error is public.
func FuzzDecode(f *testing.F) {
	const smallSeed = `{"event":"a","data":{"n":1e400},"occurred_at":"2027-01-04T09:30:00Z"}`
	for _, seed := range []string{smallSeed, "\ufeff" + smallSeed, `{"data":{"a":1,"a":"\ud800"},"site":"main"}`, `{"data":{"a":1,}}`, `{"data":`, `{"events":[{},7`, "\xff\xfe{\x00", "7"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		_, err := decode[batchInput](body, models.Site{}, bodyOptions)
		require.False(t, models.IsKind(err, models.Internal) || models.IsKind(err, models.Unavailable), "%v", err)
		event, err := decodeEvent(body)
		if err != nil {
			require.IsType(t, &models.Error{}, err)
			return
		}
		var expected struct{ Data json.RawMessage }
		require.NoError(t, json.Unmarshal([]byte(strings.TrimPrefix(string(body), "\ufeff")), &expected))
		require.Equal(t, string(expected.Data), string(event.Data))
	})
}
