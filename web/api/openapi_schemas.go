package api

import (
	"cmp"
	"encoding/json/jsontext"
	"fmt"
	"maps"
	"reflect"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"postern/models"
	"postern/models/auth"
	"postern/models/catalog"
	"postern/models/erasure"
	pagetext "postern/models/message"
	"postern/models/redelivery"
)

// schemas holds the document's components by name.
type schemas map[string]component

// component is a schema and the Go type that it describes.
type component struct {
	*jsonschema.Schema
	goType reflect.Type
}

// customSchemas covers the types whose JSON form does not follow from their Go kind.
var customSchemas = map[reflect.Type]*jsonschema.Schema{
	typeOf[time.Time]():                newStringSchema("date-time"),
	typeOf[models.ID]():                newStringSchema("uuid"),
	typeOf[models.ReceiverURL]():       newStringSchema(""),
	typeOf[pagetext.Message]():         newStringSchema(""),
	typeOf[idParam]():                  newStringSchema(""),
	typeOf[models.DeliveryID]():        {Type: "string", Pattern: "^[0-9a-f]{32}$"},
	typeOf[eventData]():                {Type: "object"},
	typeOf[models.Metadata]():          {Type: "object", AdditionalProperties: &jsonschema.Schema{}},
	typeOf[catalog.JSONText]():         {Type: "object", AdditionalProperties: &jsonschema.Schema{}},
	typeOf[openAPIDocument]():          {Type: "object", AdditionalProperties: &jsonschema.Schema{}},
	typeOf[jsontext.Value]():           {},
	typeOf[auth.Scope]():               newEnumSchema(auth.ScopeEmit, auth.ScopeManage),
	typeOf[models.State]():             newEnumSchema(models.Pending, models.Delivered, models.Failed),
	typeOf[models.Cause]():             newEnumSchema(models.Causes...),
	typeOf[models.Transport]():         newEnumSchema(models.TransportPush, models.TransportPoll),
	typeOf[erasure.State]():            newEnumSchema(erasure.States...),
	typeOf[models.Role]():              newEnumSchema(models.Roles...),
	typeOf[redelivery.RecoveryKind]():  newEnumSchema(redelivery.RecoverResend, redelivery.RecoverRetry, redelivery.RecoverBackfill, redelivery.RecoverReplay),
	typeOf[redelivery.RecoveryState](): newEnumSchema(redelivery.RecoveryRunning, redelivery.RecoveryDone, redelivery.RecoveryCancelled),
}

// publishedNames maps a Go type name to its schema name where they differ. Generated clients use the latter.
var publishedNames = map[string]string{"Entry": "EventType", "EntryInput": "EventTypeInput", "FilterResult": "FilterTrial", "markResult": "Marked", "clearResult": "Cleared", "resendResult": "Queued"}

func newStringSchema(format string) *jsonschema.Schema {
	return &jsonschema.Schema{Type: "string", Format: format}
}

func newEnumSchema[T ~string](words ...T) *jsonschema.Schema {
	schema := newStringSchema("")
	for _, word := range words {
		schema.Enum = append(schema.Enum, string(word))
	}
	return schema
}

// addComponent adds the schema of the struct type t under its name, and returns a $ref to it.
func (s schemas) addComponent(t reflect.Type) *jsonschema.Schema {
	name, suffix := t.Name(), ""
	if _, item, isPage := strings.CutLast(name, "."); isPage { // as in Page[postern/models.Site]
		name, suffix = strings.TrimSuffix(item, "]"), "Page"
	}
	name = cmp.Or(publishedNames[name], name) + suffix
	name = strings.ToUpper(name[:1]) + name[1:]
	if added, exists := s[name]; !exists {
		s[name] = component{s.deriveSchema(t), t}
	} else if added.goType != t {
		panic(fmt.Sprintf("%s and %s have the same schema name %s: rename one, or add it to publishedNames", added.goType, t, name))
	}
	return &jsonschema.Schema{Ref: "#/components/schemas/" + name}
}

// deriveSchema returns the schema of the struct type t, with a $ref for each nested struct.
func (s schemas) deriveSchema(t reflect.Type) *jsonschema.Schema {
	if custom := customSchemas[t]; custom != nil {
		return custom
	}
	known := maps.Clone(customSchemas)
	maps.Copy(known, numberSchemas)
	fields := listJSONFields(t)
	for _, field := range fields {
		s.addNestedTypes(known, field.Type)
	}
	schema, err := jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: known})
	if err != nil {
		panic(err) // t has no JSON form, which fails every API test
	}
	for name, field := range fields {
		if property := schema.Properties[name]; property != nil {
			applyEnum(property, t, name)
			applyNullability(property, field)
			applyFreeForm(property)
		}
	}
	if amend := schemaAmendments[t]; amend != nil {
		amend(schema)
	}
	return schema
}

// addNestedTypes adds to known the struct that t is, points to or has as its element.
func (s schemas) addNestedTypes(known map[reflect.Type]*jsonschema.Schema, t reflect.Type) {
	switch kind := t.Kind(); {
	case known[t] != nil:
	case kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map:
		s.addNestedTypes(known, t.Elem())
	case kind == reflect.Struct && strings.HasPrefix(t.Name(), "Nullable["):
		value, _ := t.FieldByName("Value")
		s.addNestedTypes(known, value.Type)
		schema, err := jsonschema.ForType(value.Type.Elem(), &jsonschema.ForOptions{TypeSchemas: known})
		if err != nil {
			panic(err)
		}
		applyFreeForm(schema)
		known[t] = allowNull(schema)
	case kind == reflect.Struct && t.Name() != "":
		known[t] = s.addComponent(t)
	}
}

// listJSONFields returns the fields of the struct type t by their JSON names.
func listJSONFields(t reflect.Type) map[string]reflect.StructField {
	fields := map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		outer, isShadowed := fields[name]
		if name != "" && name != "-" && (!isShadowed || len(field.Index) < len(outer.Index)) {
			fields[name] = field
		}
	}
	return fields
}
