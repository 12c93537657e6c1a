package export_test

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"iter"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/history"
	"postern/web/export"
)

var (
	errUnavailable = errors.New("database unavailable")
	letter         = history.DeadLetter{
		Event: "content.published", Payload: "{\"a\":\"<b> ไทย, Việt\"}\r\n", LastStatus: new(400),
		FailedAt: time.Date(2027, 1, 4, 16, 30, 0, 0, time.FixedZone("", 7*3600)),
	}
)

// iterateLetters yields letters, and then err unless it is nil.
func iterateLetters(err error, letters ...history.DeadLetter) iter.Seq2[history.DeadLetter, error] {
	return func(yield func(history.DeadLetter, error) bool) {
		for _, letter := range letters {
			if !yield(letter, nil) {
				return
			}
		}
		if err != nil {
			yield(history.DeadLetter{}, err)
		}
	}
}

func exportCSV(t *testing.T, letters ...history.DeadLetter) (rows []map[string]string) {
	w := httptest.NewRecorder()
	require.NoError(t, export.WriteDeadLetters(w, "csv", models.URLAccess{}, iterateLetters(nil, letters...)))
	text, marked := strings.CutPrefix(w.Body.String(), "\ufeff")
	require.True(t, marked)
	records, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	require.NoError(t, err)
	for _, record := range records[1:] {
		row := map[string]string{}
		for i, name := range records[0] {
			row[name] = record[i]
		}
		rows = append(rows, row)
	}
	return rows
}

func TestWriteDeadLetters_JSONLinesRoundTrips(t *testing.T) {
	t.Parallel()
	w := httptest.NewRecorder()
	require.NoError(t, export.WriteDeadLetters(w, "", models.URLAccess{}, iterateLetters(nil, letter, letter)))
	assert.Contains(t, w.Header().Get("Content-Disposition"), "dead-letters.jsonl")
	lines := strings.Split(strings.TrimSuffix(w.Body.String(), "\n"), "\n")
	require.Len(t, lines, 2)
	var read history.DeadLetter
	require.NoError(t, json.Unmarshal([]byte(lines[1]), &read))
	assert.Equal(t, letter.Payload, read.Payload)
	assert.Contains(t, lines[1], "2027-01-04T09:30:00Z")
}

func TestWriteDeadLetters_CSVEscapesFormulas(t *testing.T) {
	t.Parallel()
	assert.Empty(t, exportCSV(t))
	row := exportCSV(t, letter)[0]
	assert.Equal(t, []string{"400", "2027-01-04T09:30:00Z"}, []string{row["last_status"], row["failed_at"]})
	assert.Equal(t, strings.TrimSpace(letter.Payload), strings.TrimSpace(row["payload"]))

	for _, formula := range []string{"=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1", "＝1"} {
		row := exportCSV(t, history.DeadLetter{Event: formula, LastError: formula})[0]
		assert.Equal(t, []string{"'" + formula, "'" + formula}, []string{row["event"], row["last_error"]})
	}
}

func TestWriteDeadLetters_CSVTruncatesOversizedCells(t *testing.T) {
	t.Parallel()
	fits, long := strings.Repeat("ก", 32767), strings.Repeat("😀", 20_000)
	rows := exportCSV(t, history.DeadLetter{Payload: fits}, history.DeadLetter{Payload: long})
	assert.Equal(t, fits, rows[0]["payload"])
	assert.Len(t, utf16.Encode([]rune(rows[1]["payload"])), 32767)
	assert.Contains(t, rows[1]["payload"], "cut to fit")
}

func TestWriteDeadLetters_EarlyErrorWritesNothing(t *testing.T) {
	t.Parallel()
	w := httptest.NewRecorder()
	require.ErrorIs(t, export.WriteDeadLetters(w, "csv", models.URLAccess{}, iterateLetters(errUnavailable)), errUnavailable)
	assert.True(t, models.IsKind(export.WriteDeadLetters(w, "xml", models.URLAccess{}, iterateLetters(nil, letter)), models.Invalid))
	assert.Empty(t, w.Header())
	assert.Empty(t, w.Body.String())
}

func TestWriteDeadLetters_LateErrorAppendsWarning(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"jsonl", "csv"} {
		w := httptest.NewRecorder()
		require.ErrorIs(t, export.WriteDeadLetters(w, format, models.URLAccess{}, iterateLetters(errUnavailable, letter)), errUnavailable)
		assert.Regexp(t, `(?s)ไทย.*not complete\. Export again\.\n$`, w.Body.String())
		assert.True(t, w.Flushed)
	}
}
