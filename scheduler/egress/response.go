package egress

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"postern/models"
)

const (
	maxExcerptBytes    = 4 << 10
	maxLocationBytes   = 2 << 10
	maxRetryAfterBytes = 128
	maxErrorBytes      = 1 << 10
	// maxDrainBytes is how much of a body is read after the excerpt so that the connection can be reused.
	maxDrainBytes = 64 << 10
	// bodyReadTimeout limits reading the body, which does not affect the outcome.
	bodyReadTimeout = 500 * time.Millisecond
)

// Result is the outcome of a Post. Its strings are bounded, valid UTF-8 and free
// of control characters other than tabs and line breaks.
type Result struct {
	Status     int    // 0 when no HTTP response arrived
	Excerpt    string // the start of the body, at most 4 KiB
	Body       []byte // unsanitised, and only if Request.MaxBodyBytes is set
	Location   string
	RetryAfter string
	// Header is as received: unlike the strings, it is not sanitised.
	Header   http.Header
	Duration time.Duration
	Phases   models.PhaseDurations
	Failure  Failure // None unless Status is 0
	Code     Code    // the cause of the failure, for programs
	Error    string  // the cause of the failure, for people
}

var excerptBuffers = sync.Pool{New: func() any { return new([maxExcerptBytes]byte) }}

// readResponse calls cancel if the body takes longer than bodyReadTimeout.
func readResponse(response *http.Response, cancel context.CancelFunc) Result {
	if response.StatusCode < 100 || response.StatusCode > 999 { // net/http accepts these
		return NewFailedResult(Transport, CodeInvalidResponse, "The request failed: the response has no valid HTTP status")
	}
	result := Result{
		Status:     response.StatusCode,
		Header:     response.Header,
		Location:   sanitizeText(response.Header.Get("Location"), maxLocationBytes),
		RetryAfter: sanitizeText(response.Header.Get("Retry-After"), maxRetryAfterBytes),
	}
	// The body of a 101 is the raw connection, which no timeout would interrupt.
	if response.Body != http.NoBody && response.StatusCode != http.StatusSwitchingProtocols {
		defer time.AfterFunc(bodyReadTimeout, cancel).Stop()
		result.Excerpt = readExcerpt(response)
	}
	return result
}

// readExcerpt returns the bytes received, even if the body is incomplete.
func readExcerpt(response *http.Response) string {
	buffer, _ := excerptBuffers.Get().(*[maxExcerptBytes]byte)
	defer excerptBuffers.Put(buffer)
	n, err := io.ReadFull(response.Body, buffer[:])
	if err == nil {
		_, _ = io.CopyN(io.Discard, response.Body, maxDrainBytes)
	}
	text := decodeBody(buffer[:n], response.Header.Get("Content-Type"), n == maxExcerptBytes)
	return sanitizeText(text, maxExcerptBytes)
}

// sanitizeText replaces control characters and invalid UTF-8 in s, and truncates it to limit bytes.
func sanitizeText(s string, limit int) string {
	s = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\t' && r != '\n' && r != '\r' {
			return utf8.RuneError
		}
		return r
	}, s)
	if len(s) > limit {
		s = strings.Clone(strings.ToValidUTF8(s[:limit], ""))
	}
	return s
}
