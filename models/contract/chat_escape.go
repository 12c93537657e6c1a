package contract

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// zeroWidthSpace interrupts a sequence that a service would interpret, and does not show.
const zeroWidthSpace = "\u200b"

// markupEscaper neutralises the markup and mentions of one service.
type markupEscaper struct {
	// replacements has the substitute for each character that can be markup.
	replacements map[rune]string
	// hasBlockMarkup says that the start of a line can begin a quote, a heading or a list.
	hasBlockMarkup bool
}

var blockMarkerPattern = regexp.MustCompile(`^[ \t]*([-+#>]|\d{1,9}\. )`)

// appendEscaped reads the end of output, because the template's own text could complete a sequence.
func (e markupEscaper) appendEscaped(output []byte, text string) []byte {
	if bytes.HasSuffix(output, []byte("<")) && !hasURLPrefix(text) { // as in <{{data.url}}|Open>
		output = append(output, zeroWidthSpace...)
	}
	previous, _ := utf8.DecodeLastRune(output)
	isInURL := false
	for offset, r := range text {
		if e.hasBlockMarkup && (previous == '\n' || offset == 0 && isAtLineStart(output)) && blockMarkerPattern.MatchString(text[offset:]) {
			output = append(output, zeroWidthSpace...)
		}
		isInURL = isInURL && !unicode.IsSpace(r) && r != '"' || !isAlphanumeric(previous) && hasURLPrefix(text[offset:])
		next, _ := utf8.DecodeRuneInString(text[offset+1:]) // used only after an ASCII character
		replacement, isMarkup := e.replacements[r]
		switch {
		case r == '@' && !isInURL && !isAlphanumeric(previous): // an email address is no mention
			output = append(output, "@"+zeroWidthSpace...)
		case !isMarkup, r == '_' && isAlphanumeric(previous) && isAlphanumeric(next):
			output = utf8.AppendRune(output, r)
		case isInURL && r != '&': // a substitute would change the link's target
			output = fmt.Appendf(output, "%%%02X", r)
		default:
			output = append(output, replacement...)
		}
		previous = r
	}
	return output
}

func isAtLineStart(output []byte) bool {
	output = bytes.TrimRight(output, " \t")
	return len(output) == 0 || output[len(output)-1] == '\n'
}

func hasURLPrefix(text string) bool {
	return strings.HasPrefix(text, "https://") || strings.HasPrefix(text, "http://")
}

func isAlphanumeric(r rune) bool {
	return r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r))
}

func appendVerbatim(output []byte, text string) []byte { return append(output, text...) }
