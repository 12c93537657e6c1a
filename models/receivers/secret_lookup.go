package receivers

import (
	"context"

	"postern/models"
)

// HasSecret reports whether secret is the receiver's current or staged one. A deleted receiver has neither.
// If secret is a result of PackPollToken, each of its parts must be current.
func (s *Store) HasSecret(ctx context.Context, site models.Site, id models.ID, secret string) (bool, error) {
	receiver, err := s.GetReceiverIncludingDeleted(ctx, site, id)
	if err != nil || receiver.DeletedAt.Valid {
		return false, err
	}
	if secret = receiver.UnpackPollToken(secret); receiver.PollToken != "" {
		if isCurrent := HasPollToken(receiver, receiver.PollToken); !isCurrent || secret == "" {
			return isCurrent, nil
		}
	}
	stored, err := decryptCredentials(s.db.SecretCipher, receiver)
	return err == nil && (stored.Secret == secret || stored.Staged == secret), err
}
