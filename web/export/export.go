// Package export streams dead letters as a file to download.
package export

import (
	"io"
	"iter"
	"net/http"
	"strings"

	"postern/models"
	"postern/models/history"
)

const incompleteWarning = "This export was interrupted and is not complete. Export again."

// encoder writes dead letters in one file format.
type encoder interface {
	writeHeader() error
	writeLetter(history.DeadLetter) error
	// writeWarning marks the file as incomplete, for readers behind a proxy that hides a broken connection.
	writeWarning() error
}

// WriteDeadLetters responds with a file in the format "jsonl" (the default) or "csv". If it fails before the first dead
// letter, nothing is written. A later error must reach web's error handler, which aborts the connection.
func WriteDeadLetters(w http.ResponseWriter, format string, access models.URLAccess, letters iter.Seq2[history.DeadLetter, error]) error {
	out, extension, contentType, err := newEncoder(w, format)
	if err != nil {
		return err
	}
	next, stop := iter.Pull2(letters)
	defer stop()
	letter, err, more := next()
	if err != nil {
		return err
	}

	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Disposition", `attachment; filename="dead-letters.`+extension+`"`)
	for err = out.writeHeader(); more && err == nil; {
		if letter.URL, err = access.Reveal(letter.URL); err != nil {
			break
		}
		if err = out.writeLetter(letter); err == nil {
			letter, err, more = next()
		}
	}
	if err != nil {
		_ = out.writeWarning()
		_ = http.NewResponseController(w).Flush()
	}
	return err
}

func newEncoder(w io.Writer, format string) (out encoder, extension, contentType string, err error) {
	switch strings.ToLower(strings.TrimSpace(format)) {
	case "", "jsonl":
		return jsonLinesEncoder{w}, "jsonl", "application/jsonl", nil
	case "csv":
		return newCSVEncoder(w), "csv", "text/csv; charset=utf-8", nil
	}
	return nil, "", "", models.InvalidField("format", "invalid_format", "The format must be jsonl or csv.")
}
