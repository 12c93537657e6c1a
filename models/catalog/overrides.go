package catalog

import (
	"cmp"
	"context"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"postern/models"
	"postern/models/audit"
	"postern/models/database"
)

// override is a site's own description and example for an event name. Both are nil after a reset.
type override struct {
	SiteID               int64  `gorm:"primaryKey"`
	Name                 string `gorm:"primaryKey"`
	Description, Example *string
	Version              int
	UpdatedBy            models.Actor
}

func (override) TableName() string { return "postern.event_types" }

// applyTo applies the override, which may be the zero value, to the predefined event type of its name.
func (o override) applyTo(t EventType) EventType {
	t.Example, t.Edited, t.Version = cmp.Or(t.Example, "{}"), o.Description != nil, o.Version
	models.SetIfGiven(&t.Description, o.Description)
	models.SetIfGiven(&t.Example, o.Example)
	return t
}

// DescribeEventType sets the site's own description and example, unless someone has saved since version.
func (s *Store) DescribeEventType(ctx context.Context, site models.Site, by models.Actor, name string, version int, description, example string) error {
	description, example = normalizeText(description), normalizeText(example)
	if err := models.JoinErrors(models.CheckText("description", description, maxDescriptionLength), checkExample(example)); err != nil {
		return err
	}
	return s.saveOverride(ctx, site, "event_type.updated", override{site.ID, name, &description, &example, version, by})
}

func checkExample(example string) error {
	err := models.CheckData([]byte(example))
	if err == nil {
		return nil
	}
	invalid := models.ToPublicError(err).WithField("example")
	invalid.Kind = models.Invalid // also for data that is too large
	return invalid
}

// ResetEventType removes the site's own description and example, unless someone has saved since version.
func (s *Store) ResetEventType(ctx context.Context, site models.Site, by models.Actor, name string, version int) error {
	return s.saveOverride(ctx, site, "event_type.reset", override{SiteID: site.ID, Name: name, Version: version, UpdatedBy: by})
}

// saveOverride stores submitted as the version after submitted.Version. It stores nothing if nothing would change.
func (s *Store) saveOverride(ctx context.Context, site models.Site, action string, submitted override) error {
	if _, err := s.GetEventType(ctx, site, submitted.Name); err != nil {
		return err
	}
	return s.db.Transaction(ctx, func(tx *gorm.DB) error {
		// The first two saves of a name also need a row to lock.
		stored := override{SiteID: site.ID, Name: submitted.Name}
		if err := tx.Clauses(clause.OnConflict{DoNothing: true}).Create(&stored).Error; err != nil {
			return err
		}
		if err := tx.Clauses(database.ForUpdate).Take(&stored).Error; err != nil {
			return err
		}
		if err := models.CheckVersion("event type", cmp.Or(stored.UpdatedBy, "Someone"), stored.Version, submitted.Version); err != nil {
			return err
		}
		predefined, err := loadPredefinedType(tx, stored.Name)
		if err != nil {
			return err
		}
		before, after := stored.applyTo(predefined), submitted.applyTo(predefined)
		changes := audit.FilterChanged(audit.Compare("description", before.Description, after.Description), audit.Compare("example", before.Example, after.Example))
		if isReset := before.Edited && !after.Edited; len(changes) == 0 && !isReset {
			return nil
		}
		submitted.Version++
		if err := tx.Save(&submitted).Error; err != nil {
			return err
		}
		return audit.Record(tx, site, submitted.UpdatedBy, action, submitted.Name, "", changes...)
	})
}
