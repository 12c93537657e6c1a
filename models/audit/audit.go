package audit

import (
	"cmp"
	"time"

	"gorm.io/gorm"

	"postern/models"
)

// AuditEntry records one change. It never holds a secret.
type AuditEntry struct {
	ID     int64        `json:"-"`
	SiteID int64        `json:"-"`
	Actor  models.Actor `json:"actor"`
	// Action is a resource type and a verb: "receiver.disabled".
	Action string `json:"action"`
	// Subject is the resource's id or name.
	Subject string `json:"subject"`
	// SubjectName is the name that the receiver concerned had at the time.
	SubjectName string        `json:"subject_name,omitempty"`
	Detail      string        `json:"detail"`
	Changes     []AuditChange `json:"changes" gorm:"serializer:json"`
	CreatedAt   time.Time     `json:"created_at"`
}

// Record adds an entry. tx is the transaction that makes the change.
func Record(tx *gorm.DB, site models.Site, by models.Actor, action, subject, detail string, changes ...AuditChange) error {
	return insertEntries(tx, AuditEntry{SiteID: site.ID, Actor: by, Action: action, Subject: subject, Detail: detail, Changes: changes})
}

// RecordForInstallation adds entries, which concern no single site, to the audit of the reserved site.
func RecordForInstallation(tx *gorm.DB, by models.Actor, entries ...AuditEntry) error {
	var site models.Site
	if err := tx.Select("id").Take(&site, "lower(slug) = ?", models.OperatorSlug).Error; err != nil {
		return err
	}
	for i := range entries {
		entries[i].SiteID, entries[i].Actor = site.ID, by
	}
	return insertEntries(tx, entries...)
}

// RecordForReceiver is Record for an action on a receiver.
func RecordForReceiver(tx *gorm.DB, by models.Actor, r models.Receiver, action, detail string, changes ...AuditChange) error {
	return insertEntries(tx, AuditEntry{SiteID: r.SiteID, Actor: by, Action: action, Subject: r.ID.String(), SubjectName: getName(r), Detail: detail, Changes: changes})
}

// RecordForDelivery is Record for an action on a delivery to r.
func RecordForDelivery(tx *gorm.DB, by models.Actor, r models.Receiver, action string, d models.Delivery) error {
	return insertEntries(tx, AuditEntry{SiteID: r.SiteID, Actor: by, Action: action, Subject: d.ID.String(), SubjectName: getName(r), Detail: d.Event})
}

// getName returns r's description, or else the origin of its URL.
func getName(r models.Receiver) string { return cmp.Or(r.Description, r.URL.String()) }

func insertEntries(tx *gorm.DB, entries ...AuditEntry) error {
	for i := range entries {
		if entries[i].Changes == nil {
			entries[i].Changes = []AuditChange{}
		}
	}
	return tx.Create(&entries).Error
}
