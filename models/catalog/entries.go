package catalog

import (
	"context"
	"encoding/base64"
	"encoding/json/jsontext"
	"strings"

	"gorm.io/gorm"

	"postern/models"
	"postern/models/audit"
	"postern/models/database"
)

// MaxEntries limits the catalog, all of which the receiver form shows.
const MaxEntries = 2000

// JSONText is a compact JSON value, or "" for none.
type JSONText string

// MarshalJSON writes the value itself.
func (t JSONText) MarshalJSON() ([]byte, error) {
	if t == "" {
		return []byte("null"), nil
	}
	return []byte(t), nil
}

// Entry is an event type in the installation's catalog.
type Entry struct {
	Name        string   `json:"name" gorm:"primaryKey"`
	Description string   `json:"description"`
	Example     JSONText `json:"example,omitzero"`
	Schema      JSONText `json:"schema,omitzero"`
	Deprecated  bool     `json:"deprecated"`
	// CreatedByApply marks an entry that postern apply created.
	CreatedByApply bool         `json:"-"`
	Version        int          `json:"-"`
	UpdatedBy      models.Actor `json:"-"`
}

// TableName is GORM's hook.
func (Entry) TableName() string { return "postern.catalog_entries" }

// EntryInput holds the writable fields of an Entry. A nil field is unchanged, and a JSON null removes the value.
type EntryInput struct {
	Description *string        `json:"description,omitempty"`
	Example     jsontext.Value `json:"example,omitzero" jsonschema:"The data of a sample event. null removes it."`
	Schema      jsontext.Value `json:"schema,omitzero" jsonschema:"The JSON Schema of the data. null removes it."`
	Deprecated  *bool          `json:"deprecated,omitempty"`
	// CreatedByApply applies only to a new entry.
	CreatedByApply bool `json:"-"`
	// Version, unless it is nil, must be the stored version, which is 0 for a new entry.
	Version *int `json:"-"`
}

// EntryChange is the result of saving an entry.
type EntryChange struct {
	Entry     Entry
	IsCreated bool
	Changes   []audit.AuditChange
}

var errNoEntry = models.NewError(models.NotFound, "event_type_not_found", "There is no such event type in the catalog.")

// PutEntry creates an entry, or changes the fields that input gives. If none changes, it writes nothing.
func (s *Store) PutEntry(ctx context.Context, by models.Actor, name string, input EntryInput) (change EntryChange, err error) {
	err = s.changeCatalog(ctx, func(tx *gorm.DB) error {
		var stored Entry
		if name = models.TrimInvisible(name); models.IsEventName(name) {
			if err := tx.Find(&stored, "name = ?", name).Error; err != nil {
				return err
			}
		}
		if change, err = planChange(stored, name, input); err != nil {
			return err
		}
		if change.IsCreated {
			if err := checkEntryLimit(tx, 1); err != nil {
				return err
			}
		}
		return saveChanges(tx, by, &change)
	})
	return change, err
}

// changeCatalog runs work in a transaction that excludes other writers of the catalog, but no readers.
func (s *Store) changeCatalog(ctx context.Context, work func(tx *gorm.DB) error) error {
	return s.db.Transaction(ctx, func(tx *gorm.DB) error {
		if err := tx.Exec(`SELECT FROM postern.settings FOR UPDATE`).Error; err != nil {
			return err
		}
		return work(tx)
	})
}

func checkEntryLimit(tx *gorm.DB, addedCount int) error {
	var count int64
	if err := tx.Model(&Entry{}).Count(&count).Error; err != nil {
		return err
	}
	if int(count)+addedCount > MaxEntries {
		return errTooManyEntries
	}
	return nil
}

var errTooManyEntries = models.NewError(models.Invalid, "too_many_event_types", "The catalog holds at most %d event types.", MaxEntries)

func saveChanges(tx *gorm.DB, by models.Actor, changes ...*EntryChange) error {
	var entries []*Entry
	var auditEntries []audit.AuditEntry
	for _, change := range changes {
		auditEntry := audit.AuditEntry{Action: "catalog.created", Subject: change.Entry.Name}
		if !change.IsCreated {
			if len(change.Changes) == 0 {
				continue
			}
			auditEntry.Action, auditEntry.Changes = "catalog.updated", change.Changes
		}
		change.Entry.Version, change.Entry.UpdatedBy = change.Entry.Version+1, by
		entries, auditEntries = append(entries, &change.Entry), append(auditEntries, auditEntry)
	}
	if len(entries) == 0 {
		return nil
	}
	if err := tx.Save(entries).Error; err != nil {
		return err
	}
	return audit.RecordForInstallation(tx, by, auditEntries...)
}

// GetEntry finds an entry by its exact name.
func (s *Store) GetEntry(ctx context.Context, name string) (entry Entry, err error) {
	if name = models.TrimInvisible(name); !models.IsEventName(name) {
		return entry, errNoEntry
	}
	err = database.OrIfNoRows(s.db.WithContext(ctx).Find(&entry, "name = ?", name), errNoEntry)
	return entry, err
}

// DeleteEntry removes an entry. Subscriptions to its name, and sites' own descriptions of it, remain.
func (s *Store) DeleteEntry(ctx context.Context, by models.Actor, name string) error {
	if name = models.TrimInvisible(name); !models.IsEventName(name) {
		return errNoEntry
	}
	return s.changeCatalog(ctx, func(tx *gorm.DB) error {
		if err := database.OrIfNoRows(tx.Delete(&Entry{}, "name = ?", name), errNoEntry); err != nil {
			return err
		}
		return audit.RecordForInstallation(tx, by, audit.AuditEntry{Action: "catalog.deleted", Subject: name})
	})
}

// ListEntries returns a page of the catalog, by name.
func (s *Store) ListEntries(ctx context.Context, paging models.Paging) (page models.Page[Entry], err error) {
	_, limit, err := models.Paging{Limit: paging.Limit}.Resolve()
	if err != nil {
		return page, err
	}
	after, err := base64.RawURLEncoding.DecodeString(strings.TrimSpace(paging.Cursor))
	if err != nil || len(after) > 0 && !models.IsEventName(string(after)) {
		return page, models.InvalidField("cursor", "invalid_cursor", "cursor is invalid: pass the next value of the previous response.")
	}
	err = s.db.WithContext(ctx).Order("name").Limit(limit+1).Find(&page.Items, "name > ?", string(after)).Error
	if len(page.Items) > limit {
		page.Items, page.Next = page.Items[:limit], new(base64.RawURLEncoding.EncodeToString([]byte(page.Items[limit-1].Name)))
	}
	return page, err
}

// ListAllEntries returns the whole catalog, by name.
func (s *Store) ListAllEntries(ctx context.Context) (entries []Entry, err error) {
	err = s.db.WithContext(ctx).Order("name").Find(&entries).Error
	return entries, err
}

// ListEntrySummaries is ListAllEntries without examples and schemas, and with only the start of each description.
func (s *Store) ListEntrySummaries(ctx context.Context) (entries []Entry, err error) {
	err = s.db.WithContext(ctx).Raw(`
		SELECT name, deprecated, CASE WHEN length(paragraph) > 300 THEN left(paragraph, 299) || '…' ELSE paragraph END AS description
		FROM postern.catalog_entries, split_part(description, E'\n\n', 1) paragraph ORDER BY name`).Scan(&entries).Error
	return entries, err
}
