package oidc

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"postern/models"
	"postern/models/auth"
)

// GroupMapping gives a role to the members of a provider's group.
type GroupMapping struct {
	Group string
	auth.GroupRole
}

// UnmarshalText parses GROUP=owner, GROUP=observer or GROUP=SITE:ROLE. GROUP may contain "=", as an LDAP name does.
func (m *GroupMapping) UnmarshalText(text []byte) (err error) {
	group, target, found := strings.CutLast(string(text), "=")
	*m = GroupMapping{Group: strings.TrimSpace(group)}
	site, role, hasSite := strings.Cut(target, ":")
	if hasSite {
		m.Site = models.NormalizeSlug(site)
		m.Role, err = models.ParseRole(role)
	} else {
		m.Role, err = models.ParseInstallationRole(target)
	}
	if err != nil || !found || m.Group == "" || hasSite && m.Site == "" {
		return fmt.Errorf("%q is not GROUP=owner, GROUP=observer or GROUP=SITE:ROLE, where ROLE is viewer, operator or admin", text)
	}
	if m.Site == models.OperatorSlug {
		return fmt.Errorf("%q names the site %s, which only owners can open", text, m.Site)
	}
	return nil
}

func mapGroups(mappings []GroupMapping, groupsClaim json.RawMessage) (roles []auth.GroupRole, err error) {
	if len(mappings) == 0 {
		return nil, nil
	}
	groups, err := parseGroups(groupsClaim)
	if err != nil {
		return nil, err
	}
	for _, mapping := range mappings {
		if slices.Contains(groups, mapping.Group) {
			roles = append(roles, mapping.GroupRole)
		}
	}
	return roles, nil
}
