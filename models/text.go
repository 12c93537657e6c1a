package models

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// CheckText returns an error if text exceeds maxLength characters, is not UTF-8, or contains NUL.
func CheckText(field, text string, maxLength int) error {
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return InvalidField(field, "invalid_text", "The %s must be UTF-8 text, without NUL characters.", field)
	}
	if utf8.RuneCountInString(text) > maxLength {
		return InvalidField(field, "too_long", "The %s is over the limit of %d characters.", field, maxLength)
	}
	return nil
}

// TrimInvisible trims whitespace, no-break and zero-width spaces, and byte order marks.
func TrimInvisible(text string) string {
	return strings.Trim(text, " \t\r\n\u00a0\u200b\ufeff")
}

// FoldText returns the form in which a search compares text: lower case, in Unicode NFC.
func FoldText(text string) string { return norm.NFC.String(strings.ToLower(norm.NFC.String(text))) }

// NormalizeEnum trims text and converts it to lower case.
func NormalizeEnum(text string) string { return strings.ToLower(TrimInvisible(text)) }

// NormalizeDigits converts Thai and full-width digits to ASCII.
func NormalizeDigits(text string) string {
	return strings.Map(func(r rune) rune {
		for _, zero := range [...]rune{'๐', '０'} {
			if r >= zero && r <= zero+9 {
				return '0' + r - zero
			}
		}
		return r
	}, text)
}

// NormalizeLine trims text, and returns an error unless it is one line of at most maxLength characters.
func NormalizeLine(field, text string, maxLength int) (string, error) {
	text = TrimInvisible(text)
	if strings.ContainsFunc(text, func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Bidi_Control) }) {
		return "", InvalidField(field, "control_characters", "The %s must be one line, without control characters.", field)
	}
	return text, CheckText(field, text, maxLength)
}
