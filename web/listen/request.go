package listen

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"postern/web/receiver"
)

// maxPrintedBodyBytes limits the body bytes printed per request.
const maxPrintedBodyBytes = 16 << 10

// printedHeaderPrefixes are the prefixes of the headers whose values are printed. Any
// other may be a receiver's extra header, and those can contain credentials.
var printedHeaderPrefixes = []string{"Content-", "User-Agent", "Webhook-", "X-Deewan-", "X-Nextpdf-"}

// receivedRequest is one request and its verification result.
type receivedRequest struct {
	receivedAt time.Time
	request    *http.Request
	contract   receiver.Contract
	body       []byte
	event      receiver.Event
	verified   bool
	err        error
	status     int
}

func (r receivedRequest) format() string {
	// The query is omitted, because it often contains a token.
	lines := []string{
		fmt.Sprintf("%s %s %s -> %d", r.receivedAt.Format(time.TimeOnly), r.request.Method, r.request.URL.Path, r.status),
		"  " + r.formatVerification(),
	}
	for _, name := range slices.Sorted(maps.Keys(r.request.Header)) {
		lines = append(lines, "  "+name+": "+r.formatHeaderValue(name))
	}
	// The body is not re-indented: these are the bytes that were signed.
	printed := r.body[:min(len(r.body), maxPrintedBodyBytes)]
	for line := range strings.Lines(string(printed)) {
		lines = append(lines, "  | "+strings.TrimRight(line, "\r\n"))
	}
	if rest := len(r.body) - len(printed); rest > 0 {
		lines = append(lines, fmt.Sprintf("  (%d more bytes)", rest))
	}
	for i, line := range lines {
		lines[i] = escapeNonGraphic(line)
	}
	return strings.Join(lines, "\n") + "\n\n"
}

func (r receivedRequest) formatVerification() string {
	switch {
	case r.verified && r.event.Name == "":
		return fmt.Sprintf("verified (%s): id %s", r.contract, r.event.ID)
	case r.verified:
		return fmt.Sprintf("verified (%s): %s, id %s", r.contract, r.event.Name, r.event.ID)
	case r.contract == "" && r.err != nil:
		return "NOT VERIFIED: " + r.err.Error()
	case r.err != nil:
		return fmt.Sprintf("NOT VERIFIED (%s): %v", r.contract, r.err)
	case r.contract == "":
		return "not verified: no secret was given"
	default:
		return fmt.Sprintf("not verified (%s): no secret was given", r.contract)
	}
}

func (r receivedRequest) formatHeaderValue(name string) string {
	if slices.ContainsFunc(printedHeaderPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
		return strings.Join(r.request.Header[name], ", ")
	}
	return "(hidden)"
}

// escapeNonGraphic escapes the characters that a terminal would interpret, such
// as escape sequences, line breaks and bidirectional overrides.
func escapeNonGraphic(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}
