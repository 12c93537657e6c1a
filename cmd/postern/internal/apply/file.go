// Package apply reads and writes the configuration file of postern apply and postern export. The file's fields are
// those of the API's input types, under their JSON names.
package apply

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"postern/models"
	"postern/models/catalog"
	"postern/models/settings"
)

type configuration struct {
	Settings   *settings.SettingsInput `json:"settings,omitempty"`
	EventTypes []eventTypeSpec         `json:"event_types,omitempty"`
	Sites      []siteSpec              `json:"sites,omitempty"`
}

type eventTypeSpec struct {
	Name string `json:"name"`
	catalog.EntryInput
}

type siteSpec struct {
	Slug string `json:"slug"`
	models.SiteInput
	Receivers []receiverSpec `json:"receivers,omitempty"`
}

type receiverSpec struct {
	// ID names an existing receiver, which need not have an external_id.
	ID string `json:"id,omitempty"`
	models.ReceiverInput
}

func (r receiverSpec) getExternalID() string {
	if r.ExternalID == nil {
		return ""
	}
	return models.TrimInvisible(*r.ExternalID)
}

// File is a parsed configuration, with its credentials read from the environment.
type File struct {
	configuration
	// lines maps a path such as ".sites[0].receivers[1].url" to its line.
	lines map[string]int
}

// LineError is a mistake in a file.
type LineError struct {
	Line int
	Err  error
}

// LineErrors is every mistake that was found in a file.
type LineErrors []LineError

func (e LineErrors) Error() string {
	var texts []string
	for _, lineErr := range e {
		texts = append(texts, fmt.Sprintf("line %d: %v", lineErr.Line, lineErr.Err))
	}
	return strings.Join(texts, "\n")
}

// toError returns e ordered by line, or nil if it is empty.
func (e LineErrors) toError() error {
	if len(e) == 0 {
		return nil
	}
	slices.SortStableFunc(e, func(a, b LineError) int { return cmp.Compare(a.Line, b.Line) })
	return e
}

// findLine returns the line of path, or of its nearest ancestor that the file has.
func (f *File) findLine(path string) int {
	for f.lines[path] == 0 && path != "" {
		path = path[:strings.LastIndexAny(path, ".[")]
	}
	return f.lines[path]
}

func getEventTypePath(index int) string { return fmt.Sprintf(".event_types[%d]", index) }

func getSitePath(index int) string { return fmt.Sprintf(".sites[%d]", index) }

func getReceiverPath(siteIndex, index int) string {
	return fmt.Sprintf("%s.receivers[%d]", getSitePath(siteIndex), index)
}

// checkIdentities normalises the names of resources, and returns an error for each that is missing or repeated.
func (f *File) checkIdentities() (errs LineErrors) {
	type identity struct{ scope, field, value string }
	firstLines := map[identity]int{}
	check := func(path string, id identity) {
		line := f.findLine(path + "." + id.field)
		if id.value == "" {
			errs = append(errs, LineError{line, fmt.Errorf("%s is missing", id.field)})
		} else if firstLine, found := firstLines[id]; found {
			errs = append(errs, LineError{line, fmt.Errorf("the %s %q is already on line %d", id.field, id.value, firstLine)})
		} else {
			firstLines[id] = line
		}
	}
	for i := range f.EventTypes {
		f.EventTypes[i].Name = models.TrimInvisible(f.EventTypes[i].Name)
		check(getEventTypePath(i), identity{field: "name", value: f.EventTypes[i].Name})
	}
	for i := range f.Sites {
		site := &f.Sites[i]
		site.Slug = models.NormalizeSlug(site.Slug)
		check(getSitePath(i), identity{field: "slug", value: site.Slug})
		for j := range site.Receivers {
			receiver, path := &site.Receivers[j], getReceiverPath(i, j)
			if receiver.ID == "" || receiver.getExternalID() != "" {
				check(path, identity{site.Slug, "external_id", receiver.getExternalID()})
			}
			if receiver.ID == "" {
				continue
			}
			id, err := models.ParseID("receiver", receiver.ID)
			if err != nil {
				errs = append(errs, LineError{f.findLine(path + ".id"), errors.New("id must be the UUID that Postern gave a receiver: for a name of your own, use external_id")})
				continue
			}
			receiver.ID = id.String()
			check(path, identity{field: "id", value: receiver.ID})
		}
	}
	return errs
}
