package api

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf8"

	"postern/models"
)

// toDecodeError converts an error from decoding body into a public error that names the field.
func toDecodeError(err error, body []byte) error {
	if known, ok := errors.AsType[*models.Error](err); ok {
		return known
	}
	if invalid, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return toSyntaxError(invalid, body)
	}
	invalid, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return err
	}
	switch field := formatFieldPath(invalid.JSONPointer); {
	case errors.Is(err, json.ErrUnknownName):
		return models.InvalidField(field, "unknown_field", "This call does not take %q. Check its spelling, and whether it belongs in the query or the body.", field)
	case field == "":
		return models.NewError(models.Malformed, "body_not_object", "The body must be a JSON object.")
	case field == "headers":
		return models.InvalidField(field, "headers_not_object", "headers must be an object of names and strings.")
	default:
		return models.InvalidField(field, "invalid_type", "%s must be %s.", field, describeType(invalid.GoType))
	}
}

func toSyntaxError(invalid *jsontext.SyntacticError, body []byte) error {
	field := formatFieldPath(invalid.JSONPointer)
	if errors.Is(invalid, jsontext.ErrDuplicateName) {
		return models.InvalidField(field, "duplicate_field", "%q is given twice.", field)
	}
	// The decoder fails at its own depth limit, which is above MaxDataDepth.
	if strings.Count(string(invalid.JSONPointer), "/") > models.MaxDataDepth {
		var index int
		if _, err := fmt.Sscanf(field, "events[%d].data", &index); err == nil {
			return models.WrapBatchError(index, models.ErrDataTooDeep)
		}
		return models.ErrDataTooDeep.WithField(field)
	}
	if !utf8.Valid(body) {
		field = ""
	}
	return models.NewJSONSyntaxError("body", body, invalid).WithField(field)
}

// formatFieldPath formats pointer as in "events[2].job_id". It stops at data and headers, whose keys are user-defined.
func formatFieldPath(pointer jsontext.Pointer) string {
	var field string
	for token := range pointer.Tokens() {
		if _, err := strconv.Atoi(token); err == nil && field != "" {
			field += "[" + truncateName(token) + "]"
		} else {
			field += "." + truncateName(token)
		}
		if token == "data" || token == "headers" {
			break
		}
	}
	return strings.TrimPrefix(field, ".")
}

func truncateName(name string) string { return fmt.Sprintf("%.64s", name) }

var kindDescriptions = map[reflect.Kind]string{
	reflect.Array:   "an id",
	reflect.Bool:    "true or false",
	reflect.Float64: "a number",
	reflect.Int:     "a whole number",
	reflect.Slice:   "a list",
	reflect.String:  "a string",
}

func describeType(t reflect.Type) string {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return cmp.Or(kindDescriptions[t.Kind()], "an object")
}
