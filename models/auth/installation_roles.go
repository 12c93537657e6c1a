package auth

import (
	"context"

	"gorm.io/gorm"

	"postern/models"
	"postern/models/audit"
	"postern/models/database"
)

// GetInstallationRole returns the higher of the assigned role and the one from a group, or "".
func (u User) GetInstallationRole() models.Role {
	switch {
	case u.Owner:
		return models.Owner
	case u.Observer && u.GroupRole == "":
		return models.Observer
	}
	return u.GroupRole
}

// lockUsers serialises changes to accounts and installation roles. It also excludes every holder of lockMembers.
func lockUsers(tx *gorm.DB) error {
	return tx.Exec(`SELECT pg_advisory_xact_lock(hashtextextended('postern.users', 0))`).Error
}

// recordInstallationChange writes to the audit of the reserved site, which only owners can read.
func recordInstallationChange(tx *gorm.DB, by models.Actor, action, subject string, role models.Role) error {
	return audit.RecordForInstallation(tx, by, audit.AuditEntry{Action: action, Subject: subject, Detail: "as " + string(role)})
}

// ListInstallationUsers lists the owners and observers by email address.
func (s *Store) ListInstallationUsers(ctx context.Context) (users []User, err error) {
	err = s.db.WithContext(ctx).Order("email").Find(&users, isOwnerSQL+" OR "+isObserverSQL).Error
	return users, err
}

// AddInstallationUser is AddUser for the role models.Owner or models.Observer.
func (s *Store) AddInstallationUser(ctx context.Context, by models.Actor, email, password string, role models.Role) (User, error) {
	role, err := models.ParseInstallationRole(string(role))
	if err != nil {
		return User{}, err
	}
	user, err := s.getOrDraftVerifiedUser(ctx, email, password)
	if err != nil {
		return User{}, err
	}
	err = s.db.Transaction(ctx, func(tx *gorm.DB) error {
		if err := lockUsers(tx); err != nil {
			return err
		}
		if user.ID == 0 {
			if err := insertUser(tx, &user); err != nil {
				return err
			}
		}
		return grantInstallationRole(tx, by, user, role)
	})
	return user, err
}

// grantInstallationRole requires lockUsers. It never demotes an owner, which would bypass RemoveInstallationUser.
func grantInstallationRole(tx *gorm.DB, by models.Actor, user User, role models.Role) error {
	isOwner := role == models.Owner
	granted := tx.Exec(`UPDATE postern.users SET owner = $1, observer = NOT $1 WHERE id = $2 AND NOT owner AND ($1 OR NOT observer)`, isOwner, user.ID)
	if err := database.OrIfNoRows(granted, models.NewError(models.Conflict, "installation_role_held", "%s has this role or a higher one already.", user.Email)); err != nil {
		return err
	}
	if isOwner {
		if err := tx.Delete(&Link{}, "kind = ?", SetupLink).Error; err != nil {
			return err
		}
	}
	return recordInstallationChange(tx, by, "member.added", user.Email, role)
}

// CreateInstallationInvitation is CreateInvitation for the role models.Owner or models.Observer.
func (s *Store) CreateInstallationInvitation(ctx context.Context, by models.Actor, role models.Role, name string) (Link, error) {
	role, roleErr := models.ParseInstallationRole(string(role))
	name, nameErr := normalizeLinkName(name)
	if err := models.JoinErrors(roleErr, nameErr); err != nil {
		return Link{}, err
	}
	link := Link{Kind: InviteLink, Role: models.Viewer, InstallationRole: role, Name: name, CreatedBy: by}
	err := s.db.Transaction(ctx, func(tx *gorm.DB) error {
		// The zero site has no members, so only an owner passes.
		if err := checkStillAdmin(tx, models.Site{}, by); err != nil {
			return err
		}
		if err := link.insert(tx); err != nil {
			return err
		}
		return recordInstallationChange(tx, by, "invitation.created", name, role)
	})
	return link, err
}

// ListInstallationInvitations lists the open invitations to an installation role.
func (s *Store) ListInstallationInvitations(ctx context.Context) ([]Link, error) {
	return listOpenInvitations(s.db.WithContext(ctx).Where("site_id IS NULL"))
}

// RevokeInstallationInvitation deletes an open invitation to an installation role.
func (s *Store) RevokeInstallationInvitation(ctx context.Context, by models.Actor, id models.ID) error {
	return s.db.Transaction(ctx, func(tx *gorm.DB) error {
		var link Link
		revoked := tx.Raw(`DELETE FROM postern.one_time_links WHERE id = ? AND installation_role <> '' RETURNING name, installation_role`, id).Scan(&link)
		if err := database.OrIfNoRows(revoked, errInvitationEnded); err != nil {
			return err
		}
		return recordInstallationChange(tx, by, "invitation.revoked", link.Name, link.InstallationRole)
	})
}

// GetInstallationUser finds an owner or an observer.
func (s *Store) GetInstallationUser(ctx context.Context, userID int64) (User, error) {
	return getInstallationUser(s.db.WithContext(ctx), userID)
}

func getInstallationUser(db *gorm.DB, userID int64) (user User, err error) {
	found := db.Find(&user, "id = ? AND ("+isOwnerSQL+" OR "+isObserverSQL+")", userID)
	return user, database.OrIfNoRows(found, models.NewError(models.NotFound, "no_installation_role", "That user is neither an owner nor an observer."))
}

// ListOwnerManageKeys is ListManageKeys for every site.
func (s *Store) ListOwnerManageKeys(ctx context.Context, user User) ([]APIKey, error) {
	return listOwnerManageKeys(s.db.WithContext(ctx), user)
}

func listOwnerManageKeys(db *gorm.DB, user User) ([]APIKey, error) {
	return listManageKeys(db.Where("site_id IN (SELECT id FROM postern.sites WHERE deleted_at IS NULL)"), user.Email)
}

// RemoveInstallationUser ends a user's installation role and keeps the account. An owner also loses every membership
// and open link, and decisions must cover every key of ListOwnerManageKeys.
func (s *Store) RemoveInstallationUser(ctx context.Context, by models.Actor, userID int64, decisions KeyDecisions) error {
	defer s.keys.invalidate()
	return s.db.Transaction(ctx, func(tx *gorm.DB) error {
		if err := lockUsers(tx); err != nil {
			return err
		}
		user, err := getInstallationUser(tx, userID)
		if err != nil {
			return err
		}
		if user.GetInstallationRole() == models.Owner {
			if err := prepareOwnerRemoval(tx, by, user, decisions); err != nil {
				return err
			}
		}
		if err := tx.Exec(`UPDATE postern.users SET owner = false, observer = false, group_role = '' WHERE id = ?`, user.ID).Error; err != nil {
			return err
		}
		if err := endFormerOwnerGuests(tx, user); err != nil {
			return err
		}
		return recordInstallationChange(tx, by, "member.removed", user.Email, user.GetInstallationRole())
	})
}

// prepareOwnerRemoval lets only an assigned owner succeed an assigned owner, because a role from a group can end at any sign-in.
func prepareOwnerRemoval(tx *gorm.DB, by models.Actor, user User, decisions KeyDecisions) error {
	var successorCount int64
	if err := tx.Model(&User{}).Where("id <> ? AND (owner OR group_role = 'owner' AND NOT ?)", user.ID, user.Owner).Count(&successorCount).Error; err != nil {
		return err
	}
	if successorCount == 0 {
		return models.NewError(models.Conflict, "last_owner", "%s is the last owner. Add another first: an owner by group does not count.", user.Email)
	}
	if err := checkStillAdmin(tx, models.Site{}, by); err != nil {
		return err
	}
	keys, err := listOwnerManageKeys(tx, user)
	if err != nil {
		return err
	}
	if err := applyKeyDecisions(tx, by, keys, decisions); err != nil {
		return err
	}
	var siteIDs []int64
	if err := tx.Raw(`DELETE FROM postern.members WHERE user_id = ? RETURNING site_id`, user.ID).Scan(&siteIDs).Error; err != nil {
		return err
	}
	for _, siteID := range siteIDs {
		if err := audit.Record(tx, models.Site{ID: siteID}, by, "member.removed", user.Email, ""); err != nil {
			return err
		}
	}
	return tx.Delete(&Link{}, "created_by = ?", user.Email).Error
}
