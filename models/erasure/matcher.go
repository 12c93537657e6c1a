package erasure

import (
	"encoding/json/jsontext"
	"errors"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"postern/models"
)

// AnyField is the DataField that matches every value and every member name.
const AnyField = "*"

const maxCriterionLength = 1000

// Criteria select the events whose data holds DataValue under DataField. Both are compared exactly, including letter
// case. Only JSON escapes and Unicode normalisation make no difference.
type Criteria struct {
	// DataField is a name or a path such as "user.email", at any depth. A leading "$." anchors it at the top level.
	DataField string
	// DataValue is a whole string, or the text of a number or of a literal.
	DataValue string
}

func (c Criteria) validate() error {
	fieldErr, valueErr := models.CheckText("data_field", c.DataField, maxCriterionLength), models.CheckText("data_value", c.DataValue, maxCriterionLength)
	if models.TrimInvisible(c.DataField) == "" {
		fieldErr = models.InvalidField("data_field", "data_field_required", "Give the field that holds the value, or * for any field.")
	}
	if models.TrimInvisible(c.DataValue) == "" {
		valueErr = models.InvalidField("data_value", "data_value_required", "Give the value to look for.")
	}
	return models.JoinErrors(fieldErr, valueErr)
}

// matcher applies Criteria to a stream of tokens. Unlike jsonb, that includes repeated names and numbers of any size.
type matcher struct {
	field string
	// values has the value with and without surrounding whitespace, the latter first.
	values []string
}

var arrayWildcardRemover = strings.NewReplacer("[*]", "", "[]", "")

func newMatcher(c Criteria) matcher {
	value := norm.NFC.String(c.DataValue)
	return matcher{
		field:  arrayWildcardRemover.Replace(norm.NFC.String(models.TrimInvisible(c.DataField))),
		values: []string{models.TrimInvisible(value), value},
	}
}

// matchData returns an error if data cannot be parsed up to its first match or its end.
func (m matcher) matchData(data string) (bool, error) {
	decoder := jsontext.NewDecoder(strings.NewReader(data), models.DataSyntax)
	var names []string // the current member of each open object
	for {
		token, err := decoder.ReadToken()
		if errors.Is(err, io.EOF) {
			return false, nil
		} else if err != nil {
			return false, err
		}
		switch token.Kind() {
		case '{':
			names = append(names, "")
		case '}':
			names = names[:len(names)-1]
		case '[', ']':
		default:
			text := norm.NFC.String(token.String())
			container, tokenCount := decoder.StackIndex(decoder.StackDepth())
			isName := container == '{' && tokenCount%2 == 1
			if isName {
				names[len(names)-1] = text
			}
			if slices.Contains(m.values, text) && (m.field == AnyField || !isName && m.matchPath(names)) {
				return true, nil
			}
		}
	}
}

func (m matcher) matchPath(names []string) bool {
	path := arrayWildcardRemover.Replace(strings.Join(names, "."))
	// Request bodies show the data under "data", so that prefix anchors a path too.
	return m.field == "$."+path || m.field == "data."+path || strings.HasSuffix("."+path, "."+m.field)
}
