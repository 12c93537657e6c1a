package auth

import (
	"context"
	"strings"

	"gorm.io/gorm"

	"postern/models"
	"postern/models/database"
)

// Identity is a person whom an OpenID Connect provider has authenticated. Only Issuer and Subject identify them.
type Identity struct {
	Issuer, Subject string
	Email           string
	IsEmailVerified bool
	GroupRoles      []GroupRole
}

var (
	errIdentityNotAdmitted = models.NewError(models.Forbidden, "identity_not_admitted", "You have no role here. Ask an admin for an invitation, and open its link.")
	errIdentityLinked      = models.NewError(models.Conflict, "identity_linked", "This identity belongs to another account, or this account has an identity already.")
)

// SignInWithIdentity returns the token of a new session, and replaces the account's roles from groups. link is a setup
// link or an invitation to redeem, or nil. An unknown identity needs a link or a role from a group.
func (s *Store) SignInWithIdentity(ctx context.Context, identity Identity, link *Link, client ClientInfo) (token string, err error) {
	signIn := func(tx *gorm.DB) error {
		user, err := admitIdentity(tx, identity, link)
		if err != nil {
			return err
		}
		var hasRole bool
		err = tx.Raw(`SELECT `+isOwnerSQL+` OR `+isObserverSQL+` OR EXISTS (SELECT FROM postern.members WHERE user_id = u.id)
			FROM postern.users u WHERE id = ?`, user.ID).Scan(&hasRole).Error
		if err != nil || !hasRole {
			return err // without an error, the transaction commits the end of the roles
		}
		token, err = createUserSession(tx, user, client, identitySessionLifetime)
		return err
	}
	if link == nil {
		err = s.db.Transaction(ctx, signIn)
	} else {
		err = s.redeemLink(ctx, *link, link.Kind, signIn)
	}
	if err == nil && token == "" {
		return "", errIdentityNotAdmitted
	}
	return token, err
}

// admitIdentity returns the identity's account, with the roles of its groups and of link.
func admitIdentity(tx *gorm.DB, identity Identity, link *Link) (user User, err error) {
	if err := lockUsers(tx); err != nil {
		return User{}, err
	}
	roles, err := resolveGroupRoles(tx, identity.GroupRoles)
	if err != nil {
		return User{}, err
	}
	err = tx.Find(&user, "id = (SELECT user_id FROM postern.identities WHERE issuer = ? AND subject = ?)", identity.Issuer, identity.Subject).Error
	switch {
	case err != nil:
		return User{}, err
	case user.ID == 0 && link == nil && roles.isEmpty():
		return User{}, errIdentityNotAdmitted
	case user.ID == 0:
		if user, err = registerIdentity(tx, identity); err != nil {
			return User{}, err
		}
	}
	if link != nil {
		if err := grantLinkRole(tx, *link, user); err != nil {
			return User{}, err
		}
	}
	if err := replaceGroupRoles(tx, user, roles); err != nil || roles.isEmpty() {
		return user, err
	}
	return user, shortenSessions(tx, user)
}

// shortenSessions limits the user's sessions to identitySessionLifetime. Roles from groups apply to all of them, so an
// earlier session by password would otherwise keep those roles for SessionLifetime.
func shortenSessions(tx *gorm.DB, user User) error {
	return tx.Exec(`UPDATE postern.sessions SET expires_at = least(expires_at, now() + make_interval(secs => ?)) WHERE user_id = ?`,
		identitySessionLifetime.Seconds(), user.ID).Error
}

// registerIdentity links identity to a new account or, if both sides have verified the address, to the existing one.
func registerIdentity(tx *gorm.DB, identity Identity) (user User, err error) {
	email, err := normalizeEmail(identity.Email)
	if err != nil {
		return User{}, models.NewError(models.Forbidden, "identity_email_required", "The identity provider gave no valid email address, which a new account needs.")
	}
	isVerified := identity.IsEmailVerified && email == lowerASCII(identity.Email)
	if err := tx.Find(&user, "email = ?", email).Error; err != nil {
		return User{}, err
	}
	if user.ID == 0 {
		user = User{Email: email, EmailUnverified: !isVerified}
		if err := insertUser(tx, &user); err != nil {
			return User{}, err
		}
	} else if !isVerified || user.EmailUnverified {
		return User{}, models.NewError(models.Conflict, "identity_email_unverified",
			"There is an account for %s already, and the address is not verified on both sides. Sign in to it, and link your identity on the Account page.", email)
	}
	return user, insertIdentity(tx, identity, user.ID)
}

// lowerASCII leaves other letters alone: foldEmail maps U+212A KELVIN SIGN to k, which is another mailbox.
func lowerASCII(text string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, text)
}

func insertIdentity(tx *gorm.DB, identity Identity, userID int64) error {
	return database.OrIfNoRows(tx.Exec(`INSERT INTO postern.identities (issuer, subject, user_id) VALUES (?, ?, ?) ON CONFLICT DO NOTHING`,
		identity.Issuer, identity.Subject, userID), errIdentityLinked)
}

// LinkIdentity lets identity sign in to the principal's account. Roles from groups apply from that sign-in.
func (s *Store) LinkIdentity(ctx context.Context, principal Principal, identity Identity) error {
	return s.db.Transaction(ctx, func(tx *gorm.DB) error {
		// ResetPassword holds this lock, so a session that it ends cannot link an identity afterwards.
		if err := lockUsers(tx); err != nil {
			return err
		}
		if err := database.OrIfNoRows(tx.Exec(`SELECT FROM postern.sessions WHERE id = ?`, principal.SessionID), ErrSessionRequired); err != nil {
			return err
		}
		return insertIdentity(tx, identity, principal.UserID)
	})
}

// ListIdentityIssuers lists the issuers of the identities that are linked to the principal's account.
func (s *Store) ListIdentityIssuers(ctx context.Context, principal Principal) (issuers []string, err error) {
	err = s.db.WithContext(ctx).Raw(`SELECT issuer FROM postern.identities WHERE user_id = ? ORDER BY issuer`, principal.UserID).Scan(&issuers).Error
	return issuers, err
}

func hasIdentity(db *gorm.DB, userID int64) (exists bool, err error) {
	err = db.Raw(`SELECT EXISTS (SELECT FROM postern.identities WHERE user_id = ?)`, userID).Scan(&exists).Error
	return exists, err
}

// unlinkIdentities also ends the roles from their groups.
func unlinkIdentities(tx *gorm.DB, user User) error {
	if err := endGroupRoles(tx, user); err != nil {
		return err
	}
	return tx.Exec(`DELETE FROM postern.identities WHERE user_id = ?`, user.ID).Error
}
