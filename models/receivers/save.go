package receivers

import (
	"context"
	"errors"
	"net/url"

	"gorm.io/gorm"

	"postern/models"
	"postern/models/contract"
	"postern/models/database"
	"postern/models/queue"
)

// draft is a receiver that is being changed, with its credentials and URL decrypted.
type draft struct {
	models.Receiver
	credentials
	fullURL  string
	protocol *contract.Contract
}

func (s *Store) loadDraft(db *gorm.DB, site models.Site, id models.ID) (draft, error) {
	receiver, err := FindReceiver(db, site, id)
	if err != nil {
		return draft{}, err
	}
	return s.decryptDraft(receiver)
}

func (s *Store) decryptDraft(receiver models.Receiver) (draft, error) {
	protocol, err := receiver.LookupContract()
	if err != nil {
		return draft{}, err
	}
	decrypted, err := decryptCredentials(s.db.SecretCipher, receiver)
	if err != nil {
		return draft{}, err
	}
	fullURL, err := receiver.URL.Decrypt(s.db.SecretCipher, receiver.ID)
	return draft{receiver, decrypted, fullURL, protocol}, err
}

// errUnchanged makes editReceiver succeed without saving.
var errUnchanged = errors.New("the receiver is unchanged")

// editReceiver locks a receiver, applies change to it, and saves it as the next version.
func (s *Store) editReceiver(ctx context.Context, site models.Site, by models.Actor, id models.ID, change func(*gorm.DB, *draft) error) (models.Receiver, error) {
	var d draft
	err := s.db.Transaction(ctx, func(tx *gorm.DB) (err error) {
		if err := lockSite(tx, site); err != nil {
			return err
		}
		if d, err = s.loadDraft(tx.Clauses(database.ForUpdate), site, id); err != nil {
			return err
		}
		if err := change(tx, &d); err != nil {
			return err
		}
		return s.saveDraft(tx, by, &d)
	})
	if errors.Is(err, errUnchanged) {
		err = nil
	}
	return d.Receiver, err
}

// applyAndValidate puts the input into a draft and checks the result.
func (s *Store) applyAndValidate(tx *gorm.DB, site models.Site, d *draft, input models.ReceiverInput) error {
	previousFilter := d.Filter
	fieldsErr := s.applyAndValidateFields(site, d, input)
	var filterErr error
	if d.Filter != previousFilter && !models.HasFieldError(fieldsErr, "filter") {
		d.FilterProblem = ""
		if filterErr = checkFilter(tx, d.Filter); filterErr == nil {
			filterErr = updateFilterCost(tx, site, d.ID, d.Filter)
		}
	}
	return models.JoinErrors(fieldsErr, filterErr, checkExternalID(tx, site, d))
}

// applyAndValidateFields is the part of applyAndValidate that needs no query.
func (s *Store) applyAndValidateFields(site models.Site, d *draft, input models.ReceiverInput) error {
	before := *d
	d.applyInput(input)
	if site.IsOperator() {
		d.Events = expandOperatorSubscriptions(d.Events)
	}
	var contractErr, destinationErr error
	if d.Contract != before.Contract {
		contractErr = models.InvalidField("contract", "contract_immutable", "A receiver's contract cannot be changed. Add a new receiver instead.")
	}
	fieldsErr := d.normalizeAndValidate()
	// An unchanged URL that the address guard now blocks must not prevent other edits, such as disabling.
	if d.fullURL != before.fullURL && s.checkDestination != nil && d.Transport == models.TransportPush && !models.HasFieldError(fieldsErr, "url") {
		destination, _ := url.Parse(d.fullURL)
		if err := s.checkDestination(site.Slug, destination); err != nil {
			destinationErr = toDestinationError(err)
		}
	}
	return models.JoinErrors(contractErr, d.checkTransportUnchanged(before), fieldsErr, destinationErr, s.checkCredentials(site, before, d, input))
}

func (s *Store) saveDraft(tx *gorm.DB, by models.Actor, d *draft) error {
	// The lock keeps the secret key from being changed until this is committed.
	if err := s.db.SecretCipher.CheckFingerprint(tx.Raw(`SELECT secret_key_fingerprint FROM postern.installation FOR SHARE`)); err != nil {
		return err
	}
	var err error
	if d.URL, err = s.storeURL(tx, d.ID, d.fullURL); err != nil {
		return err
	}
	d.EncryptedCredentials = encryptCredentials(s.db.SecretCipher, d.ID, d.credentials)
	if d.SecretStaged = d.Staged != ""; !d.SecretStaged {
		d.StagedSecretAcceptedAt, d.SecretStagedBy = nil, nil
	}
	d.Headers = make(map[string]string, len(d.HeaderValues))
	for name := range d.HeaderValues {
		d.Headers[name] = models.Masked
	}
	if d.IsPolling() && d.PollTokenHash == nil {
		d.generatePollToken()
	}
	d.Auth = d.AuthValues.Mask()
	if err := storeTemplateVersion(tx, d); err != nil {
		return err
	}
	d.UpdatedBy = by
	d.Version++
	write := tx.Save
	if d.Version == 1 {
		write = tx.Create
	}
	if err := write(&d.Receiver).Error; err != nil {
		return err
	}
	return queue.SyncThrottle(tx, d.Receiver)
}

// resetDeliveryState resets the health, throttle and queue order that an edit invalidates.
func resetDeliveryState(tx *gorm.DB, before, after draft) error {
	if after.fullURL != before.fullURL || after.Enabled && !before.Enabled {
		// Failures from before the edit must not count towards disable_after_days.
		err := tx.Exec(`UPDATE postern.health SET failing_since = NULL, consecutive_failures = 0 WHERE receiver_id = ?`, after.ID).Error
		if err != nil {
			return err
		}
	}
	if after.fullURL != before.fullURL || after.RatePerSecond != before.RatePerSecond {
		err := tx.Exec(`UPDATE postern.receiver_throttles SET next_send_at = '-infinity', adaptive_rate = NULL WHERE receiver_id = ?`, after.ID).Error
		if err != nil {
			return err
		}
	}
	if after.Ordered && !before.IsSequential() {
		// Waiting retries return to their event's position in the queue, and keep their delay in locked_until.
		return tx.Exec(`
			UPDATE postern.queue SET locked_until = due_at, due_at = postern.accepted_at(id), changed_xid = pg_current_xact_id()
			WHERE receiver_id = ? AND (due_at > now() OR round_attempt_count > 0) AND lease IS NULL`, after.ID).Error
	}
	return nil
}
