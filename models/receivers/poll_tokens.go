package receivers

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"slices"
	"strings"

	"gorm.io/gorm"

	"postern/models"
	"postern/models/audit"
)

const pollTokenPrefix = "postern_poll_"

// ErrInvalidPollToken does not say whether the site or the receiver exists.
var ErrInvalidPollToken = models.NewError(models.Unauthorized, "invalid_poll_token", "Send this receiver's current poll_token as \"Authorization: Bearer TOKEN\". An API key cannot poll.")

// hashPollToken needs no salt or stretching: a token has 130 random bits.
func hashPollToken(token string) []byte {
	sum := sha256.Sum256([]byte(token))
	return sum[:]
}

// HasPollToken reports whether token is the current poll token of r.
func HasPollToken(r models.Receiver, token string) bool {
	return !r.DeletedAt.Valid && subtle.ConstantTimeCompare(r.PollTokenHash, hashPollToken(models.TrimInvisible(token))) == 1
}

func (d *draft) generatePollToken() {
	d.PollToken = pollTokenPrefix + strings.ToLower(rand.Text())
	d.PollTokenHash = hashPollToken(d.PollToken)
}

// ReplacePollToken revokes a polling receiver's token. The new one is in the result's PollToken, and is never shown again.
// A poll returns header values and template secrets, so the saved ones are withheld from the new token: whoever may
// replace it could otherwise read them.
func (s *Store) ReplacePollToken(ctx context.Context, site models.Site, by models.Actor, id models.ID) (models.Receiver, error) {
	return s.editReceiver(ctx, site, by, id, func(tx *gorm.DB, d *draft) error {
		if !d.IsPolling() {
			return models.NewError(models.Conflict, "receiver_not_polling", "Only a receiver with the transport poll has a poll token.")
		}
		d.generatePollToken()
		d.WithheldCredentials = d.listKeptValueFields(models.ReceiverInput{})
		return audit.RecordForReceiver(tx, by, d.Receiver, "poll_token.replaced", "")
	})
}

// releaseCredentials stops withholding the fields that input, which has been applied to d, enters again or removes.
func (d *draft) releaseCredentials(input models.ReceiverInput) {
	keptFields := d.listKeptValueFields(input)
	d.WithheldCredentials = slices.DeleteFunc(slices.Clone(d.WithheldCredentials), func(field string) bool { return !slices.Contains(keptFields, field) })
}

// isReleased reports whether field is withheld in before and not in after. That is a change even if its values are equal.
func isReleased(field string, before, after draft) bool {
	return slices.Contains(before.WithheldCredentials, field) && !slices.Contains(after.WithheldCredentials, field)
}

// CheckPollable returns an error if t may not fetch deliveries now.
func (t *Target) CheckPollable() error {
	if len(t.WithheldCredentials) > 0 {
		return models.NewError(models.Conflict, "credentials_withheld",
			"The poll token was replaced, and a saved credential never follows a new token. Deliveries wait until the extra headers and template secrets are entered again or removed.")
	}
	return t.CheckDeliverable(t.URL)
}

// AuthenticatePoller returns the receiver, if token is its poll token and slug names its site.
func (s *Store) AuthenticatePoller(ctx context.Context, slug string, id models.ID, token string) (*Target, error) {
	db := s.db.WithContext(ctx)
	var site models.Site
	slug = models.NormalizeSlug(slug)
	if err := db.Limit(1).Find(&site, "slug = ?", slug).Error; err != nil {
		return nil, err
	}
	receiver, err := FindReceiver(db, site, id)
	if models.IsKind(err, models.NotFound) || err == nil && !HasPollToken(receiver, token) {
		return nil, ErrInvalidPollToken
	} else if err != nil {
		return nil, err
	}
	return s.buildTarget(receiver, site.Slug)
}
