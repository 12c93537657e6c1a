package contract

import (
	"cmp"
	"fmt"
	"strings"

	"postern/models/template"
)

const (
	// maxDefaultLines limits the fields of an event, and the events of a batch, in a default message.
	maxDefaultLines    = 10
	maxFieldLength     = 200
	maxLongFieldLength = 1000
)

// composeDefaultMessage returns the plain text for a receiver without a template. The history renders
// it again when it is read, so a change here also changes what earlier attempts appear to have sent.
func composeDefaultMessage(events []template.Event) string {
	if len(events) == 1 {
		return describeEvent(events[0])
	}
	lines := []string{fmt.Sprintf("%d events on %s", len(events), events[0].Site)}
	for _, event := range events[:min(len(events), maxDefaultLines)] {
		fields := readFields(event.Data)
		line := event.Name
		if subject := cmp.Or(fields.title, fields.url, fields.identifier); subject != "" {
			line += ": " + subject
		}
		lines = append(lines, "• "+line)
	}
	if omittedCount := len(events) - maxDefaultLines; omittedCount > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", omittedCount))
	}
	return strings.Join(lines, "\n")
}

func describeEvent(event template.Event) string {
	fields := readFields(event.Data)
	receiver := "The receiver " + fields.url + " on " + event.Site
	var lines []string
	switch event.Name {
	case "postern.test":
		lines = []string{"This is a test message. Events on " + event.Site + " will appear here."}
	case "postern.receiver.failing":
		lines = []string{receiver + " is failing.", fields.reason}
	case "postern.receiver.recovered":
		lines = []string{receiver + " has recovered."}
	case "postern.receiver.disabled":
		lines = []string{receiver + " was disabled.", fields.reason}
	case "postern.delivery.failed":
		lines = []string{receiver + " has new dead letters: " + fields.count + "."}
	default:
		lines = []string{event.Name + " on " + event.Site}
		if fields.title != "" {
			lines = append(lines, fields.title, fields.url)
		} else {
			lines = append(lines, fields.lines...)
		}
	}
	if fields.summary != "" && strings.HasPrefix(event.Name, "postern.") { // an operator's event, which may cover many receivers
		return fields.summary
	}
	return strings.TrimSpace(strings.Join(lines, "\n"))
}

// dataFields are the top-level scalars of an event's data that a default message shows.
type dataFields struct {
	title, url, identifier, reason, count, summary string
	// lines has "name: value" for the first maxDefaultLines fields.
	lines []string
}

func readFields(data []byte) (f dataFields) {
	var fallbackTitle string
	for name, text := range template.IterateScalars(data) {
		switch {
		case name == "title":
			f.title = shortenField(text, maxFieldLength)
		case name == "name" || name == "subject":
			fallbackTitle = shortenField(text, maxFieldLength)
		case name == "url":
			f.url = shortenField(text, maxLongFieldLength)
		case name == "reason":
			f.reason = shortenField(text, maxFieldLength)
		case name == "summary":
			f.summary = shortenField(text, maxLongFieldLength)
		case name == "count":
			f.count = shortenField(text, maxFieldLength)
		case f.identifier == "" && (name == "id" || strings.HasSuffix(name, "_id")):
			f.identifier = shortenField(text, maxFieldLength)
		}
		if len(f.lines) < maxDefaultLines {
			f.lines = append(f.lines, shortenField(name, maxFieldLength)+": "+shortenField(text, maxFieldLength))
		}
	}
	f.title = cmp.Or(f.title, fallbackTitle)
	return f
}

// shortenField returns text as one line of at most maxLength UTF-16 units.
func shortenField(text string, maxLength int) string {
	return strings.Join(strings.Fields(truncateText(text, maxLength, measureUTF16)), " ")
}
