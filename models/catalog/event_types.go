package catalog

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"gorm.io/gorm"

	"postern/models"
	"postern/models/contract"
	"postern/models/settings"
)

const (
	maxDescriptionLength = 5000
	eventTypesPerPage    = 100
	// namesPerQuery bounds the work of one page on a site that generates a new name for every event.
	namesPerQuery = 2000
)

// SystemOrigin is the Origin of the system events and of the test event.
const SystemOrigin = "System"

// EventType documents an event name on one site. Its example is fictitious, and never taken from a stored event.
type EventType struct {
	Name        string
	Description string
	Example     string
	// Origin is the title of the contract that defines the event, SystemOrigin, or empty.
	Origin string
	// InCatalog, Schema and Deprecated come from the installation's catalog.
	InCatalog  bool
	Schema     string
	Deprecated bool
	// Seen reports whether the site's history holds such an event.
	Seen   bool
	Edited bool
	// Version counts the site's saves and resets. Only GetEventType sets it.
	Version int
}

func (t EventType) isPredefined() bool { return t.InCatalog || t.Origin != "" }

func (e Entry) toEventType() EventType {
	return EventType{Name: e.Name, Description: e.Description, Example: string(e.Example), InCatalog: true, Schema: string(e.Schema), Deprecated: e.Deprecated}
}

// GetGroup returns the part of an event name up to and including its first separator, or "" if it has none.
func GetGroup(name string) string { return name[:strings.IndexAny(name, "./:")+1] }

// loadBuiltInEventTypes returns the system events and, unless a catalog replaces them, the events of the contracts on offer.
func loadBuiltInEventTypes(db *gorm.DB, hasCatalog bool) (map[string]EventType, error) {
	types := map[string]EventType{}
	add := func(origin string, events ...contract.EventType) {
		for _, event := range events {
			types[event.Name] = EventType{Name: event.Name, Description: event.Description, Example: event.Example, Origin: origin}
		}
	}
	add(SystemOrigin, models.SystemEvents...)
	add(SystemOrigin, contract.EventType{Name: models.TestEvent, Description: "Sent to one receiver, when someone tests it.", Example: models.TestData})
	if hasCatalog {
		return types, nil
	}
	current, err := settings.Load(db)
	for _, c := range current.ListOfferedContracts() {
		add(c.Title, c.Events...)
	}
	return types, err
}

// ListEventTypes lists, in order, the event names that are predefined, edited or seen on a site and contain the search
// text. It reads no examples. A page may be short, or even empty, and still have a next one. Once the catalog has
// entries, they replace the contracts' events, and there is one page, with at most namesPerQuery other names.
func (s *Store) ListEventTypes(ctx context.Context, site models.Site, search, after string) (page models.Page[EventType], err error) {
	entries, err := s.ListEntrySummaries(ctx)
	if err != nil {
		return page, err
	}
	db, hasCatalog := s.db.WithContext(ctx), len(entries) > 0
	types, err := loadBuiltInEventTypes(db, hasCatalog)
	if err != nil {
		return page, err
	}
	for _, entry := range entries {
		types[entry.Name] = entry.toEventType()
	}
	found, err := listSiteNames(db, site, after, namesPerQuery+len(entries))
	if len(found) == namesPerQuery && !hasCatalog {
		page.Next = &found[namesPerQuery-1].Name
	}
	for _, row := range found {
		t := types[row.Name]
		t.Name, t.Seen, t.Edited = row.Name, row.Seen, row.Description != nil
		models.SetIfGiven(&t.Description, row.Description)
		types[row.Name] = t
	}
	for _, name := range slices.Sorted(maps.Keys(types)) {
		if name <= after || page.Next != nil && name > *page.Next || !strings.Contains(strings.ToLower(name), models.NormalizeEnum(search)) {
			continue
		}
		if len(page.Items) == eventTypesPerPage && !hasCatalog {
			page.Next = &page.Items[eventTypesPerPage-1].Name
			break
		}
		t := types[name]
		t.Example = ""
		page.Items = append(page.Items, t)
	}
	return page, err
}

// siteName is an event name that a site has seen, described, or both.
type siteName struct {
	Name        string
	Description *string
	Seen        bool
}

func listSiteNames(db *gorm.DB, site models.Site, after string, limit int) (found []siteName, err error) {
	err = db.Raw(`
		WITH RECURSIVE seen (name) AS (
			SELECT min(name) FROM postern.events WHERE site_id = @Site AND name > @After
			UNION ALL
			SELECT (SELECT min(e.name) FROM postern.events e WHERE e.site_id = @Site AND e.name > seen.name)
			FROM seen WHERE name IS NOT NULL)
		SELECT name, edited.description, first_seen.name IS NOT NULL AS seen
		FROM (SELECT name FROM seen WHERE name IS NOT NULL LIMIT @Limit) first_seen
		FULL JOIN (SELECT name, description FROM postern.event_types
		           WHERE site_id = @Site AND name > @After AND description IS NOT NULL ORDER BY name LIMIT @Limit) edited USING (name)
		ORDER BY edited.name IS NULL AND @PrefersEdited, name LIMIT @Limit`,
		struct {
			Site          int64
			After         string
			Limit         int
			PrefersEdited bool // there is no next page to show them on
		}{site.ID, after, limit, limit > namesPerQuery}).Scan(&found).Error
	return found, err
}

// HasEntries reports whether the catalog has any entry.
func (s *Store) HasEntries(ctx context.Context) (bool, error) {
	return hasEntries(s.db.WithContext(ctx))
}

func hasEntries(db *gorm.DB) (exists bool, err error) {
	err = db.Raw(`SELECT EXISTS (SELECT FROM postern.catalog_entries)`).Scan(&exists).Error
	return exists, err
}

// loadPredefinedType returns the catalog's or the built-in event type of that name, or else one with only the name.
func loadPredefinedType(db *gorm.DB, name string) (EventType, error) {
	var entry Entry
	if found := db.Find(&entry, "name = ?", name); found.Error != nil || found.RowsAffected > 0 {
		return entry.toEventType(), found.Error
	}
	hasCatalog, err := hasEntries(db)
	if err != nil {
		return EventType{}, err
	}
	types, err := loadBuiltInEventTypes(db, hasCatalog)
	t := types[name]
	t.Name = name
	return t, err
}

// GetEventType finds an event name that is predefined, edited or seen on the site.
func (s *Store) GetEventType(ctx context.Context, site models.Site, name string) (EventType, error) {
	if !models.IsEventName(name) {
		return EventType{}, errNoEventType
	}
	db := s.db.WithContext(ctx)
	predefined, err := loadPredefinedType(db, name)
	if err != nil {
		return EventType{}, err
	}
	var stored override
	if err := db.Find(&stored, "site_id = ? AND name = ?", site.ID, name).Error; err != nil {
		return EventType{}, err
	}
	t := stored.applyTo(predefined)
	err = db.Raw(`SELECT EXISTS (SELECT FROM postern.events WHERE site_id = ? AND name = ?)`, site.ID, name).Scan(&t.Seen).Error
	if !t.isPredefined() && !t.Edited && !t.Seen {
		return EventType{}, cmp.Or(err, errNoEventType)
	}
	return t, err
}

// GetExample returns an event with the site's example for name, or the test event if name is blank.
func (s *Store) GetExample(ctx context.Context, site models.Site, name string) (models.NewEvent, error) {
	if name = models.TrimInvisible(name); name == "" {
		return models.NewEvent{Name: models.TestEvent, Data: []byte(models.TestData)}, nil
	}
	t, err := s.GetEventType(ctx, site, name)
	if models.IsKind(err, models.NotFound) {
		err = models.InvalidField("event", "unknown_event_type", "There is no event type %.140q. The Events page lists them.", name)
	}
	return models.NewEvent{Name: t.Name, Data: []byte(t.Example)}, err
}

// ChooseCheckEvent is r.ChooseCheckEvent, unless r subscribes to an entry of the catalog that is not deprecated.
func (s *Store) ChooseCheckEvent(ctx context.Context, r models.Receiver) (string, error) {
	entries, err := s.ListEntrySummaries(ctx)
	if index := slices.IndexFunc(entries, func(e Entry) bool { return !e.Deprecated && r.SubscribesTo(e.Name) }); index >= 0 {
		return entries[index].Name, err
	}
	return r.ChooseCheckEvent(), err
}

var errNoEventType error = models.NewNotFoundError("event name")
