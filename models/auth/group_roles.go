package auth

import (
	"slices"

	"gorm.io/gorm"

	"postern/models"
	"postern/models/audit"
)

// GroupRole is a role that an identity has through one of its groups.
type GroupRole struct {
	// Site is a slug, or empty for an installation role.
	Site string
	Role models.Role
}

// resolvedGroupRoles holds the highest role for the installation and for each site ID.
type resolvedGroupRoles struct {
	installation models.Role
	bySite       map[int64]models.Role
}

func (r resolvedGroupRoles) isEmpty() bool { return r.installation == "" && len(r.bySite) == 0 }

// resolveGroupRoles ignores a role on a site that does not exist.
func resolveGroupRoles(tx *gorm.DB, roles []GroupRole) (resolvedGroupRoles, error) {
	resolved := resolvedGroupRoles{bySite: map[int64]models.Role{}}
	for _, role := range roles {
		if role.Site == "" {
			if resolved.installation != models.Owner {
				resolved.installation = role.Role
			}
			continue
		}
		var site models.Site
		if err := tx.Find(&site, "slug = ? AND slug <> ?", role.Site, models.OperatorSlug).Error; err != nil {
			return resolved, err
		}
		if site.ID != 0 && !resolved.bySite[site.ID].Includes(role.Role) {
			resolved.bySite[site.ID] = role.Role
		}
	}
	return resolved, nil
}

// replaceGroupRoles makes roles the user's only roles from groups, and deletes the open links that the user may no
// longer create. It leaves assigned roles as they are. It requires lockUsers.
func replaceGroupRoles(tx *gorm.DB, user User, roles resolvedGroupRoles) error {
	previousKeys, err := listAdministeredKeys(tx, user)
	if err != nil {
		return err
	}
	if err := replaceGroupInstallationRole(tx, user, roles.installation); err != nil {
		return err
	}
	if err := replaceGroupMemberships(tx, user, roles.bySite); err != nil {
		return err
	}
	if err := adjustKeyScopes(tx, user, previousKeys); err != nil {
		return err
	}
	if err := endFormerOwnerGuests(tx, user); err != nil {
		return err
	}
	return tx.Exec(`
		DELETE FROM postern.one_time_links l USING postern.users u
		WHERE u.id = ? AND l.created_by = u.email AND NOT `+isOwnerSQL+`
		  AND NOT EXISTS (SELECT FROM postern.members m WHERE m.user_id = u.id AND m.site_id = l.site_id AND m.role = 'admin')`, user.ID).Error
}

func replaceGroupInstallationRole(tx *gorm.DB, user User, role models.Role) error {
	var previous models.Role
	if err := tx.Raw(`SELECT group_role FROM postern.users WHERE id = ?`, user.ID).Row().Scan(&previous); err != nil || previous == role {
		return err
	}
	if err := tx.Exec(`UPDATE postern.users SET group_role = ? WHERE id = ?`, role, user.ID).Error; err != nil {
		return err
	}
	if previous != "" {
		if err := recordInstallationChange(tx, models.Automatic, "member.removed", user.Email, previous); err != nil {
			return err
		}
	}
	if role == "" {
		return nil
	}
	return recordInstallationChange(tx, models.Automatic, "member.added", user.Email, role)
}

func replaceGroupMemberships(tx *gorm.DB, user User, rolesBySite map[int64]models.Role) error {
	type membership struct {
		SiteID int64
		Role   models.Role
	}
	var current []membership
	if err := tx.Raw(`SELECT site_id, role FROM postern.members WHERE user_id = ? AND from_group`, user.ID).Scan(&current).Error; err != nil {
		return err
	}
	for _, outdated := range slices.DeleteFunc(current, func(m membership) bool { return rolesBySite[m.SiteID] == m.Role }) {
		if err := tx.Delete(&Member{}, "site_id = ? AND user_id = ?", outdated.SiteID, user.ID).Error; err != nil {
			return err
		}
		if err := audit.Record(tx, models.Site{ID: outdated.SiteID}, models.Automatic, "member.removed", user.Email, ""); err != nil {
			return err
		}
	}
	for siteID, role := range rolesBySite {
		added := tx.Exec(`INSERT INTO postern.members (site_id, user_id, role, from_group) VALUES (?, ?, ?, true) ON CONFLICT DO NOTHING`, siteID, user.ID, role)
		if added.Error != nil {
			return added.Error
		}
		if added.RowsAffected == 0 {
			continue
		}
		if err := audit.Record(tx, models.Site{ID: siteID}, models.Automatic, "member.added", user.Email, "as "+string(role)); err != nil {
			return err
		}
	}
	return nil
}

// endGroupRoles is for a sign-in by password, which proves no group and would otherwise keep a role for ever.
func endGroupRoles(tx *gorm.DB, user User) error {
	if isLinked, err := hasIdentity(tx, user.ID); err != nil || !isLinked {
		return err
	}
	if err := lockUsers(tx); err != nil {
		return err
	}
	return replaceGroupRoles(tx, user, resolvedGroupRoles{})
}
