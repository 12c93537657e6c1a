package auth_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/auth"
	"postern/models/modeltest"
	"postern/models/testsupport"
)

func TestSignInWithIdentity_KeyScopeFollowsCreatorsGroupRole(t *testing.T) {
	for _, groupRole := range []auth.GroupRole{{Site: "main", Role: models.Admin}, {Role: models.Owner}} {
		t.Run(string(groupRole.Role), func(t *testing.T) {
			d := modeltest.NewParallelDatabase(t)
			const creator = "sre@example.com"
			signInWithRoles := func(roles ...auth.GroupRole) error {
				identity := auth.Identity{Issuer: "https://id.example.com", Subject: "1", Email: creator, GroupRoles: roles}
				_, err := d.Auth.SignInWithIdentity(t.Context(), identity, nil, testClient)
				return err
			}
			getAccess := func(key auth.APIKey) auth.KeyAccess {
				access, err := d.Auth.AuthenticateKey(t.Context(), key.Token, "main")
				require.NoError(t, err)
				return access
			}
			// The key stays in use, so the change must also reach its cached result.
			waitForScope := func(key auth.APIKey, expected auth.Scope) {
				testsupport.WaitUntil(t, "the scope "+string(expected), func() bool { return getAccess(key).Scope == expected })
			}
			require.NoError(t, signInWithRoles(groupRole))
			manageKey, unrelatedKey := createManageKey(t, d, creator), createManageKey(t, d, models.CommandLine)
			emitKey, err := d.Auth.CreateKey(t.Context(), d.Main, creator, "", auth.ScopeEmit)
			require.NoError(t, err)
			var links [2]auth.Link
			for i := range links {
				links[i], err = d.Auth.CreatePortalLinkWithKey(t.Context(), getAccess(manageKey), models.Admin, "Guest", auth.PortalOptions{})
				require.NoError(t, err)
			}
			guestToken, err := d.Auth.RedeemPortalLink(t.Context(), links[0], testClient)
			require.NoError(t, err)
			require.NoError(t, signInWithRoles(groupRole))
			d.Auth.InvalidateKeyCache()
			require.Equal(t, auth.ScopeManage, getAccess(manageKey).Scope)
			require.Equal(t, auth.ScopeManage, getAccess(unrelatedKey).Scope)

			assertRefused(t, models.Forbidden, signInWithRoles())
			require.NoError(t, signInWithRoles(auth.GroupRole{Site: "main", Role: models.Operator}))
			waitForScope(manageKey, auth.ScopeEmit)
			assert.Equal(t, auth.ScopeManage, getAccess(unrelatedKey).Scope)
			assert.Equal(t, 1, d.CountRows("audit_entries WHERE action = 'key.reduced'"))
			require.ErrorIs(t, getLink(t, d.Stores, links[1]), auth.ErrLinkExpired)
			_, err = d.Auth.GetPrincipal(t.Context(), guestToken)
			assertRefused(t, models.Unauthorized, err)

			require.NoError(t, signInWithRoles(groupRole))
			waitForScope(manageKey, auth.ScopeManage)
			assert.Equal(t, auth.ScopeEmit, getAccess(emitKey).Scope)
			assert.Equal(t, 1, d.CountRows("audit_entries WHERE action = 'key.restored'"))
		})
	}
}
