package receivers

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"gorm.io/gorm"

	"postern/models"
	"postern/models/audit"
	"postern/models/contract"
	"postern/models/database"
)

// DefaultOverlap is how long the old secret also signs after a rotation, where the contract allows two.
const DefaultOverlap = 24 * time.Hour

const maxPreviousSecrets = 4

// credentials are the plaintext of Receiver.EncryptedCredentials.
type credentials struct {
	Secret string `json:"secret"`
	// PreviousSecrets also sign until the overlap ends.
	PreviousSecrets      []string            `json:"earlier,omitempty"`
	Staged               string              `json:"staged,omitempty"`
	AuthValues           models.ReceiverAuth `json:"auth_values,omitzero"`
	CertificatePEM       string              `json:"certificate_pem,omitempty"`
	HeaderValues         map[string]string   `json:"header_values,omitempty"`
	TemplateSecretValues map[string]string   `json:"template_secret_values,omitempty"`
}

// encryptCredentials binds the ciphertext to the receiver's id, so that it cannot be copied to another row.
func encryptCredentials(secretCipher *database.SecretCipher, receiverID models.ID, c credentials) []byte {
	plain, _ := json.Marshal(c)
	return secretCipher.Seal(nil, nil, plain, receiverID[:])
}

func decryptCredentials(secretCipher *database.SecretCipher, r models.Receiver) (c credentials, err error) {
	plain, err := secretCipher.Open(nil, nil, r.EncryptedCredentials, r.ID[:])
	if err != nil {
		return c, fmt.Errorf("decrypt the credentials of receiver %s: %w", r.ID, models.ErrWrongSecretKey)
	}
	err = json.Unmarshal(plain, &c)
	return c, err
}

func checkSecret(c *contract.Contract, secret string) error {
	if err := models.CheckText("secret", secret, 1024); err != nil {
		return err
	}
	if _, err := c.Key(secret); err != nil {
		return toSecretError(err)
	}
	return nil
}

// RotateSecret makes a new secret and returns it. A contract that carries several signatures uses it at
// once, beside the old one for the overlap. Under the others it is only staged until FinishRotation.
func (s *Store) RotateSecret(ctx context.Context, site models.Site, by models.Actor, id models.ID, overlap time.Duration) (models.Receiver, string, error) {
	if overlap < 0 || overlap > 30*24*time.Hour {
		return models.Receiver{}, "", models.InvalidField("overlap_seconds", "invalid_overlap", "The overlap must be from 0 to 30 days.")
	}
	var secret string
	receiver, err := s.editReceiver(ctx, site, by, id, func(tx *gorm.DB, d *draft) error {
		if !d.protocol.IsSigned() {
			return models.NewError(models.Conflict, "no_signing_secret", "A %s receiver has no signing secret to rotate.", d.protocol.Title)
		}
		secret = d.protocol.NewSecret()
		d.SecretVersion++
		versionChange := audit.Compare("secret_version", d.SecretVersion-1, d.SecretVersion)
		if !d.protocol.SignsWithSeveralKeys {
			d.Staged, d.StagedSecretAcceptedAt = secret, nil
			d.SecretStagedBy = append(slices.DeleteFunc(d.SecretStagedBy, func(actor models.Actor) bool { return actor == by }), by)
			return audit.RecordForReceiver(tx, by, d.Receiver, "secret.staged", "", versionChange)
		}
		// A caller who lost the new secret rotates again, while the receiver still uses the original one.
		if !d.IsOverlapping() {
			d.PreviousSecrets = nil
		}
		if len(d.PreviousSecrets) == maxPreviousSecrets {
			return models.NewError(models.Conflict, "too_many_previous_secrets", "%d earlier secrets still sign. End the overlap before rotating again.", maxPreviousSecrets)
		}
		d.Secret, d.PreviousSecrets, d.OverlapUntil = secret, append(d.PreviousSecrets, d.Secret), new(models.GetDatabaseTime().Add(overlap))
		return audit.RecordForReceiver(tx, by, d.Receiver, "secret.rotated", "overlap "+overlap.String(), versionChange)
	})
	return receiver, secret, err
}

// checkSecretVersion returns a Conflict if the newest secret is not the one that the caller saw. A caller
// who passes secretVersion 0 is refused only if another actor has replaced a secret that the caller staged.
func (d *draft) checkSecretVersion(by models.Actor, secretVersion int) error {
	index := slices.Index(d.SecretStagedBy, by)
	isReplaced := index >= 0 && index < len(d.SecretStagedBy)-1
	if secretVersion == d.SecretVersion || secretVersion == 0 && !isReplaced {
		return nil
	}
	return models.NewError(models.Conflict, "secret_version_conflict",
		"A newer secret (version %d) has replaced the one that you saw, so nothing was changed. Reload the receiver, or rotate again.", d.SecretVersion).WithField("secret_version")
}

// FinishRotation leaves the new secret as the only one: it activates a staged secret, or ends an overlap.
func (s *Store) FinishRotation(ctx context.Context, site models.Site, by models.Actor, id models.ID, secretVersion int) (models.Receiver, error) {
	return s.editReceiver(ctx, site, by, id, func(tx *gorm.DB, d *draft) error {
		if err := d.checkSecretVersion(by, secretVersion); err != nil {
			return err
		}
		switch {
		case d.Staged != "":
			d.Secret, d.Staged = d.Staged, ""
		case d.OverlapUntil != nil:
			d.PreviousSecrets, d.OverlapUntil = nil, nil
		default:
			return models.NewError(models.Conflict, "no_rotation", "This receiver's secret is not being rotated.")
		}
		return audit.RecordForReceiver(tx, by, d.Receiver, "secret.activated", fmt.Sprint("secret version ", d.SecretVersion))
	})
}

// DiscardStagedSecret drops a secret that was never activated.
func (s *Store) DiscardStagedSecret(ctx context.Context, site models.Site, by models.Actor, id models.ID, secretVersion int) (models.Receiver, error) {
	return s.editReceiver(ctx, site, by, id, func(tx *gorm.DB, d *draft) error {
		if err := d.checkSecretVersion(by, secretVersion); err != nil {
			return err
		}
		if d.Staged == "" {
			return models.NewError(models.Conflict, "no_staged_secret", "This receiver has no staged secret.")
		}
		d.Staged = ""
		return audit.RecordForReceiver(tx, by, d.Receiver, "secret.discarded", fmt.Sprint("secret version ", d.SecretVersion))
	})
}
