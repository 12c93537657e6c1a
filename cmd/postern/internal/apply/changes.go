package apply

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"postern/models"
	"postern/models/jsontree"
)

// maxShownLength bounds a value in a Change, in characters. A logo has over 100,000.
const maxShownLength = 200

// Action is what happens to a resource. Its value is the prefix in the printed difference.
type Action string

// The actions.
const (
	Create Action = "+"
	Update Action = "~"
	Delete Action = "-"
)

// Change describes what happens to one resource. It is derived from exported values, so it has no credential.
type Change struct {
	Action Action
	// Resource is a kind and a name: "receiver acme/billing".
	Resource string
	// Details has one line for each changed field.
	Details []string
}

func (c Change) String() string {
	return strings.Join(append([]string{string(c.Action) + " " + c.Resource}, c.Details...), "\n    ")
}

// compareModels describes the difference between the exported forms of before, which is nil for a new resource, and
// after. changedFields names fields that are known to differ even if their masked values are equal.
func compareModels[Spec, Model any](resource string, before *Model, after Model, changedFields ...string) (Change, error) {
	exportTree := func(model Model) (*jsontree.Node, error) {
		spec, err := toSpec[Spec](model)
		if err != nil {
			return nil, err
		}
		return toTree(spec)
	}
	newTree, err := exportTree(after)
	if err != nil || before == nil {
		return Change{Create, resource, listInitialValues(newTree)}, err
	}
	oldTree, err := exportTree(*before)
	return Change{Update, resource, listDifferences("", oldTree, newTree, changedFields)}, err
}

func listInitialValues(tree *jsontree.Node) (details []string) {
	for _, member := range tree.ListMembers() {
		text := formatValue(member.Value)
		if member.Name != "id" && !slices.Contains([]string{`""`, "0", "false", "null", "[]", "{}"}, text) {
			details = append(details, member.Name+": "+truncateValue(text))
		}
	}
	return details
}

func listDifferences(prefix string, oldTree, newTree *jsontree.Node, changedFields []string) (details []string) {
	var names []string
	for _, member := range slices.Concat(newTree.ListMembers(), oldTree.ListMembers()) {
		names = append(names, member.Name)
	}
	names = append(names, changedFields...)
	for i, name := range names {
		if slices.Index(names, name) < i {
			continue
		}
		oldValue, newValue := oldTree.Get(name), newTree.Get(name)
		oldText, newText := formatValue(oldValue), formatValue(newValue)
		label := prefix + escapeName(name)
		switch isMasked := newValue == nil || strings.Contains(newText, models.Masked); {
		case oldText == newText && isMasked && slices.Contains(changedFields, name):
			details = append(details, label+": a credential changes")
		case oldText == newText:
		case oldValue.Is('{') && newValue.Is('{'):
			nested := listDifferences(label+".", oldValue, newValue, nil)
			if nested == nil {
				nested = []string{label + ": the order of members changes"}
			}
			details = append(details, nested...)
		default:
			details = append(details, label+": "+truncateValue(oldText)+" -> "+truncateValue(newText))
		}
	}
	return details
}

func formatValue(value *jsontree.Node) string {
	encoded, _ := value.Encode(maxJSONBytes) // the stores' limits are lower
	return cmp.Or(string(encoded), "null")
}

// escapeName escapes the control characters of a member name.
func escapeName(name string) string {
	quoted := formatValue(jsontree.NewString(name))
	return quoted[1 : len(quoted)-1]
}

func truncateValue(text string) string {
	if truncated := fmt.Sprintf("%.*s", maxShownLength, text); truncated != text {
		return truncated + "…"
	}
	return text
}
