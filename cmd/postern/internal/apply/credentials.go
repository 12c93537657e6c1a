package apply

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"postern/models"
)

// secrecy is the value of a field's tag credential. It also applies to the values of a map.
type secrecy string

const (
	// alwaysSecret fields must come from the environment, and are exported as models.Masked.
	alwaysSecret secrecy = "true"
	// optionallySecret fields may come from the environment, and are exported as the API shows them.
	optionallySecret secrecy = "optional"
)

func getSecrecy(field reflect.StructField) secrecy { return secrecy(field.Tag.Get("credential")) }

// referencePattern matches the escape $${, a reference ${NAME}, or the start of a malformed reference.
var referencePattern = regexp.MustCompile(`\$\$\{|\$\{(?:[A-Za-z_]\w*\})?`)

// expandVariables replaces each ${NAME} in text. Its errors never quote text.
func expandVariables(text string, level secrecy, getVariable func(string) string) (_ string, err error) {
	if level == "" || text == "" || text == models.Masked {
		return text, nil
	}
	hasReference := false
	expanded := referencePattern.ReplaceAllStringFunc(text, func(match string) string {
		switch match {
		case "$${":
			return "${"
		case "${":
			err = errors.New("has a malformed reference: write ${NAME}, or $${ for a literal ${")
			return ""
		}
		name := match[len("${") : len(match)-1]
		value := getVariable(name)
		if hasReference = true; models.TrimInvisible(value) == "" {
			err = cmp.Or(err, fmt.Errorf("needs the environment variable %s, which is unset or empty", name))
		}
		return value
	})
	if err == nil && level == alwaysSecret && !hasReference {
		err = errors.New("is a credential: put it in an environment variable, and write ${NAME} here")
	}
	return expanded, err
}

// maskCredentials masks every credential in value, which must be addressable. It also escapes references: a tenant
// could otherwise store ${NAME} in a receiver, and be sent that variable once the export is applied.
func maskCredentials(value reflect.Value, level secrecy) {
	switch value.Kind() {
	case reflect.Pointer:
		if !value.IsNil() {
			maskCredentials(value.Elem(), level)
		}
	case reflect.Struct:
		for field, fieldValue := range value.Fields() {
			maskCredentials(fieldValue, cmp.Or(getSecrecy(field), level))
		}
	case reflect.Slice:
		for i := range value.Len() {
			maskCredentials(value.Index(i), level)
		}
	case reflect.Map:
		for _, key := range value.MapKeys() {
			element := reflect.New(value.Type().Elem()).Elem()
			element.Set(value.MapIndex(key))
			maskCredentials(element, level)
			value.SetMapIndex(key, element)
		}
	case reflect.String:
		if level == alwaysSecret && value.Len() > 0 {
			value.SetString(models.Masked)
		} else if level == optionallySecret {
			value.SetString(strings.ReplaceAll(value.String(), "${", "$${"))
		}
	}
}
