package auth_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/auth"
	"postern/models/modeltest"
)

func createManageKey(t *testing.T, d *modeltest.Database, by models.Actor) auth.APIKey {
	t.Helper()
	key, err := d.Auth.CreateKey(t.Context(), d.Main, by, "Portal", auth.ScopeManage)
	require.NoError(t, err)
	return key
}

// createGuests returns an unused portal link and the token of a portal session, both created with key.
func createGuests(t *testing.T, d *modeltest.Database, key auth.APIKey) (link auth.Link, sessionToken string) {
	t.Helper()
	access, err := d.Auth.AuthenticateKey(t.Context(), key.Token, "main")
	require.NoError(t, err)
	link, err = d.Auth.CreatePortalLinkWithKey(t.Context(), access, models.Admin, "first", auth.PortalOptions{})
	require.NoError(t, err)
	sessionToken, err = d.Auth.RedeemPortalLink(t.Context(), link, testClient)
	require.NoError(t, err)
	link, err = d.Auth.CreatePortalLinkWithKey(t.Context(), access, models.Admin, "second", auth.PortalOptions{})
	require.NoError(t, err)
	return link, sessionToken
}

func TestRevokeKey_EndsItsLinksAndSessions(t *testing.T) {
	t.Parallel()
	d, ctx := modeltest.NewDatabase(t), t.Context()
	siteKey, otherKey := createManageKey(t, d, modeltest.Actor), createManageKey(t, d, modeltest.Actor)
	allSitesKey, err := d.Auth.CreateAllSitesKey(ctx, models.CommandLine, "", auth.ScopeManage)
	require.NoError(t, err)
	otherLink, otherSession := createGuests(t, d, otherKey)

	for key, revoke := range map[*auth.APIKey]func() error{
		&siteKey:     func() error { return d.Auth.RevokeKey(ctx, d.Main, modeltest.Actor, siteKey.ID) },
		&allSitesKey: func() error { return d.Auth.RevokeAllSitesKey(ctx, allSitesKey.ID) },
	} {
		link, session := createGuests(t, d, *key)
		cachedAccess, err := d.Auth.AuthenticateKey(ctx, key.Token, "main")
		require.NoError(t, err)
		require.NoError(t, revoke())
		assertRefused(t, models.NotFound, getLink(t, d.Stores, link))
		assertSignedOut(t, d.Stores, session)
		_, err = d.Auth.CreatePortalLinkWithKey(ctx, cachedAccess, models.Admin, "late", auth.PortalOptions{})
		assertRefused(t, models.Unauthorized, err)
	}
	require.NoError(t, getLink(t, d.Stores, otherLink))
	_, err = d.Auth.GetPrincipal(ctx, otherSession)
	require.NoError(t, err)
}

func TestRevokeKey_EndsUnattributedGuestsInItsScope(t *testing.T) {
	t.Parallel()
	d, ctx := modeltest.NewDatabase(t), t.Context()
	for _, site := range []models.Site{d.Main, createSecondSite(t, d.Stores)} {
		createPortalLink(t, d.Stores, site)
		_, err := d.Auth.RedeemPortalLink(ctx, createPortalLink(t, d.Stores, site), testClient)
		require.NoError(t, err)
	}
	invitation := createInvitation(t, d.Stores, d.Main, modeltest.Actor)
	addUser(t, d.Stores, d.Main, "owner@example.com", models.Admin)
	signIn(t, d.Stores, "owner@example.com", goodPassword)
	countGuests := func() []int {
		return []int{d.CountRows("one_time_links WHERE kind = 'portal'"), d.CountRows("sessions WHERE user_id IS NULL")}
	}

	require.NoError(t, d.Auth.RevokeKey(ctx, d.Main, modeltest.Actor, createKey(t, d.Stores, d.Main).ID))
	assert.Equal(t, []int{2, 2}, countGuests(), "an emit key cannot create links")
	require.NoError(t, d.Auth.RevokeKey(ctx, d.Main, modeltest.Actor, createManageKey(t, d, modeltest.Actor).ID))
	assert.Equal(t, []int{1, 1}, countGuests())
	allSitesKey, err := d.Auth.CreateAllSitesKey(ctx, models.CommandLine, "", auth.ScopeManage)
	require.NoError(t, err)
	require.NoError(t, d.Auth.RevokeAllSitesKey(ctx, allSitesKey.ID))
	assert.Equal(t, []int{0, 0}, countGuests())
	assert.Equal(t, 1, d.CountRows("sessions"))
	require.NoError(t, getLink(t, d.Stores, invitation))
}

func TestDemotion_RequiresDecisionForEachManageKey(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"ChangeRole", "RemoveMember"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d, _, a, b := createTwoAdmins(t)
			demote := func(decisions auth.KeyDecisions) error {
				if name == "ChangeRole" {
					return d.Auth.ChangeRole(t.Context(), d.Main, a, b.UserID, models.Operator, decisions)
				}
				return d.Auth.RemoveMember(t.Context(), d.Main, a, b.UserID, decisions)
			}
			kept, revoked, unrelated := createManageKey(t, d, b.Actor()), createManageKey(t, d, b.Actor()), createManageKey(t, d, a.Actor())
			_, session := createGuests(t, d, revoked)

			for _, incomplete := range []auth.KeyDecisions{nil, {revoked.ID: auth.DecisionRevoke}, {revoked.ID: auth.DecisionRevoke, kept.ID: "maybe"}} {
				require.ErrorIs(t, demote(incomplete), auth.ErrKeyDecisionRequired)
			}
			_, err := d.Auth.AddUser(t.Context(), d.Main, models.CommandLine, b.Name, "", models.Viewer)
			assertRefused(t, models.Conflict, err)
			assert.Equal(t, 2, d.CountRows("members WHERE role = 'admin'"))
			require.NoError(t, authenticateKey(t, d.Stores, revoked, "main"))

			require.NoError(t, demote(auth.KeyDecisions{kept.ID: auth.DecisionKeep, revoked.ID: auth.DecisionRevoke, unrelated.ID: auth.DecisionRevoke}))
			require.NoError(t, authenticateKey(t, d.Stores, kept, "main"))
			require.NoError(t, authenticateKey(t, d.Stores, unrelated, "main"))
			assertRefused(t, models.Unauthorized, authenticateKey(t, d.Stores, revoked, "main"))
			assertSignedOut(t, d.Stores, session)

			// Requests that were authorised before the demotion.
			_, err = d.Auth.CreateKey(t.Context(), d.Main, b.Actor(), "", auth.ScopeManage)
			assertRefused(t, models.Forbidden, err)
			_, err = d.Auth.CreateInvitation(t.Context(), d.Main, b.Actor(), models.Admin, "b")
			assertRefused(t, models.Forbidden, err)
		})
	}
}
