package receivers

import (
	"maps"

	"gorm.io/gorm"

	"postern/models"
	"postern/models/contract"
)

// receiverTemplate is one version of the settings that shape a receiver's requests. It never changes.
type receiverTemplate struct {
	ReceiverID                               models.ID
	Version                                  int
	Template, Method, ContentType, Recipient string
	TemplateSecrets                          map[string]string `gorm:"serializer:json"`
}

func (t receiverTemplate) matches(r models.Receiver) bool {
	return t.Template == r.Template && t.Method == r.Method && t.ContentType == r.ContentType && t.Recipient == r.Recipient &&
		maps.Equal(t.TemplateSecrets, r.TemplateSecrets)
}

func findTemplate(db *gorm.DB, receiverID models.ID, version int) (t receiverTemplate, err error) {
	err = db.Take(&t, "receiver_id = ? AND version = ?", receiverID, version).Error
	return t, err
}

// storeTemplateVersion advances d.TemplateVersion if its settings have changed. The caller has locked the receiver.
func storeTemplateVersion(tx *gorm.DB, d *draft) error {
	if d.protocol.Kind == contract.KindFixed {
		return nil
	}
	if d.TemplateVersion > 0 {
		if stored, err := findTemplate(tx, d.ID, d.TemplateVersion); err != nil || stored.matches(d.Receiver) {
			return err
		}
	}
	d.TemplateVersion++
	return tx.Create(&receiverTemplate{d.ID, d.TemplateVersion, d.Template, d.Method, d.ContentType, d.Recipient, d.TemplateSecrets}).Error
}

// LoadMaskedContract returns r's contract as it was configured at templateVersion, with models.Masked for
// each template secret. It reads only r.ID and r.Contract.
func LoadMaskedContract(db *gorm.DB, r models.Receiver, templateVersion int) (*contract.Contract, error) {
	c, err := r.LookupContract()
	if err != nil || c.Kind == contract.KindFixed {
		return c, err
	}
	t, err := findTemplate(db, r.ID, templateVersion)
	if err != nil {
		return nil, err
	}
	return c.Configure(contract.Settings{Template: t.Template, Method: t.Method, ContentType: t.ContentType, Recipient: t.Recipient, Secrets: t.TemplateSecrets})
}
