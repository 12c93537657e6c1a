package auth

import (
	"cmp"
	"context"

	"gorm.io/gorm"

	"postern/models"
	"postern/models/database"
)

var errOwnerExists = models.NewError(models.Conflict, "owner_exists", "Postern is set up already. Sign in instead.")

var errOwnerInvited = models.NewError(models.Conflict, "owner_invited", "The owner is an admin of every site already. This invitation is still unused: send it to the person that it is for.")

// CreateOwner redeems a setup link to create the owner, and returns the token of their session.
func (s *Store) CreateOwner(ctx context.Context, link Link, email, password string, client ClientInfo) (token string, err error) {
	user, err := s.newUser(ctx, email, password)
	if err != nil {
		return "", err
	}
	err = s.redeemLink(ctx, link, SetupLink, func(tx *gorm.DB) error {
		if err := createUser(tx, &user); err != nil {
			return err
		}
		if !user.Owner {
			return errOwnerExists
		}
		token, err = createUserSession(tx, user, client, SessionLifetime)
		return err
	})
	return token, err
}

// AcceptInvitation redeems an invitation for someone who is signed out, and returns the token of their session.
// An address that has an account needs that account's password: an invitation never sets one.
func (s *Store) AcceptInvitation(ctx context.Context, link Link, email, password string, client ClientInfo) (token string, err error) {
	user, err := s.GetUser(ctx, email)
	if models.IsKind(err, models.NotFound) {
		user, err = s.newUser(ctx, email, password)
		user.EmailUnverified = true
	} else if err == nil {
		user, err = s.verifyPassword(ctx, email, password, client)
	}
	if err != nil {
		return "", err
	}
	err = s.redeemLink(ctx, link, InviteLink, func(tx *gorm.DB) error {
		if user.ID == 0 {
			if err := createUser(tx, &user); err != nil {
				return err
			}
		}
		if err := endGroupRoles(tx, user); err != nil {
			return err
		}
		if err := grantLinkRole(tx, link, user); err != nil {
			return err
		}
		token, err = createUserSession(tx, user, client, SessionLifetime)
		return err
	})
	return token, err
}

// AcceptInvitationAsUser redeems an invitation for a user who is signed in.
func (s *Store) AcceptInvitationAsUser(ctx context.Context, link Link, principal Principal) error {
	user, err := s.GetUser(ctx, principal.Name)
	if err != nil {
		return err
	}
	return s.redeemLink(ctx, link, InviteLink, func(tx *gorm.DB) error { return grantLinkRole(tx, link, user) })
}

// grantLinkRole gives user the role of a setup link or an invitation.
func grantLinkRole(tx *gorm.DB, link Link, user User) error {
	switch {
	case link.Kind == SetupLink:
		if owned, err := hasOwner(tx); err != nil || owned {
			return cmp.Or(err, error(errOwnerExists))
		}
		return grantInstallationRole(tx, link.CreatedBy, user, models.Owner)
	case link.Kind != InviteLink:
		return ErrLinkExpired
	case user.Owner:
		return errOwnerInvited
	case link.InstallationRole != "":
		return grantInstallationRole(tx, link.CreatedBy, user, link.InstallationRole)
	}
	return addMember(tx, link.Site, link.CreatedBy, user, link.Role)
}

// RedeemPortalLink redeems a portal link, and returns the token of the guest's session.
func (s *Store) RedeemPortalLink(ctx context.Context, link Link, client ClientInfo) (token string, err error) {
	err = s.redeemLink(ctx, link, PortalLink, func(tx *gorm.DB) error {
		token, err = createPortalSession(tx, link, client)
		return err
	})
	return token, err
}

// redeemLink deletes the link in the transaction that does its work: of two concurrent calls, one
// succeeds, and work that is refused leaves the link as it was.
func (s *Store) redeemLink(ctx context.Context, link Link, kind LinkKind, work func(tx *gorm.DB) error) error {
	return s.db.Transaction(ctx, func(tx *gorm.DB) error {
		// Removing an admin or an owner takes this lock before it deletes their links.
		if kind != PortalLink {
			if err := lockUsers(tx); err != nil {
				return err
			}
		}
		// Revocation locks the key and then its links. The same order here avoids a deadlock.
		if err := tx.Exec(`SELECT FROM postern.api_keys WHERE id = ? FOR KEY SHARE`, link.APIKeyID).Error; err != nil {
			return err
		}
		used := tx.Delete(&Link{}, "id = ? AND kind = ? AND expires_at > now()", link.ID, kind)
		if err := database.OrIfNoRows(used, ErrLinkExpired); err != nil {
			return err
		}
		return work(tx)
	})
}
