package i18n

import (
	"cmp"
	"fmt"
	"strings"

	"golang.org/x/text/feature/plural"
	printer "golang.org/x/text/message"

	"postern/models"
	"postern/models/message"
)

var roleNames = map[models.Role]message.Text{
	models.Viewer: "viewer", models.Operator: "operator", models.Admin: "admin", models.Observer: "observer", models.Owner: "owner",
}

// Translate formats the translation of text, or text itself if the catalog lacks it. An argument that is a
// message.Text, a message.Message, a *models.Error or a models.Role is translated too.
func (l *Locale) Translate(text message.Text, args ...any) string {
	format := cmp.Or(l.getCatalog()[text], string(text))
	if len(args) == 0 {
		return strings.ReplaceAll(format, ProductName, l.GetProductName())
	}
	format = strings.ReplaceAll(format, ProductName, strings.ReplaceAll(l.GetProductName(), "%", "%%"))
	translatedArgs := make([]any, len(args))
	for i, arg := range args {
		translatedArgs[i] = l.TranslateArgument(arg)
	}
	return fmt.Sprintf(format, translatedArgs...)
}

// TranslateArgument returns the translation of arg if its type is translatable, and otherwise arg.
func (l *Locale) TranslateArgument(arg any) any {
	switch arg := arg.(type) {
	case message.Text:
		return l.Translate(arg)
	case message.Message:
		return l.Translate(arg.Text, arg.Args...)
	case *models.Error:
		return l.TranslateError(arg)
	case models.Role:
		return l.Translate(cmp.Or(roleNames[arg], message.Text(arg)))
	}
	return arg
}

// TranslateError returns the translation of the public form of err.
func (l *Locale) TranslateError(err error) string {
	public := models.ToPublicError(err)
	text := l.Translate(message.Text(public.Format), public.Args...)
	if public.Location != "" {
		return public.Location + ": " + text
	}
	return text
}

// Pluralize formats count with forms, such as "%s attempt|%s attempts". A language without a plural has one form.
func (l *Locale) Pluralize(count int64, forms message.Text) string {
	form, other, hasPlural := strings.Cut(l.Translate(forms), "|")
	if hasPlural && plural.Cardinal.MatchPlural(l.Tag, int(count), 0, 0, 0, 0) != plural.One {
		form = other
	}
	return fmt.Sprintf(form, l.FormatInteger(count))
}

// FormatInteger writes 1200 as "1,200" in English and "1.200" in Vietnamese.
func (l *Locale) FormatInteger(n int64) string { return printer.NewPrinter(l.Tag).Sprint(n) }
