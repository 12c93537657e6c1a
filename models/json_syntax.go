package models

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"io"
	"unicode/utf8"

	"postern/models/message"
)

// NewJSONSyntaxError returns a Malformed error with the cause and the position of syntaxErr in text.
// subject is a noun, such as "body" or "data". syntaxErr may be nil if text is blank or is not UTF-8.
func NewJSONSyntaxError(subject message.Text, text []byte, syntaxErr *jsontext.SyntacticError) *Error {
	switch {
	case len(bytes.Trim(text, Whitespace)) == 0:
		return NewError(Malformed, "json_empty", "The %s is empty. It must be a JSON object.", subject)
	case bytes.IndexByte(text[:min(len(text), 4)], 0) >= 0:
		return NewError(Malformed, "json_utf16", "The %s looks like UTF-16 or UTF-32, as Windows PowerShell writes it. Save it as UTF-8.", subject)
	case !utf8.Valid(text):
		line, column := getPosition(text, findInvalidUTF8(text))
		return NewError(Malformed, "json_not_utf8", "The %s is not valid UTF-8 at line %d, column %d. Save it as UTF-8.", subject, line, column)
	case errors.Is(syntaxErr, io.ErrUnexpectedEOF):
		line, column := getPosition(text, len(bytes.TrimRight(text, Whitespace)))
		return NewError(Malformed, "json_truncated",
			"The %s is not valid JSON at line %d, column %d: it ends before a closing quote, bracket or brace.", subject, line, column)
	}
	offset := min(int(syntaxErr.ByteOffset), len(text))
	line, column := getPosition(text, offset)
	if !isInString(text[:offset]) {
		if commaOffset, ok := findTrailingComma(text, offset); ok {
			line, column = getPosition(text, commaOffset)
			return NewError(Malformed, "json_trailing_comma", "The %s is not valid JSON at line %d, column %d: a trailing comma is not allowed.", subject, line, column)
		}
		if hasAnyPrefix(text[offset:], "//", "/*", "#") {
			return NewError(Malformed, "json_comment", "The %s is not valid JSON at line %d, column %d: comments are not allowed.", subject, line, column)
		}
		if hasAnyPrefix(text[offset:], "'") {
			return NewError(Malformed, "json_single_quote", "The %s is not valid JSON at line %d, column %d: strings and names need double quotes.", subject, line, column)
		}
	}
	return NewError(Malformed, "json_invalid", "The %s is not valid JSON at line %d, column %d: %s.", subject, line, column, syntaxErr.Err)
}

// findTrailingComma accepts the offset of the comma or of the closing delimiter, since jsontext reports either.
func findTrailingComma(text []byte, offset int) (commaOffset int, ok bool) {
	if commaOffset = offset; !hasAnyPrefix(text[offset:], ",") {
		commaOffset = max(0, len(bytes.TrimRight(text[:offset], Whitespace))-1)
	}
	return commaOffset, text[commaOffset] == ',' && hasAnyPrefix(bytes.TrimLeft(text[commaOffset+1:], Whitespace), "}", "]")
}

// isInString reports whether the valid JSON prefix ends inside a string.
func isInString(prefix []byte) (inString bool) {
	for i := 0; i < len(prefix); i++ {
		switch prefix[i] {
		case '\\':
			i++
		case '"':
			inString = !inString
		}
	}
	return inString
}

func hasAnyPrefix(text []byte, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if bytes.HasPrefix(text, []byte(prefix)) {
			return true
		}
	}
	return false
}

func findInvalidUTF8(text []byte) (offset int) {
	for {
		r, size := utf8.DecodeRune(text[offset:])
		if r == utf8.RuneError && size <= 1 {
			return offset
		}
		offset += size
	}
}

// getPosition counts from 1, and counts columns in characters, as editors do.
func getPosition(text []byte, offset int) (line, column int) {
	before := text[:offset]
	lastLine := before[bytes.LastIndexByte(before, '\n')+1:]
	return 1 + bytes.Count(before, []byte("\n")), 1 + utf8.RuneCount(lastLine)
}
