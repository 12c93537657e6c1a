package models_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"postern/models"
	"postern/models/redact"
)

var (
	maskCredential = redact.New("s3cr3t-value").Redact
	typicalHeader  = http.Header{
		"Date": {"Fri, 08 Jan 2027 05:11:12 GMT"}, "Server": {"nginx"}, "Content-Type": {"application/json"},
		"Content-Length": {"11"}, "Connection": {"keep-alive"},
	}
)

func TestEncodeResponseHeaders_MasksCredentials(t *testing.T) {
	text, omittedCount := models.DecodeResponseHeaders(models.EncodeResponseHeaders(401, http.Header{
		"Set-Cookie": {"id=1", "theme=dark"}, "X-Api-Key": {"k"}, "X-Auth": {"a"}, "Authorization": {"Basic eA=="},
		"Www-Authenticate": {"Bearer"}, "X-Echo": {"got s3cr3t%2Dvalue"}, "X-Name": {"ไทย\xff"},
		"X-Truncated": {strings.Repeat("a", 504) + "s3cr3t-value"},
	}, maskCredential))
	assert.Equal(t, "Authorization: ****\nSet-Cookie: ****\nSet-Cookie: ****\nWww-Authenticate: Bearer\nX-Api-Key: ****\nX-Auth: ****\n"+
		"X-Echo: got ****\nX-Name: ไทย\uFFFD\nX-Truncated: "+strings.Repeat("a", 504)+"****…\n", text)
	assert.Zero(t, omittedCount)
}

func TestEncodeResponseHeaders_KeepsDiagnosticHeadersWithinLimit(t *testing.T) {
	header := typicalHeader.Clone()
	header.Set("Server-Timing", "db;dur=53")
	header.Set("X-Request-Id", "0198c0de-7a11-7000-8000-5e2f1c9b3a44")
	for i := range 300 {
		header.Set(fmt.Sprint("A-Policy-", i), strings.Repeat("x", 100))
	}
	for status, maxBytes := range map[int]int{200: 122, 500: 2050} {
		encoded := models.EncodeResponseHeaders(status, header, maskCredential)
		assert.LessOrEqual(t, len(encoded), maxBytes)
		text, omittedCount := models.DecodeResponseHeaders(encoded)
		assert.Contains(t, text, "Server: nginx\n")
		assert.Contains(t, text, "Server-Timing: db;dur=53\n")
		assert.Contains(t, text, "X-Request-Id: 0198c0de-7a11-7000-8000-5e2f1c9b3a44\n")
		assert.Equal(t, len(header), strings.Count(text, "\n")+omittedCount)
	}
}

func TestEncodeResponseHeaders_TypicalResponseIsSmall(t *testing.T) {
	var encoded []byte
	allocationCount := testing.AllocsPerRun(100, func() { encoded = models.EncodeResponseHeaders(200, typicalHeader, maskCredential) })
	assert.LessOrEqual(t, len(encoded), 40)
	assert.LessOrEqual(t, allocationCount, 2.0)
}

func TestDecodeResponseHeaders_ReadsStoredBytes(t *testing.T) {
	// The last field is incomplete.
	text, omittedCount := models.DecodeResponseHeaders([]byte{3, 5, 81, 7, 67, 3, 40})
	assert.Equal(t, "Content-Type: application/json\nServer: nginx\n", text)
	assert.Equal(t, 3, omittedCount)
}

func TestDecodeTimings_OmitsPhasesThatDidNotOccur(t *testing.T) {
	encoded := models.PhaseDurations{models.PhaseConnect: time.Nanosecond, models.PhaseFirstByte: 90 * time.Second}.Encode()
	assert.Equal(t, models.Timings{ConnectMS: new(0.001), FirstByteMS: new(90_000.0)}, models.DecodeTimings(encoded))
	assert.Zero(t, models.DecodeTimings(nil))
}

func BenchmarkEncodeResponseHeaders(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		models.EncodeResponseHeaders(200, typicalHeader, maskCredential)
	}
}
