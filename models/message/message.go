// Package message marks English text that the pages translate. The API, the log and the command line print it as it is.
package message

import "fmt"

// Text is English source text, and the key of its translations. It is a format for fmt.Sprintf if it is used with
// arguments. A test reads every constant of this type from the source, and fails if a catalog lacks it.
type Text string

// With binds the arguments of t.
func (t Text) With(args ...any) Message { return Message{t, args} }

// Message is a Text with its arguments, for code that does not know the reader's language.
type Message struct {
	Text Text
	Args []any
}

// New is Text.With for a literal.
func New(text Text, args ...any) Message { return Message{text, args} }

// String returns the English text.
func (m Message) String() string {
	if len(m.Args) == 0 {
		return string(m.Text)
	}
	return fmt.Sprintf(string(m.Text), m.Args...)
}

// MarshalText makes m its English text in JSON.
func (m Message) MarshalText() ([]byte, error) { return []byte(m.String()), nil }
