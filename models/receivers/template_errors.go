package receivers

import (
	"errors"

	"postern/models"
	"postern/models/template"
)

// toTemplateError converts an error of Contract.Configure or Contract.Render to a public error with a code of its own.
func toTemplateError(err error) error {
	if tooLarge, ok := errors.AsType[template.OutputTooLargeError](err); ok {
		return models.InvalidField("template", "template_output_too_large",
			"The template's output for this event is over the limit of %d bytes, so nothing was sent.", tooLarge.MaxBytes)
	}
	e, ok := errors.AsType[*template.Error](err)
	if !ok {
		return err
	}
	switch e.Code {
	case template.SourceTooLarge:
		return models.InvalidField("template", "template_too_large", "The template is over the limit of %d bytes.", template.MaxSourceBytes)
	case template.TooManyPlaceholders:
		return models.InvalidField("template", "template_too_many_placeholders",
			"The placeholder at line %d, column %d is over the limit of %d in a template.", e.Line, e.Column, template.MaxPlaceholders)
	case template.TooManyWildcards:
		return models.InvalidField("template", "template_too_many_wildcards",
			"The placeholder at line %d, column %d is over the limit of %d uses of [*] in a template.", e.Line, e.Column, template.MaxWildcards)
	case template.UnclosedPlaceholder:
		return models.InvalidField("template", "template_unclosed_placeholder", "The placeholder at line %d, column %d does not end with two closing braces.", e.Line, e.Column)
	case template.InvalidPath:
		return models.InvalidField("template", "template_invalid_path",
			"The placeholder %s at line %d, column %d is not a path of at most %d steps, such as data.items[0].sku. Templates have no functions or conditions.",
			e.Placeholder, e.Line, e.Column, template.MaxPathSteps)
	case template.UnknownSecret:
		return models.InvalidField("template", "template_unknown_secret", "The placeholder %s at line %d, column %d names none of the receiver's template secrets.", e.Placeholder, e.Line, e.Column)
	case template.PlaceholderInName:
		return models.InvalidField("template", "template_placeholder_in_name",
			"The placeholder %s at line %d, column %d is in a field's name. Only a value can have one.", e.Placeholder, e.Line, e.Column)
	case template.InvalidJSON:
		syntaxErr := models.NewJSONSyntaxError("template", e.Skeleton, e.SyntaxError).WithField("template")
		syntaxErr.Kind = models.Invalid
		return syntaxErr
	}
	return models.InvalidField("template", "template_unknown_placeholder",
		"The placeholder %s at line %d, column %d is unknown. Use id, event, site, occurred_at, data, data.NAME, secrets.NAME, count or events.", e.Placeholder, e.Line, e.Column)
}
