package i18n

import (
	"strings"

	"postern/models/message"
)

// ParseMessage recovers the arguments from text that was stored in English. It returns the first of formats that
// produces text. A format's only verb is %s, and each argument ends where the next literal part first occurs.
func ParseMessage(text string, formats ...message.Text) (message.Message, bool) {
	for _, format := range formats {
		if args, isMatch := matchFormat(text, strings.Split(string(format), "%s")); isMatch {
			return format.With(args...), true
		}
	}
	return message.Message{}, false
}

func matchFormat(text string, literals []string) (args []any, isMatch bool) {
	if len(literals) == 1 {
		return nil, text == literals[0]
	}
	text, hasPrefix := strings.CutPrefix(text, literals[0])
	text, hasSuffix := strings.CutSuffix(text, literals[len(literals)-1])
	if !hasPrefix || !hasSuffix {
		return nil, false
	}
	for _, literal := range literals[1 : len(literals)-1] {
		arg, rest, found := strings.Cut(text, literal)
		if !found {
			return nil, false
		}
		args, text = append(args, arg), rest
	}
	return append(args, text), true
}
