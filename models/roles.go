package models

import (
	"slices"
	"strings"
)

// Role is a permission level on a site. Each role includes those before it.
type Role string

// The roles.
const (
	Viewer   Role = "viewer"   // reads
	Operator Role = "operator" // also resends and tests
	Admin    Role = "admin"    // also edits receivers, API keys and members
)

// The installation roles. They apply to all sites, and are not in Roles.
const (
	Observer Role = "observer" // a viewer of every site but the reserved one
	Owner    Role = "owner"    // an admin of every site, who also manages the installation
)

// ParseInstallationRole is ParseRole for Observer and Owner.
func ParseInstallationRole(text string) (Role, error) {
	role := Role(strings.ToLower(TrimInvisible(text)))
	if role != Observer && role != Owner {
		return "", InvalidField("role", "invalid_installation_role", "The role must be observer or owner.")
	}
	return role, nil
}

// Roles lists the roles in ascending order of privilege.
var Roles = []Role{Viewer, Operator, Admin}

// ParseRole parses text, ignoring case and surrounding whitespace.
func ParseRole(text string) (Role, error) {
	role := Role(strings.ToLower(TrimInvisible(text)))
	if !slices.Contains(Roles, role) {
		return "", InvalidField("role", "invalid_role", "The role must be viewer, operator or admin.")
	}
	return role, nil
}

// Includes reports whether r has every permission of required. An unknown role is never included.
func (r Role) Includes(required Role) bool {
	return slices.Contains(Roles[:slices.Index(Roles, r)+1], required)
}
