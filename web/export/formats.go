package export

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"

	"postern/models/history"
)

type jsonLinesEncoder struct{ io.Writer }

func (jsonLinesEncoder) writeHeader() error { return nil }

func (j jsonLinesEncoder) writeLetter(letter history.DeadLetter) error {
	letter.FailedAt = letter.FailedAt.UTC()
	encoder := json.NewEncoder(j)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(letter)
}

// The warning is deliberately invalid JSON, so that a parser fails on it.
func (j jsonLinesEncoder) writeWarning() error {
	_, err := fmt.Fprintln(j, incompleteWarning)
	return err
}

// csvEncoder writes CSV that is safe to open in a spreadsheet.
type csvEncoder struct {
	out  io.Writer
	rows *csv.Writer
}

func newCSVEncoder(w io.Writer) csvEncoder { return csvEncoder{w, csv.NewWriter(w)} }

func (s csvEncoder) writeHeader() error {
	// Without the byte-order mark, Excel reads the file in the local code page.
	if _, err := io.WriteString(s.out, "\ufeff"); err != nil {
		return err
	}
	return s.writeRow("id", "receiver_id", "delivery_id", "event_id", "event", "url", "attempts",
		"cause", "last_status", "last_error", "failed_at", "replayed", "payload")
}

func (s csvEncoder) writeLetter(l history.DeadLetter) error {
	var status string
	if l.LastStatus != nil {
		status = strconv.Itoa(*l.LastStatus)
	}
	return s.writeRow(l.ID.String(), l.ReceiverID.String(), l.DeliveryID.String(), l.EventID.String(), l.Event, l.URL.String(), strconv.Itoa(l.Attempts),
		string(l.Cause), status, l.LastError, l.FailedAt.UTC().Format(time.RFC3339), strconv.FormatBool(l.Replayed), l.Payload)
}

func (s csvEncoder) writeWarning() error { return s.writeRow(incompleteWarning) }

func (s csvEncoder) writeRow(cells ...string) error {
	for i, text := range cells {
		cells[i] = truncateCell(escapeFormula(text))
	}
	return s.rows.WriteAll([][]string{cells})
}

// escapeFormula prevents a spreadsheet from evaluating text as a formula.
func escapeFormula(text string) string {
	if strings.IndexAny(strings.TrimLeft(text, " "), "=+-@\t\r\n＝＋－＠") == 0 {
		return "'" + text
	}
	return text
}

const (
	// maxCellLength is Excel's limit for a cell, in UTF-16 code units. Longer text overflows into the following rows.
	maxCellLength    = 32767
	truncationSuffix = " [cut to fit a cell: the JSON Lines export has all of it]"
)

func truncateCell(text string) string {
	if len(text) <= maxCellLength {
		return text
	}
	units := utf16.Encode([]rune(text))
	if len(units) <= maxCellLength {
		return text
	}
	return string(utf16.Decode(units[:maxCellLength-len(truncationSuffix)])) + truncationSuffix
}
