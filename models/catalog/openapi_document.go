package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"mime"
	"slices"
	"strings"

	"postern/models"
	"postern/models/jsontree"
)

// maxImportedBytes bounds the examples and schemas of one import, once references are resolved.
const maxImportedBytes = 64 << 20

type webhook struct {
	name  string
	input EntryInput
}

// openAPIDocument resolves references within root, and never outside it.
type openAPIDocument struct {
	root *jsontree.Node
	// targets caches findReference, whose cost grows with the number of components.
	targets map[string]*jsontree.Node
}

func parseWebhooks(text []byte) (webhooks []webhook, err error) {
	if len(text) > MaxDocumentBytes {
		return nil, ErrDocumentTooLarge
	}
	root, err := jsontree.Parse(text)
	if err != nil {
		return nil, models.InvalidField("document", "invalid_document", "The document cannot be read as JSON or YAML: %.300s.", err.Error())
	}
	members := root.ListMembers("webhooks")
	if len(members) == 0 {
		return nil, models.InvalidField("document", "webhooks_missing", "The document has no webhooks. Give an OpenAPI 3.1 document, with webhooks at its top level.")
	} else if len(members) > MaxEntries {
		return nil, errTooManyEntries
	}
	document, totalBytes := openAPIDocument{root, map[string]*jsontree.Node{}}, 0
	for _, member := range members {
		input, err := document.parseWebhook(member.Value)
		if err != nil {
			return nil, wrapWebhookError(member.Name, err)
		}
		if totalBytes += len(input.Example) + len(input.Schema); totalBytes > maxImportedBytes {
			return nil, models.InvalidField("document", "import_too_large", "With references resolved, the schemas and examples are over the limit of %d MiB.", maxImportedBytes>>20)
		}
		webhooks = append(webhooks, webhook{member.Name, input})
	}
	return webhooks, nil
}

func wrapWebhookError(name string, err error) error {
	located := models.ToPublicError(err).WithField("document")
	located.Location = fmt.Sprintf("webhooks[%.140q]", name)
	return located
}

func (d openAPIDocument) findTarget(reference string) (target *jsontree.Node, err error) {
	if target = d.targets[reference]; target == nil {
		target, err = findReference(d.root, reference)
		d.targets[reference] = target
	}
	return target, err
}

// dereference follows node's $ref, and that of its target, to a value without one.
func (d openAPIDocument) dereference(node *jsontree.Node) (_ *jsontree.Node, err error) {
	for range jsontree.MaxDepth {
		if node.Get("$ref") == nil {
			return node, err
		}
		node, err = d.findTarget(node.GetString("$ref"))
	}
	return nil, models.InvalidField("document", "circular_reference", "The $ref %.200q leads back to itself.", node.GetString("$ref"))
}

func (d openAPIDocument) parseWebhook(pathItem *jsontree.Node) (input EntryInput, err error) {
	if pathItem, err = d.dereference(pathItem); err != nil {
		return input, err
	}
	operation := cmp.Or(pathItem.Get("post"), pathItem.Get("put"), pathItem.Get("patch"), pathItem.Get("get"), pathItem.Get("delete"))
	if !operation.Is('{') {
		return input, models.InvalidField("document", "operation_missing", "The webhook has no operation, such as post.")
	}
	body, err := d.dereference(operation.Get("requestBody"))
	if err != nil {
		return input, err
	}
	description := cmp.Or(operation.GetString("description"), operation.GetString("summary"),
		pathItem.GetString("description"), pathItem.GetString("summary"), body.GetString("description"))
	if description != "" {
		if runes := []rune(description); len(runes) > maxDescriptionLength {
			description = string(runes[:maxDescriptionLength-1]) + "…"
		}
		input.Description = &description
	}
	input.Deprecated = new(operation.Get("deprecated").Is('t'))

	schema, example, err := d.parseMedia(findJSONMedia(body))
	if err != nil {
		return input, err
	}
	if input.Schema, err = schema.Encode(maxSchemaBytes); err != nil {
		return input, errSchemaTooLarge
	}
	if input.Example, err = example.Encode(models.MaxDataBytes); errors.Is(err, jsontree.ErrTooLarge) {
		return input, models.InvalidField("example", "example_too_large", "The example is over the limit of 1 MiB.")
	}
	return input, err
}

func findJSONMedia(body *jsontree.Node) *jsontree.Node {
	for _, member := range body.ListMembers("content") {
		if mediaType, _, _ := mime.ParseMediaType(member.Name); strings.HasSuffix(mediaType, "json") || mediaType == "*/*" {
			return member.Value
		}
	}
	return nil
}

// parseMedia returns the schema and the example of an event's data. Either may be nil.
func (d openAPIDocument) parseMedia(media *jsontree.Node) (schema, example *jsontree.Node, err error) {
	bundler := schemaBundler{document: d}
	if schema, err = bundler.inlineReferences(media.Get("schema"), 0); err != nil {
		return nil, nil, err
	}
	example = media.Get("example")
	if examples := media.ListMembers("examples"); example == nil && len(examples) > 0 {
		if example, err = d.dereference(examples[0].Value); err != nil {
			return nil, nil, err
		}
		example = example.Get("value")
	}
	if example == nil {
		example = composeExample(schema)
	}
	if isEnvelope(schema.ListMembers("properties")) || schema == nil && isEnvelope(example.ListMembers()) {
		schema, example = schema.Get("properties", "data"), example.Get("data")
	}
	schema, err = bundler.attachDefinitions(schema)
	return schema, example, err
}

// isEnvelope recognises the body of Standard Webhooks, which the contract adds around the data.
func isEnvelope(members []jsontree.Member) bool {
	return len(members) == 3 && !slices.ContainsFunc(members, func(m jsontree.Member) bool {
		return m.Name != "type" && m.Name != "timestamp" && m.Name != "data"
	})
}

// composeExample builds a value from those that schema and its subschemas declare. It returns nil if they declare none.
func composeExample(schema *jsontree.Node) *jsontree.Node {
	declared := cmp.Or(schema.Get("examples", "0"), schema.Get("example"), schema.Get("const"), schema.Get("default"), schema.Get("enum", "0"))
	if declared != nil || schema == nil {
		return declared
	}
	if item := composeExample(schema.Get("items")); item != nil {
		return &jsontree.Node{Kind: '[', Items: []*jsontree.Node{item}}
	}
	object := jsontree.NewObject()
	for _, property := range schema.ListMembers("properties") {
		if value := composeExample(property.Value); value != nil {
			object.Members = append(object.Members, jsontree.Member{Name: property.Name, Value: value})
		}
	}
	for _, part := range slices.Concat(schema.ListItems("allOf"), []*jsontree.Node{schema.Get("oneOf", "0"), schema.Get("anyOf", "0")}) {
		value := composeExample(part)
		if value != nil && !value.Is('{') {
			return value
		}
		for _, member := range value.ListMembers() {
			if object.Get(member.Name) == nil {
				object.Members = append(object.Members, member)
			}
		}
	}
	if len(object.Members) == 0 {
		return nil
	}
	return object
}
