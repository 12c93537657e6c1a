package catalog

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"postern/models/jsontree"
)

const (
	// maxSchemaFields bounds the rows of a page, and maxSchemaVisits the work for a schema with many references.
	maxSchemaFields = 500
	maxSchemaVisits = 10_000
	maxValueBytes   = 200
)

// constraintKeywords are shown beside a field's type.
var constraintKeywords = strings.Fields("format pattern minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength minItems maxItems default")

// SchemaField is one property of a JSON Schema, at any depth.
type SchemaField struct {
	// Path is as in "lines[].amount".
	Path        string
	Description string
	// Types has JSON Schema's type names, with "[]" after the type of an array's items.
	Types []string
	// Values are the allowed values, and Constraints the other keywords with their values, as JSON.
	Values, Constraints  []string
	Required, Deprecated bool
}

// ListSchemaFields flattens the schema. A property of several alternatives appears once, and is not required.
// isTruncated reports that there are more fields than were returned.
func (t EventType) ListSchemaFields() (fields []SchemaField, isTruncated bool) {
	root, err := jsontree.ParseJSON([]byte(t.Schema))
	if err != nil { // there is no schema
		return nil, false
	}
	flattener := schemaFlattener{root: root}
	flattener.visit(root, schemaPosition{field: &SchemaField{}, required: map[string]bool{}, references: []string{"#"}})
	for _, field := range flattener.fields {
		fields = append(fields, *field)
	}
	return fields, flattener.isTruncated
}

type schemaFlattener struct {
	root        *jsontree.Node
	fields      []*SchemaField
	visitCount  int
	isTruncated bool
}

// schemaPosition is the field that a subschema describes, and the route by which it was reached.
type schemaPosition struct {
	field *SchemaField
	// arraySuffix has "[]" for each array between the field and the subschema.
	arraySuffix string
	// required collects the required names of the object, over all parts of an allOf.
	required      map[string]bool
	isAlternative bool
	references    []string
}

func (f *schemaFlattener) visit(schema *jsontree.Node, at schemaPosition) {
	if f.visitCount++; f.visitCount > maxSchemaVisits {
		f.isTruncated = true
		return
	}
	at.describeField(schema)
	if reference := schema.GetString("$ref"); slices.Contains(at.references, reference) {
		appendUnique(&at.field.Types, path.Base(reference)+at.arraySuffix)
	} else if target, err := findReference(f.root, reference); err == nil {
		referenced := at
		referenced.references = append(slices.Clip(at.references), reference)
		f.visit(target, referenced)
	}
	for _, part := range schema.ListItems("allOf") {
		f.visit(part, at)
	}
	for _, property := range schema.ListMembers("properties") {
		if field := f.getField(at.buildPath(property.Name)); field != nil {
			f.visit(property.Value, schemaPosition{field: field, required: map[string]bool{}, references: at.references})
		}
	}
	f.markRequired(schema, at)
	alternatives := slices.DeleteFunc(slices.Concat(schema.ListItems("oneOf"), schema.ListItems("anyOf")), func(alternative *jsontree.Node) bool {
		return alternative.GetString("type") == "null"
	})
	for _, alternative := range alternatives {
		optional := at
		optional.isAlternative = at.isAlternative || len(alternatives) > 1
		f.visit(alternative, optional)
	}
	if len(alternatives) < len(schema.ListItems("oneOf"))+len(schema.ListItems("anyOf")) {
		appendUnique(&at.field.Types, "null"+at.arraySuffix)
	}
	if items := schema.Get("items"); items.Is('{') {
		f.visit(items, schemaPosition{field: at.field, arraySuffix: at.arraySuffix + "[]", required: map[string]bool{}, references: at.references})
		if slices.ContainsFunc(at.field.Types, func(name string) bool { return strings.HasSuffix(name, at.arraySuffix+"[]") }) {
			at.field.Types = slices.DeleteFunc(at.field.Types, func(name string) bool { return name == "array"+at.arraySuffix })
		}
	}
}

func (f *schemaFlattener) markRequired(schema *jsontree.Node, at schemaPosition) {
	for _, name := range schema.ListItems("required") {
		if !at.isAlternative {
			at.required[at.buildPath(name.Text)] = true
		}
	}
	if len(at.required) > 0 {
		for _, field := range f.fields {
			field.Required = field.Required || at.required[field.Path]
		}
	}
}

// getField finds or adds the field at fieldPath. It returns nil once there are too many.
func (f *schemaFlattener) getField(fieldPath string) *SchemaField {
	if index := slices.IndexFunc(f.fields, func(field *SchemaField) bool { return field.Path == fieldPath }); index >= 0 {
		return f.fields[index]
	}
	if len(f.fields) == maxSchemaFields {
		f.isTruncated = true
		return nil
	}
	f.fields = append(f.fields, &SchemaField{Path: fieldPath})
	return f.fields[len(f.fields)-1]
}

func (at schemaPosition) buildPath(name string) string {
	return strings.TrimPrefix(at.field.Path+at.arraySuffix+"."+name, ".")
}

func (at schemaPosition) describeField(schema *jsontree.Node) {
	field := at.field
	field.Description = cmp.Or(field.Description, schema.GetString("description"), schema.GetString("title"))
	field.Deprecated = field.Deprecated || schema.Get("deprecated").Is('t')
	for _, name := range append([]*jsontree.Node{schema.Get("type")}, schema.ListItems("type")...) {
		if name.Is('"') {
			appendUnique(&field.Types, name.Text+at.arraySuffix)
		}
	}
	for _, value := range append([]*jsontree.Node{schema.Get("const")}, schema.ListItems("enum")...) {
		if encoded, _ := value.Encode(maxValueBytes); encoded != nil && len(field.Values) < maxSchemaFields {
			appendUnique(&field.Values, string(encoded))
		}
	}
	for _, keyword := range constraintKeywords {
		if encoded, _ := schema.Get(keyword).Encode(maxValueBytes); encoded != nil {
			appendUnique(&field.Constraints, keyword+": "+cmp.Or(schema.GetString(keyword), string(encoded)))
		}
	}
}

func appendUnique(list *[]string, text string) {
	if !slices.Contains(*list, text) {
		*list = append(*list, text)
	}
}
