package views

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/language"

	"postern/models"
	"postern/models/message"
	"postern/views/i18n"
)

// allFailureFormats has the longest format first, which is the most specific of any two that match the same text.
var allFailureFormats = slices.SortedFunc(
	slices.Values(slices.Concat(slices.Collect(maps.Values(failureFormats))...)),
	func(a, b message.Text) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })

// describeFailure returns a stored failure reason in the reader's language. Every page shows reasons through it.
// code selects the message, and is empty where none is stored: in a receiver's health, and in the rows of 0.1.0.
// Text that matches no message is returned as it is.
func describeFailure(ctx context.Context, code, text string) string {
	translation := translateFailure(ctx, code, text)
	if translation == "" || getLocale(ctx).Tag == language.Thai { // Thai has no full stop
		return translation
	}
	return strings.TrimSuffix(translation, ".") + "."
}

func translateFailure(ctx context.Context, code, text string) string {
	if parsed, isEnclosing := i18n.ParseMessage(text, enclosingFailureFormats...); isEnclosing {
		last := len(parsed.Args) - 1
		parsed.Args[last] = translateFailure(ctx, "", fmt.Sprint(parsed.Args[last]))
		if parsed.Text == longFailedFormat {
			parsed.Args[0] = formatStoredDate(fmt.Sprint(parsed.Args[0]))
		}
		return tr(ctx, parsed.Text, parsed.Args...)
	}
	formats, isKnownCode := failureFormats[code]
	if !isKnownCode {
		formats = allFailureFormats
	}
	parsed, isMatch := i18n.ParseMessage(text, formats...)
	if !isMatch {
		return text
	}
	switch parsed.Text {
	case cancelledFormat:
		parsed.Args[0] = describeActor(ctx, models.Actor(fmt.Sprint(parsed.Args[0])))
	case notPolledFormat:
		parsed.Args[0] = formatStoredDate(fmt.Sprint(parsed.Args[0]))
	}
	return tr(ctx, parsed.Text, parsed.Args...)
}

// formatStoredDate replaces the English month name in text by the ISO 8601 form.
func formatStoredDate(text string) string {
	if date, err := time.Parse("2 January 2006", text); err == nil {
		return date.Format(time.DateOnly)
	}
	return text
}

func describeLastError(ctx context.Context, d models.Delivery) string {
	if d.LastError == nil {
		return ""
	}
	return describeFailure(ctx, d.LastErrorCode, *d.LastError)
}
