package api

import (
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"postern/models"
	"postern/models/contract"
	"postern/models/redelivery"
)

// numberSchemas keep generators from choosing 32 bits.
var numberSchemas = map[reflect.Type]*jsonschema.Schema{
	typeOf[int64]():   {Type: "integer", Format: "int64"},
	typeOf[float64](): {Type: "number", Format: "double"},
}

// propertyKey selects a property of one struct type, or of every type if owner is nil.
type propertyKey struct {
	owner reflect.Type
	name  string
}

var contractEnum = newEnumSchema(contract.ListNames(contract.All())...)

// propertyEnums has the enums that do not follow from a field's Go type. For a list, they apply to its items.
var propertyEnums = map[propertyKey]*jsonschema.Schema{
	{nil, "contract"}:                       contractEnum,
	{nil, "contracts"}:                      contractEnum,
	{nil, "method"}:                         newEnumSchema(contract.ListMethods()...),
	{nil, "default_contract"}:               contractEnum,
	{typeOf[models.Retry](), "preset"}:      newEnumSchema(contract.Presets()...),
	{typeOf[models.RetryInput](), "preset"}: newEnumSchema(contract.Presets()...),
	{typeOf[models.ReceiverAuth](), "type"}: newEnumSchema(models.AuthNone, models.AuthBasic, models.AuthOAuth2),
	{typeOf[exportQuery](), "format"}:       newEnumSchema("jsonl", "csv"),
	// A replay starts from the dead letters.
	{typeOf[recoveryInput](), "kind"}: newEnumSchema(redelivery.RecoverResend, redelivery.RecoverRetry, redelivery.RecoverBackfill),
}

// schemaAmendments state the requirements that struct tags cannot.
var schemaAmendments = map[reflect.Type]func(*jsonschema.Schema){
	typeOf[models.ReceiverInput](): requireURL,
	typeOf[eventDetail]():          func(s *jsonschema.Schema) { s.Required = append(s.Required, "data") },
}

// requireURL requires url, except of a polling receiver and under a contract that has a default one.
func requireURL(input *jsonschema.Schema) {
	var contractsWithURL []string
	for _, c := range contract.All() {
		if c.DefaultURL != "" {
			contractsWithURL = append(contractsWithURL, c.Name)
		}
	}
	type properties = map[string]*jsonschema.Schema
	input.OneOf = []*jsonschema.Schema{
		{Required: []string{"url"}, Properties: properties{"url": newStringSchema(""), "transport": newEnumSchema(models.TransportPush)}},
		{Required: []string{"transport"}, Properties: properties{"transport": newEnumSchema(models.TransportPoll)}},
		{Required: []string{"contract"}, Properties: properties{"contract": newEnumSchema(contractsWithURL...)}, Not: &jsonschema.Schema{Required: []string{"url"}}},
	}
}

func applyEnum(property *jsonschema.Schema, owner reflect.Type, name string) {
	if property.Items != nil {
		property = property.Items
	}
	for _, key := range []propertyKey{{nil, name}, {owner, name}} {
		if enum := propertyEnums[key]; enum != nil {
			property.Enum = enum.Enum
		}
	}
}

// applyNullability corrects the rule by which every pointer and slice may be null.
func applyNullability(property *jsonschema.Schema, field reflect.StructField) {
	isOptional := strings.Contains(field.Tag.Get("json"), ",omit")
	isPointer := field.Type.Kind() == reflect.Pointer
	switch {
	case property.Items != nil: // an empty list is written as [], never as null
		property.Type, property.Types = "array", nil
	case isPointer && (property.Ref != "" || property.Enum != nil):
		// A type beside $ref or enum cannot add null to them.
		if removeNull(property); !isOptional {
			*property = *allowNull(new(*property))
		}
	}
}

// applyFreeForm marks an object without listed properties as open. Generators would otherwise make it an empty type.
func applyFreeForm(schema *jsonschema.Schema) {
	isObject := schema.Type == "object" || slices.Contains(schema.Types, "object")
	if isObject && schema.Properties == nil && schema.AdditionalProperties == nil {
		schema.AdditionalProperties = &jsonschema.Schema{}
	}
}

func allowNull(schema *jsonschema.Schema) *jsonschema.Schema {
	nullable := &jsonschema.Schema{AnyOf: []*jsonschema.Schema{schema, {Type: "null"}}}
	nullable.Description, schema.Description = schema.Description, ""
	return nullable
}

func removeNull(schema *jsonschema.Schema) {
	types := slices.DeleteFunc(slices.Clone(schema.Types), func(name string) bool { return name == "null" || name == "" })
	if schema.Types = nil; len(types) == 1 {
		schema.Type = types[0]
	} else if len(types) > 1 {
		schema.Types = types
	}
}
