package main

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"postern/models"
)

func TestEmit_NormalizesEncodingAndLineEndings(t *testing.T) {
	t.Parallel()
	sh, target := newExternalDatabaseShell(t), newHTTPReceiver(t)
	sh.startServerFor(target).addReceiver(target)

	const expectedData = "{\n  \"z\": 1.10,  \"n\": 9007199254740993,\n  \"a\": \"<b>&/ ไทย Việt 😀 \\r\\n\"\n}"
	windows := strings.ReplaceAll(expectedData+"\n", "\n", "\r\n")
	utf16 := func(order unicode.Endianness) string {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(windows)
		require.NoError(t, err)
		return encoded
	}
	assertReceived := func(variant, id string) {
		event := target.waitForEvent()
		assert.Equal(t, id, event.ID, variant)
		assert.Equal(t, expectedData, string(event.Data), variant)
	}
	for variant, content := range map[string]string{
		"clean": expectedData, "CRLF": windows, "byte-order mark": "\ufeff" + windows,
		"UTF-16LE": utf16(unicode.LittleEndian), "UTF-16BE": utf16(unicode.BigEndian),
	} {
		assertReceived(variant, sh.mustRun("emit", "a.b", sh.writeFile("data.json", []byte(content))))
	}
	assertReceived("--file", sh.mustRun("emit", "a.b", "--file", "data.json"))
	assertReceived("argument over variable", sh.withEnv("POSTERN_EMIT_FILE=missing.json").mustRun("emit", "a.b", "data.json"))
	assertReceived("standard input", sh.withStdin(utf16(unicode.LittleEndian)).mustRun("emit", "a.b"))

	idempotentArgs := []string{"emit", "a.b", "--idempotency-key", "once", "--occurred-at", "2027-01-04 16:30+07:00", "--job-id", "j1"}
	id := sh.withStdin(expectedData).mustRun(idempotentArgs...)
	assert.Equal(t, time.Date(2027, 1, 4, 9, 30, 0, 0, time.UTC), target.waitForEvent().OccurredAt.UTC())
	assert.Equal(t, id, sh.withStdin(windows).mustRun(idempotentArgs...))
	assert.Contains(t, sh.withStdin("{}").mustFail(idempotentArgs...), "other content")
	assert.Contains(t, sh.withStdin("{}").mustFail("emit", "a.b", "--site", "nowhere"), "no such site")
}

// infiniteReader never returns EOF.
type infiniteReader struct{ byteCount int }

func (e *infiniteReader) Read(p []byte) (int, error) {
	e.byteCount += len(p)
	return copy(p, strings.Repeat("x", len(p))), nil
}

func TestReadEventData_SizeLimit(t *testing.T) {
	t.Parallel()
	object := func(size int) string { return `{"a":"` + strings.Repeat("x", size-8) + `"}` }
	data, err := readEventData(strings.NewReader("\ufeff" + object(models.MaxDataBytes) + "\r\n"))
	require.NoError(t, err)
	assert.Len(t, data, models.MaxDataBytes)

	_, err = readEventData(strings.NewReader(object(models.MaxDataBytes + 1)))
	assert.ErrorContains(t, err, "1 MiB")
	_, err = readEventData(strings.NewReader("{}" + strings.Repeat(" ", 3*models.MaxDataBytes) + "rest"))
	assert.ErrorContains(t, err, "1 MiB", "what was not read is not dropped")

	var input infiniteReader
	_, err = readEventData(&input)
	assert.ErrorContains(t, err, "1 MiB")
	assert.Less(t, input.byteCount, 3*models.MaxDataBytes)
}
