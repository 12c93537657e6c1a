package catalog

import (
	"cmp"
	"encoding/json/jsontext"
	"strings"

	"postern/models"
	"postern/models/audit"
)

// planChange validates input and applies it to stored, which is the zero value for a new entry.
func planChange(stored Entry, name string, input EntryInput) (EntryChange, error) {
	if input.Version != nil && *input.Version != stored.Version {
		if *input.Version == 0 {
			return EntryChange{}, models.NewError(models.Conflict, "event_type_exists", "The catalog has an event type of that name already.").WithField("name")
		}
		return EntryChange{}, models.CheckVersion("event type", cmp.Or(stored.UpdatedBy, "Someone"), stored.Version, *input.Version)
	}
	change := EntryChange{Entry: stored, IsCreated: stored.Version == 0}
	entry := &change.Entry
	if change.IsCreated {
		entry.Name, entry.CreatedByApply = name, input.CreatedByApply
	}
	if input.Description != nil {
		entry.Description = normalizeText(*input.Description)
	}
	models.SetIfGiven(&entry.Deprecated, input.Deprecated)
	err := models.JoinErrors(
		checkEntryName(name),
		models.CheckText("description", entry.Description, maxDescriptionLength),
		entry.Example.applyInput(input.Example, checkExample),
		entry.Schema.applyInput(input.Schema, checkSchema),
	)
	change.Changes = audit.FilterChanged(
		audit.Compare("description", stored.Description, entry.Description),
		audit.Compare("example", stored.Example, entry.Example),
		audit.Compare("schema", stored.Schema, entry.Schema),
		audit.Compare("deprecated", stored.Deprecated, entry.Deprecated),
	)
	return change, err
}

// normalizeText trims text, and converts the CRLF line ends of a text area.
func normalizeText(text string) string {
	return strings.ReplaceAll(models.TrimInvisible(text), "\r\n", "\n")
}

func checkEntryName(name string) error {
	if _, err := models.NormalizeEventName(name); err != nil {
		return models.ToPublicError(err).WithField("name")
	}
	if lower := strings.ToLower(name); models.IsSystemEvent(lower) || lower == models.TestEvent {
		return models.InvalidField("name", "reserved_event_name", "Only Postern itself emits %s. Choose another name.", name)
	}
	return nil
}

// applyInput sets t to given, unless that is nil or fails check. A null or blank value clears t.
func (t *JSONText) applyInput(given jsontext.Value, check func(string) error) error {
	if given == nil {
		return nil
	}
	text := models.TrimInvisible(string(given))
	if text == "" || text == "null" {
		*t = ""
		return nil
	}
	if err := check(text); err != nil {
		return err
	}
	compact := jsontext.Value(text)
	if err := compact.Format(); err != nil { // a repeated name or half a surrogate pair, which emitted data may have
		return models.InvalidField("example", "ambiguous_example", "The example must not repeat a name in an object, or escape half of a surrogate pair.")
	}
	*t = JSONText(compact)
	return nil
}
