package views

import (
	"encoding/json/jsontext"
	"strings"
)

// jsonToken is a run of formatted JSON. Its class is empty for punctuation and white space.
type jsonToken struct{ class, text string }

// maxIndentDepth bounds the white space of one line, since data may be nested 1,000 levels deep.
const maxIndentDepth = 20

// formatJSON indents source, and leaves every number, string and escape as it is written. It stops after maxBytes
// of output. It returns no tokens if source is not JSON.
func formatJSON(source string, maxBytes int) (tokens []jsonToken, isTruncated bool) {
	if !jsontext.Value(source).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) {
		return nil, false
	}
	depth, previous := 0, ""
	for source = skipJSONSpace(source); source != "" && !isTruncated; {
		length := getJSONTokenLength(source)
		text, rest := source[:length], skipJSONSpace(source[length:])
		wasOpened, isClosing := previous == "{" || previous == "[", text == "}" || text == "]"
		if wasOpened {
			depth++
		}
		if isClosing {
			depth--
		}
		separator := ""
		if previous == "," || wasOpened != isClosing {
			separator = "\n" + strings.Repeat("  ", min(depth, maxIndentDepth))
		} else if previous == ":" {
			separator = " "
		}
		token := jsonToken{class: getJSONTokenClass(text, rest)}
		token.text, isTruncated = truncateText(separator+text, maxBytes)
		tokens, maxBytes = append(tokens, token), maxBytes-len(token.text)
		previous, source = text, rest
	}
	return tokens, isTruncated
}

func skipJSONSpace(source string) string { return strings.TrimLeft(source, " \t\r\n") }

// getJSONTokenLength returns the length of the first token of source, which is the rest of a valid document.
func getJSONTokenLength(source string) int {
	if source[0] == '"' {
		index := 1
		for ; source[index] != '"'; index++ {
			if source[index] == '\\' {
				index++
			}
		}
		return index + 1
	}
	if index := strings.IndexAny(source, "{}[],: \t\r\n"); index >= 0 {
		return max(index, 1)
	}
	return len(source)
}

func getJSONTokenClass(text, rest string) string {
	switch {
	case strings.Contains("{}[],:", text):
		return ""
	case strings.HasPrefix(rest, ":"):
		return "json-name"
	case text[0] == '"':
		return "json-string"
	}
	return "json-literal"
}

// truncateText returns the whole characters in the first maxBytes of text.
func truncateText(text string, maxBytes int) (prefix string, isTruncated bool) {
	if len(text) <= maxBytes {
		return text, false
	}
	return strings.ToValidUTF8(text[:maxBytes], ""), true
}
