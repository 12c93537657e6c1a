package views

import (
	"cmp"
	"context"
	"io"
	"strings"

	"github.com/a-h/templ"

	"postern/models/message"
	"postern/static"
	"postern/views/i18n"
)

func getLocale(ctx context.Context) *i18n.Locale {
	return cmp.Or(getLayoutData(ctx).Locale, i18n.English)
}

// tr translates text into the reader's language. Its name is short because every line of page text calls it.
func tr(ctx context.Context, text message.Text, args ...any) string {
	return getLocale(ctx).Translate(text, args...)
}

func translateError(ctx context.Context, err error) string { return getLocale(ctx).TranslateError(err) }

// translateBuiltIn translates a contract's title or summary, or a built-in event's description. It must not be given user input.
func translateBuiltIn(ctx context.Context, text string) string { return tr(ctx, message.Text(text)) }

// pluralize formats count with forms, such as "%s attempt|%s attempts".
func pluralize[T int | int64](ctx context.Context, count T, forms message.Text) string {
	return getLocale(ctx).Pluralize(int64(count), forms)
}

func formatInteger[T int | int64](ctx context.Context, n T) string {
	return getLocale(ctx).FormatInteger(int64(n))
}

// markup renders the translation of html, which may contain inline tags. Each argument takes %s: a component is
// rendered, and anything else is escaped.
func markup(html message.Text, args ...any) templ.Component {
	return templ.ComponentFunc(func(ctx context.Context, w io.Writer) error {
		fragments := make([]any, len(args))
		for i, arg := range args {
			component, isComponent := arg.(templ.Component)
			if !isComponent {
				fragments[i] = templ.EscapeString(tr(ctx, "%v", arg))
				continue
			}
			var fragment strings.Builder
			if err := component.Render(ctx, &fragment); err != nil {
				return err
			}
			fragments[i] = fragment.String()
		}
		locale := getLocale(ctx)
		_, err := io.WriteString(w, locale.WithProductName(templ.EscapeString(locale.GetProductName())).Translate(html, fragments...))
		return err
	})
}

// translateScriptMessages returns what static/js/translate.js needs.
func translateScriptMessages(ctx context.Context) map[string]string {
	translations := map[string]string{}
	for _, text := range static.ScriptMessages {
		if translation := tr(ctx, message.Text(text)); translation != text {
			translations[text] = translation
		}
	}
	return translations
}
