package auth

import (
	"context"

	"gorm.io/gorm"

	"postern/models"
	"postern/models/audit"
	"postern/models/database"
)

// Member is a user with a role on a site.
type Member struct {
	UserID int64
	Email  string
	Role   models.Role
	Owner  bool
	// FromGroup marks a role that each single sign-on replaces.
	FromGroup bool
}

// ListMembers lists a site's members by email address.
func (s *Store) ListMembers(ctx context.Context, site models.Site) ([]Member, error) {
	var members []Member
	err := queryMembers(s.db.WithContext(ctx), site).Order("email").Find(&members).Error
	return members, err
}

func queryMembers(db *gorm.DB, site models.Site) *gorm.DB {
	return db.Model(&Member{}).Select("user_id, email, role, from_group, "+isOwnerSQL+" AS owner").
		Joins("JOIN postern.users ON users.id = user_id").Where("site_id = ?", site.ID)
}

func addMember(tx *gorm.DB, site models.Site, by models.Actor, user User, role models.Role) error {
	if err := site.CheckAccessGrantable(); err != nil {
		return err
	}
	if user.Owner {
		role = models.Admin
	}
	added := tx.Exec(`INSERT INTO postern.members VALUES (?, ?, ?) ON CONFLICT DO NOTHING`, site.ID, user.ID, role)
	if err := database.OrIfNoRows(added, models.NewError(models.Conflict, "already_member", "%s is a member of %s already. An admin can change the role on the Members page.", user.Email, site.Slug)); err != nil {
		return err
	}
	return audit.Record(tx, site, by, "member.added", user.Email, "as "+string(role))
}

// ChangeRole gives a member another role. For an admin, decisions must cover every key of ListManageKeys.
func (s *Store) ChangeRole(ctx context.Context, site models.Site, by Principal, userID int64, role models.Role, decisions KeyDecisions) error {
	defer s.keys.invalidate()
	role, err := models.ParseRole(string(role))
	if err != nil {
		return err
	}
	return s.db.Transaction(ctx, func(tx *gorm.DB) error {
		member, err := lockMember(tx, site, userID)
		if err != nil || member.Role == role {
			return err
		}
		if member.FromGroup {
			return models.NewError(models.Conflict, "role_from_group", "%s has this role from a group. Change their groups at the identity provider.", member.Email)
		}
		if err := prepareDemotion(tx, site, by, member, decisions); err != nil {
			return err
		}
		if err := tx.Exec(`UPDATE postern.members SET role = ? WHERE site_id = ? AND user_id = ?`, role, site.ID, userID).Error; err != nil {
			return err
		}
		return audit.Record(tx, site, by.Actor(), "member.updated", member.Email, "from "+string(member.Role)+" to "+string(role), audit.Compare("role", member.Role, role))
	})
}

// RemoveMember deletes a membership and keeps the account. decisions is as for ChangeRole.
func (s *Store) RemoveMember(ctx context.Context, site models.Site, by Principal, userID int64, decisions KeyDecisions) error {
	defer s.keys.invalidate()
	return s.db.Transaction(ctx, func(tx *gorm.DB) error {
		member, err := lockMember(tx, site, userID)
		if err != nil {
			return err
		}
		if err := prepareDemotion(tx, site, by, member, decisions); err != nil {
			return err
		}
		if err := tx.Delete(&Member{}, "site_id = ? AND user_id = ?", site.ID, userID).Error; err != nil {
			return err
		}
		return audit.Record(tx, site, by.Actor(), "member.removed", member.Email, "")
	})
}

// GetMember finds one of a site's members.
func (s *Store) GetMember(ctx context.Context, site models.Site, userID int64) (Member, error) {
	return getMember(s.db.WithContext(ctx), site, userID)
}

func getMember(db *gorm.DB, site models.Site, userID int64) (member Member, err error) {
	err = queryMembers(db, site).Take(&member, "user_id = ?", userID).Error
	return member, database.OrNotFound(err, "member")
}

// lockMembers serialises changes to a site's members, so that two admins cannot remove each other. It excludes
// lockUsers, so that no key or invitation escapes the removal of an owner.
func lockMembers(tx *gorm.DB, site models.Site) error {
	if err := tx.Exec(`SELECT pg_advisory_xact_lock_shared(hashtextextended('postern.users', 0))`).Error; err != nil {
		return err
	}
	return tx.Exec(`SELECT pg_advisory_xact_lock(hashtextextended('postern.members', ?))`, site.ID).Error
}

func lockMember(tx *gorm.DB, site models.Site, userID int64) (Member, error) {
	if err := lockMembers(tx, site); err != nil {
		return Member{}, err
	}
	return getMember(tx, site, userID)
}

// checkStillAdmin refuses an actor that is a user and has lost the admin role since the request was authorised.
// Its lock keeps a new key or invitation from escaping a concurrent prepareDemotion.
func checkStillAdmin(tx *gorm.DB, site models.Site, by models.Actor) error {
	if err := lockMembers(tx, site); err != nil {
		return err
	}
	var demoted bool
	err := tx.Raw(`
		SELECT EXISTS (SELECT FROM postern.users u WHERE email = ? AND NOT `+isOwnerSQL+`
		               AND NOT EXISTS (SELECT FROM postern.members WHERE site_id = ? AND user_id = u.id AND role = 'admin'))`,
		by, site.ID).Scan(&demoted).Error
	if err == nil && demoted {
		return models.NewError(models.Forbidden, "admin_role_lost", "You are no longer an admin of this site.")
	}
	return err
}

// prepareDemotion prepares for a member to lose their role. An admin's open invitations go too, or they could
// rejoin through one. Only an owner, who has access to every site, may leave a site without an admin.
func prepareDemotion(tx *gorm.DB, site models.Site, by Principal, member Member, decisions KeyDecisions) error {
	if member.Owner {
		return models.NewError(models.Conflict, "owner_role_fixed", "%s owns this installation, and is an admin of every site.", member.Email)
	}
	if member.Role != models.Admin {
		return nil
	}
	var admins int64
	if err := tx.Model(&Member{}).Where("site_id = ? AND role = ?", site.ID, models.Admin).Count(&admins).Error; err != nil {
		return err
	}
	if admins == 1 && !by.Owner {
		return models.NewError(models.Conflict, "last_admin", "%s is the only admin of this site. Make someone else an admin first.", member.Email)
	}
	keys, err := listManageKeys(tx.Where("site_id = ?", site.ID), member.Email)
	if err != nil {
		return err
	}
	if err := applyKeyDecisions(tx, by.Actor(), keys, decisions); err != nil {
		return err
	}
	return tx.Delete(&Link{}, "site_id = ? AND created_by = ?", site.ID, member.Email).Error
}
