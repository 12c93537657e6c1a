package template

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// expression is the text between a placeholder's braces.
type expression struct {
	// path starts at the request: its first step is the placeholder's name.
	path []step
	// secret is the JSON string of {{secrets.NAME}}, which has no path.
	secret []byte
}

// step selects an object's member, an array's element or all of its elements.
type step struct {
	kind  stepKind
	name  string
	index int
}

type stepKind int

const (
	memberStep stepKind = iota
	indexStep
	wildcardStep
)

// stepPattern matches .name, ["name"], ['name'], [0] and [*].
var stepPattern = regexp.MustCompile(`^(?:\.([^\s.\[\]{}"'|*]+)|\["([^"]*)"\]|\['([^']*)'\]|\[(\d{1,9})\]|\[(\*)\])`)

// eventFields are the members of an event, in the order in which {{events}} writes them.
var eventFields = []string{"id", "event", "site", "occurred_at", "data"}

// parseExpression returns an empty code if text is valid.
func parseExpression(text string, secrets map[string]string) (expression, ErrorCode) {
	path, remainder := parsePath("." + text)
	switch {
	case len(path) == 0:
		return expression{}, UnknownPlaceholder
	case remainder != "" || len(path) > MaxPathSteps:
		return expression{}, InvalidPath
	case path[0].name == "secrets" && len(path) == 2:
		value, found := secrets[path[1].name]
		if !found {
			return expression{}, UnknownSecret
		}
		return expression{secret: quoteString(value)}, ""
	case !isKnownPath(path):
		return expression{}, UnknownPlaceholder
	}
	return expression{path: path}, ""
}

func parsePath(text string) (path []step, remainder string) {
	for {
		match := stepPattern.FindStringSubmatch(text)
		if match == nil {
			return path, text
		}
		s := step{name: strings.Join(match[1:4], "")}
		if match[4] != "" {
			s.kind = indexStep
			s.index, _ = strconv.Atoi(match[4]) // at most nine digits
		} else if match[5] != "" {
			s.kind = wildcardStep
		}
		path, text = append(path, s), text[len(match[0]):]
	}
}

func isKnownPath(path []step) bool {
	switch path[0].name {
	case "count":
		return len(path) == 1
	case "events":
		return len(path) == 1 || path[1].kind != memberStep && (len(path) == 2 || isEventPath(path[2:]))
	}
	return isEventPath(path)
}

func isEventPath(path []step) bool {
	return path[0].name == "data" || len(path) == 1 && slices.Contains(eventFields, path[0].name)
}
