package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"postern/models"
	"postern/models/stores"
)

type emitCommand struct {
	Event          string        `arg:"" help:"The event's name, such as content.published."`
	Data           string        `arg:"" optional:"" name:"file" help:"A file holding the event's data, a JSON object. Default: standard input."`
	File           string        `placeholder:"FILE" help:"The same as the file argument."`
	Site           string        `default:"main" help:"The event's site."`
	IdempotencyKey string        `placeholder:"KEY" help:"The same key again stores nothing, and prints the first id."`
	OccurredAt     string        `placeholder:"TIME" help:"When it happened, with a time zone: 2027-01-04T09:30:00Z. Default: now."`
	JobID          string        `placeholder:"ID" help:"The job_id of the nextpdf contract."`
	Database       databaseFlags `embed:"" group:"Database"`
}

func (*emitCommand) Help() string {
	return `The event is committed when the id appears. A running server sends it at once; otherwise the next one does.

Example:

	echo '{"instance_id":"a1"}' | postern emit content.published`
}

func (c *emitCommand) Run(ctx context.Context) error {
	event, err := c.newEvent(ctx)
	if err != nil {
		return err
	}
	return c.Database.withSite(ctx, c.Site, func(store *stores.Stores, site models.Site) error {
		receipt, isDuplicate, err := store.Ingest.Emit(ctx, site, c.IdempotencyKey, event)
		if err != nil {
			return err
		}
		if isDuplicate {
			fmt.Fprintln(os.Stderr, "This idempotency key was used before, so nothing new was stored.")
		} else if receipt.Deliveries == 0 {
			fmt.Fprintf(os.Stderr, "Stored, but no receiver of the site %s subscribes to this event.\n", site.Slug)
		}
		_, err = fmt.Println(receipt.ID)
		return err
	})
}

func (c *emitCommand) newEvent(ctx context.Context) (event models.NewEvent, err error) {
	event.JobID = c.JobID
	if event.Name, err = models.NormalizeEventName(c.Event); err != nil {
		return event, err
	}
	if c.OccurredAt != "" {
		at, err := models.ParseTime("--occurred-at", c.OccurredAt)
		if err != nil {
			return event, err
		}
		event.OccurredAt = &at
	}
	event.Data, err = readWithContext(ctx, c.readData)
	return event, err
}

func (c *emitCommand) readData() ([]byte, error) {
	switch path := cmp.Or(c.Data, c.File, "-"); {
	case c.Data != "" && c.File != "" && os.Getenv("POSTERN_EMIT_FILE") == "": // the argument overrides the variable
		return nil, errors.New("name the file once: as an argument or with --file")
	case path[0] == '{':
		return nil, errors.New("the data goes in a file or on standard input: echo '{…}' | postern emit " + c.Event)
	case path == "-":
		if isStdinTerminal() {
			fmt.Fprintln(os.Stderr, "Type the event's data, a JSON object, then Enter and Ctrl-D.")
		}
		return readEventData(os.Stdin)
	default:
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		return readEventData(file)
	}
}

// readEventData returns the same bytes for LF and CRLF line endings. A JSON string cannot hold a raw
// line break, so no value changes.
func readEventData(r io.Reader) ([]byte, error) {
	const maxInputBytes = 2 * models.MaxDataBytes // CRLF cannot double an object's size
	text, err := io.ReadAll(io.LimitReader(newTextReader(r), maxInputBytes))
	if err != nil {
		return nil, err
	}
	data := bytes.Trim(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), models.Whitespace)
	if len(text) == maxInputBytes || len(data) > models.MaxDataBytes {
		return nil, models.ErrDataTooLarge
	}
	return data, models.CheckDataSyntax(text) // untrimmed, so that an error has the position in the file
}
