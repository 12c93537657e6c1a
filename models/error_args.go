package models

// MapArgs returns a copy of e, and of its field errors, with convert applied to each format argument.
func (e *Error) MapArgs(convert func(arg any) any) *Error {
	copied := *e
	copied.Args, copied.joined = nil, nil
	for _, arg := range e.Args {
		copied.Args = append(copied.Args, convert(arg))
	}
	for _, fieldErr := range e.joined {
		copied.joined = append(copied.joined, fieldErr.MapArgs(convert))
	}
	return &copied
}

// OperatorHinter is an error that a command-line flag can resolve. Its Error text never names the flag.
type OperatorHinter interface {
	error
	// GetOperatorHint names the flag. It is for the log, the command line and the owner, never for a tenant.
	GetOperatorHint() string
}

// PublicErrorer is an error that has a public form, with a code and a translatable format.
type PublicErrorer interface {
	error
	ToPublicError() *Error
}

// OperatorHint is the last format argument of an Error that a flag can resolve. It prints as the empty string
// unless MapArgs replaces it.
type OperatorHint struct{ Text string }

func (OperatorHint) Error() string { return "" }

// GetOperatorHint implements OperatorHinter.
func (h OperatorHint) GetOperatorHint() string { return h.Text }

// FieldName is a format argument that names a field as the API spells it. A page shows the field's label instead.
type FieldName string
