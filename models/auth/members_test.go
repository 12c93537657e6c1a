package auth_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/auth"
	"postern/models/modeltest"
)

// createTwoAdmins makes the owner, who is no member, and two admins of the site main.
func createTwoAdmins(t *testing.T) (d *modeltest.Database, owner, a, b auth.Principal) {
	d = modeltest.NewDatabase(t)
	d.Exec(`INSERT INTO postern.users (email, password_hash, owner, email_unverified)
		VALUES ('owner@example.com', '', true, false), ('a@example.com', '', false, false), ('b@example.com', '', false, false)`)
	principal := func(user auth.User) auth.Principal { return auth.Principal{UserID: user.ID, Name: user.Email} }
	return d, auth.Principal{UserID: 1, Name: "owner@example.com", Owner: true},
		principal(addUser(t, d.Stores, d.Main, "a@example.com", models.Admin)),
		principal(addUser(t, d.Stores, d.Main, "b@example.com", models.Admin))
}

func TestDemotion_KeepsLastAdmin(t *testing.T) {
	t.Parallel()
	d, owner, a, b := createTwoAdmins(t)
	results := make(chan error)
	go func() { results <- d.Auth.RemoveMember(t.Context(), d.Main, a, b.UserID, nil) }()
	go func() { results <- d.Auth.ChangeRole(t.Context(), d.Main, b, a.UserID, models.Viewer, nil) }()
	assert.NotEqual(t, models.IsKind(<-results, models.Conflict), models.IsKind(<-results, models.Conflict))
	assert.Equal(t, 1, d.CountRows("members WHERE role = 'admin'"))

	members, err := d.Auth.ListMembers(t.Context(), d.Main)
	require.NoError(t, err)
	for _, member := range members {
		assert.NoError(t, d.Auth.RemoveMember(t.Context(), d.Main, owner, member.UserID, nil), "the owner can always get in")
	}
}

func TestDemotion_RefusesOwner(t *testing.T) {
	t.Parallel()
	d, owner, a, _ := createTwoAdmins(t)
	addUser(t, d.Stores, d.Main, owner.Name, models.Viewer)
	assertRefused(t, models.Conflict, d.Auth.ChangeRole(t.Context(), d.Main, a, owner.UserID, models.Viewer, nil))
	assertRefused(t, models.Conflict, d.Auth.RemoveMember(t.Context(), d.Main, a, owner.UserID, nil))
}

func TestDemotion_DeletesOpenInvitations(t *testing.T) {
	t.Parallel()
	d, _, a, b := createTwoAdmins(t)
	kept, lost := createInvitation(t, d.Stores, d.Main, a.Actor()), createInvitation(t, d.Stores, d.Main, b.Actor())
	require.NoError(t, d.Auth.ChangeRole(t.Context(), d.Main, a, b.UserID, models.Operator, nil))

	assert.NoError(t, getLink(t, d.Stores, kept))
	assertRefused(t, models.NotFound, getLink(t, d.Stores, lost))
	entries, err := d.Audit.ListEntries(t.Context(), d.Main, models.Paging{Limit: 1})
	require.NoError(t, err)
	entry := entries.Items[0]
	assert.Equal(t, []string{a.Name, "member.updated", b.Name, "from admin to operator"},
		[]string{string(entry.Actor), entry.Action, entry.Subject, entry.Detail})
}

func TestStore_RefusesChangesAcrossSites(t *testing.T) {
	t.Parallel()
	d, _, a, b := createTwoAdmins(t)
	second, ctx := createSecondSite(t, d.Stores), t.Context()
	token, err := d.Auth.RedeemPortalLink(ctx, createPortalLink(t, d.Stores, d.Main), testClient)
	require.NoError(t, err)
	guest, err := d.Auth.GetPrincipal(ctx, token)
	require.NoError(t, err)
	allSites, err := d.Auth.CreateAllSitesKey(ctx, models.CommandLine, "", auth.ScopeManage)
	require.NoError(t, err)

	for _, err := range []error{
		d.Auth.RemoveMember(ctx, second, a, b.UserID, nil),
		d.Auth.ChangeRole(ctx, second, a, b.UserID, models.Viewer, nil),
		d.Auth.RevokeInvitation(ctx, second, a.Actor(), createInvitation(t, d.Stores, d.Main, a.Actor()).ID),
		d.Auth.RevokePortalSession(ctx, second, a.Actor(), guest.SessionID),
		d.Auth.RevokeKey(ctx, second, a.Actor(), createKey(t, d.Stores, d.Main).ID),
		d.Auth.RevokeKey(ctx, second, a.Actor(), allSites.ID),
	} {
		assertRefused(t, models.NotFound, err)
	}
}
