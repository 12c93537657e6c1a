package catalog

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"postern/models"
	"postern/models/jsontree"
)

const maxSchemaBytes = 256 << 10

// The keywords of JSON Schema whose value is a schema, an array of schemas, or an object of schemas.
var (
	schemaKeywords      = strings.Fields("items additionalProperties not if then else contains propertyNames unevaluatedItems unevaluatedProperties additionalItems contentSchema")
	schemaArrayKeywords = strings.Fields("allOf anyOf oneOf prefixItems")
	schemaMapKeywords   = strings.Fields("properties patternProperties dependentSchemas $defs definitions")
	schemaTypes         = strings.Fields("object array string number integer boolean null")
)

var errSchemaTooLarge = models.InvalidField("schema", "schema_too_large", "The schema is over the limit of %d KiB.", maxSchemaBytes>>10)

// checkSchema checks the structure of a JSON Schema, its type names and its references.
func checkSchema(text string) error {
	if len(text) > maxSchemaBytes {
		return errSchemaTooLarge
	}
	root, err := jsontree.ParseJSON([]byte(text))
	if err != nil {
		if syntaxErr, ok := errors.AsType[*jsontext.SyntacticError](json.Unmarshal([]byte(text), new(jsontext.Value))); ok {
			invalid := models.NewJSONSyntaxError("schema", []byte(text), syntaxErr).WithField("schema")
			invalid.Kind = models.Invalid
			return invalid
		}
		return errSchemaTooDeep
	}
	if !root.Is('{') {
		return models.InvalidField("schema", "schema_not_object", "The schema must be a JSON object.")
	}
	return checkSubschema(root, root, "#")
}

var errSchemaTooDeep = models.InvalidField("schema", "schema_too_deep", "The schema is nested deeper than the limit of %d levels.", jsontree.MaxDepth)

func newKeywordError(location string) error {
	return models.InvalidField("schema", "invalid_schema", "The value at %.200s is not valid in a JSON Schema.", location)
}

func checkSubschema(root, schema *jsontree.Node, location string) error {
	if !schema.Is('{') && !schema.Is('t') && !schema.Is('f') {
		return newKeywordError(location)
	}
	for _, member := range schema.Members {
		keyword, value := member.Name, member.Value
		isValid := true
		switch {
		case keyword == "$ref":
			if _, err := findReference(root, value.Text); err != nil {
				return err
			}
		case keyword == "type":
			isUnknown := func(name *jsontree.Node) bool { return !name.Is('"') || !slices.Contains(schemaTypes, name.Text) }
			isValid = !isUnknown(value) || value.Is('[') && !slices.ContainsFunc(value.Items, isUnknown)
		case keyword == "required" || keyword == "enum" || slices.Contains(schemaArrayKeywords, keyword):
			isValid = value.Is('[')
		case slices.Contains(schemaMapKeywords, keyword):
			isValid = value.Is('{')
		}
		if !isValid {
			return newKeywordError(location + "/" + keyword)
		}
	}
	_, err := mapSubschemas(schema, func(subschema *jsontree.Node, path string) (*jsontree.Node, error) {
		return subschema, checkSubschema(root, subschema, location+"/"+path)
	})
	return err
}

// mapSubschemas returns a copy of schema with convert applied to each direct subschema. path is relative to schema.
// Other values, such as those of example and const, are data, in which "$ref" has no meaning.
func mapSubschemas(schema *jsontree.Node, convert func(subschema *jsontree.Node, path string) (*jsontree.Node, error)) (_ *jsontree.Node, err error) {
	copied := &jsontree.Node{Kind: schema.Kind, Text: schema.Text, Items: schema.Items, Members: slices.Clone(schema.Members)}
	for i, member := range copied.Members {
		keyword, value := member.Name, member.Value
		switch {
		case value.Is('[') && (keyword == "items" || slices.Contains(schemaArrayKeywords, keyword)):
			value = &jsontree.Node{Kind: '[', Items: slices.Clone(value.Items)}
			for j := 0; j < len(value.Items) && err == nil; j++ {
				value.Items[j], err = convert(value.Items[j], keyword+"/"+strconv.Itoa(j))
			}
		case value.Is('{') && slices.Contains(schemaMapKeywords, keyword):
			value = jsontree.NewObject(slices.Clone(value.Members)...)
			for j := 0; j < len(value.Members) && err == nil; j++ {
				value.Members[j].Value, err = convert(value.Members[j].Value, keyword+"/"+value.Members[j].Name)
			}
		case slices.Contains(schemaKeywords, keyword):
			value, err = convert(value, keyword)
		}
		if err != nil {
			return nil, err
		}
		copied.Members[i].Value = value
	}
	return copied, nil
}

// findReference returns the value in root that reference, a JSON pointer in a URL fragment, names.
func findReference(root *jsontree.Node, reference string) (*jsontree.Node, error) {
	fragment, isLocal := strings.CutPrefix(reference, "#")
	if !isLocal {
		return nil, models.InvalidField("schema", "external_reference", "The $ref %.200q is outside the document, and Postern fetches nothing. Bundle it into the document.", reference)
	}
	fragment, err := url.PathUnescape(fragment)
	if pointer := jsontext.Pointer(fragment); err == nil && pointer.IsValid() {
		if target := root.Get(slices.Collect(pointer.Tokens())...); target != nil {
			return target, nil
		}
	}
	return nil, models.InvalidField("schema", "unresolved_reference", "The $ref %.200q is not a JSON pointer to a value in the document.", reference)
}
