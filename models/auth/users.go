package auth

import (
	"context"
	"errors"
	"net/mail"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"
	"gorm.io/gorm"

	"postern/models"
	"postern/models/database"
)

// User is a person with an account.
type User struct {
	ID    int64
	Email string
	// PasswordHash is empty for an account that an identity created.
	PasswordHash string `json:"-"`
	// Owner and Observer are the installation roles that a person assigned. GroupRole is the one from a group, if any.
	Owner, Observer bool
	GroupRole       models.Role
	// EmailUnverified marks an account whose address nobody has checked: its holder typed it, or a provider has not verified it.
	EmailUnverified bool
	CreatedAt       time.Time
}

func foldEmail(email string) string {
	return norm.NFC.String(strings.ToLower(models.TrimInvisible(email)))
}

func normalizeEmail(email string) (string, error) {
	if _, err := normalizeLabel("email", email); err != nil {
		return "", err
	}
	email = foldEmail(email)
	if parsed, err := mail.ParseAddress(email); err != nil || parsed.Address != email {
		return "", models.InvalidField("email", "invalid_email", "Write the email address like name@example.com.")
	}
	return email, nil
}

// newUser does the slow hashing, so call it before a transaction and not within one.
func (s *Store) newUser(ctx context.Context, email, password string) (user User, err error) {
	if user.Email, err = normalizeEmail(email); err != nil {
		return User{}, models.JoinErrors(err, checkNewPassword(password))
	}
	user.PasswordHash, err = s.passwords.hash(ctx, password)
	return user, err
}

// createUser makes the first user the owner, unless that user came by a site's invitation.
func createUser(tx *gorm.DB, user *User) error {
	if err := lockUsers(tx); err != nil {
		return err
	}
	owned, err := hasOwner(tx)
	if err != nil {
		return err
	}
	user.Owner = !owned && !user.EmailUnverified
	if err := insertUser(tx, user); err != nil || !user.Owner {
		return err
	}
	return tx.Delete(&Link{}, "kind = ?", SetupLink).Error
}

func insertUser(tx *gorm.DB, user *User) error {
	err := tx.Create(user).Error
	if errors.Is(err, gorm.ErrDuplicatedKey) {
		return models.NewError(models.Conflict, "user_exists", "There is an account for %s already.", user.Email).WithField("email")
	}
	return err
}

func hasOwner(db *gorm.DB) (owned bool, err error) {
	err = db.Raw(`SELECT EXISTS (SELECT FROM postern.users WHERE ` + isOwnerSQL + `)`).Scan(&owned).Error
	return owned, err
}

// HasOwner reports whether the installation has been set up.
func (s *Store) HasOwner(ctx context.Context) (bool, error) { return hasOwner(s.db.WithContext(ctx)) }

// GetUser finds an account by its email address.
func (s *Store) GetUser(ctx context.Context, email string) (User, error) {
	var user User
	email, err := normalizeEmail(email)
	if err != nil {
		return user, models.NewNotFoundError("user")
	}
	err = s.db.WithContext(ctx).Take(&user, "email = ?", email).Error
	return user, database.OrNotFound(err, "user")
}

// AddUser gives someone a role on a site. The password is for a new account: an existing one keeps its own.
func (s *Store) AddUser(ctx context.Context, site models.Site, by models.Actor, email, password string, role models.Role) (User, error) {
	role, err := models.ParseRole(string(role))
	if err != nil {
		return User{}, err
	}
	user, err := s.getOrDraftVerifiedUser(ctx, email, password)
	if err != nil {
		return User{}, err
	}
	err = s.db.Transaction(ctx, func(tx *gorm.DB) error {
		if user.ID == 0 {
			if err := createUser(tx, &user); err != nil {
				return err
			}
		}
		return addMember(tx, site, by, user, role)
	})
	return user, err
}

// getOrDraftVerifiedUser returns the account with that address, or else an unsaved one with password.
func (s *Store) getOrDraftVerifiedUser(ctx context.Context, email, password string) (User, error) {
	user, err := s.GetUser(ctx, email)
	if models.IsKind(err, models.NotFound) {
		user, err = s.newUser(ctx, email, password)
	}
	if err != nil {
		return User{}, err
	}
	// Without this, one site's admin could register a colleague's address and gain the sites later granted to it.
	if user.EmailUnverified {
		return User{}, models.NewError(models.Conflict, "email_unverified", "The account %s was made from an invitation, so it may not belong to that address's holder. "+
			"Send them an invitation from the Members page, or reset the account's password first.", user.Email)
	}
	return user, nil
}

// ResetPassword replaces a lost password, ends the account's sessions and resets its login attempt count. It unlinks
// the account's identities, which whoever held the old password may have linked.
func (s *Store) ResetPassword(ctx context.Context, email, password string) error {
	user, err := s.GetUser(ctx, email)
	if err != nil {
		return err
	}
	hash, err := s.passwords.hash(ctx, password)
	if err != nil {
		return err
	}
	return s.db.Transaction(ctx, func(tx *gorm.DB) error {
		if err := lockUsers(tx); err != nil {
			return err
		}
		if err := unlinkIdentities(tx, user); err != nil {
			return err
		}
		if err := tx.Exec(`UPDATE postern.users SET password_hash = ?, email_unverified = false WHERE id = ?`, hash, user.ID).Error; err != nil {
			return err
		}
		if err := tx.Exec(`DELETE FROM postern.login_attempts WHERE account = $1`, hashToken(user.Email)).Error; err != nil {
			return err
		}
		return tx.Delete(&Session{}, "user_id = ?", user.ID).Error
	})
}

// ChangePassword replaces the principal's password and ends their other sessions.
func (s *Store) ChangePassword(ctx context.Context, principal Principal, current, password string, client ClientInfo) error {
	wrong := models.InvalidField("current", "wrong_current_password", "That is not your current password.")
	user, err := s.verifyPassword(ctx, principal.Name, current, client)
	if errors.Is(err, errWrongPassword) {
		return models.JoinErrors(wrong, checkNewPassword(password))
	} else if err != nil {
		return err
	}
	hash, err := s.passwords.hash(ctx, password)
	if err != nil {
		return err
	}
	return s.db.Transaction(ctx, func(tx *gorm.DB) error {
		changed := tx.Exec(`UPDATE postern.users SET password_hash = ? WHERE id = ? AND password_hash = ?`, hash, principal.UserID, user.PasswordHash)
		if err := database.OrIfNoRows(changed, wrong); err != nil {
			return err
		}
		return tx.Delete(&Session{}, "user_id = ? AND id <> ?", user.ID, principal.SessionID).Error
	})
}
