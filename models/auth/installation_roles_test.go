package auth_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/auth"
	"postern/models/modeltest"
)

func addOwner(t *testing.T, d *modeltest.Database, email string) auth.User {
	t.Helper()
	user, err := d.Auth.AddInstallationUser(t.Context(), models.CommandLine, email, goodPassword, models.Owner)
	require.NoError(t, err)
	return user
}

func TestRemoveInstallationUser_KeepsLastOwnerUnderConcurrency(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	const ownerCount = 4
	for range 5 {
		for index := range ownerCount {
			_, err := d.Auth.AddInstallationUser(t.Context(), models.CommandLine, fmt.Sprint("owner", index, "@example.com"), goodPassword, models.Owner)
			require.True(t, err == nil || models.IsKind(err, models.Conflict), err)
		}
		owners, err := d.Auth.ListInstallationUsers(t.Context())
		require.NoError(t, err)
		var removals sync.WaitGroup
		errs := make([]error, ownerCount)
		for index, owner := range owners {
			removals.Go(func() { errs[index] = d.Auth.RemoveInstallationUser(t.Context(), models.CommandLine, owner.ID, nil) })
		}
		removals.Wait()
		require.ErrorContains(t, errors.Join(errs...), "is the last owner")
		require.EqualValues(t, 1, d.CountRows("users WHERE owner"))
	}
}

func TestRemoveInstallationUser_IgnoresOwnerByGroup(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	owner := addOwner(t, d, "owner@example.com")
	identity := auth.Identity{Issuer: "https://id.example.com", Subject: "1", Email: "sre@example.com", GroupRoles: []auth.GroupRole{{Role: models.Owner}}}
	_, err := d.Auth.SignInWithIdentity(t.Context(), identity, nil, testClient)
	require.NoError(t, err)
	require.ErrorContains(t, d.Auth.RemoveInstallationUser(t.Context(), "sre@example.com", owner.ID, nil), "is the last owner")
	_, err = d.Auth.AddInstallationUser(t.Context(), models.CommandLine, owner.Email, "", models.Observer)
	assertRefused(t, models.Conflict, err)
}

func TestRemoveInstallationUser_EndsOwnersKeysLinksAndMemberships(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	former, by := addUser(t, d.Stores, d.Main, "former@example.com", models.Admin), models.Actor("former@example.com")
	addOwner(t, d, "owner@example.com")
	_, principal := signIn(t, d.Stores, former.Email, goodPassword)
	second := createSecondSite(t, d.Stores)
	kept := createManageKey(t, d, by)
	revoked, err := d.Auth.CreateKey(t.Context(), second, by, "", auth.ScopeManage)
	require.NoError(t, err)
	ownerInvitation, err := d.Auth.CreateInstallationInvitation(t.Context(), by, models.Owner, "Me again")
	require.NoError(t, err)
	links := []auth.Link{ownerInvitation, createInvitation(t, d.Stores, second, by)}

	decisions := auth.KeyDecisions{kept.ID: auth.DecisionKeep}
	require.ErrorIs(t, d.Auth.RemoveInstallationUser(t.Context(), "owner@example.com", former.ID, decisions), auth.ErrKeyDecisionRequired)
	require.NoError(t, getLink(t, d.Stores, ownerInvitation))
	decisions[revoked.ID] = auth.DecisionRevoke
	require.NoError(t, d.Auth.RemoveInstallationUser(t.Context(), "owner@example.com", former.ID, decisions))

	require.NoError(t, authenticateKey(t, d.Stores, kept, "main"))
	assertRefused(t, models.Unauthorized, authenticateKey(t, d.Stores, revoked, "second"))
	for _, link := range links {
		require.ErrorIs(t, getLink(t, d.Stores, link), auth.ErrLinkExpired)
	}
	assert.Zero(t, d.CountRows("members"))
	_, err = d.Auth.CreateInstallationInvitation(t.Context(), principal.Actor(), models.Owner, "Authorised before the removal")
	assertRefused(t, models.Forbidden, err)
}

func TestRemoveInstallationUser_EndsOwnersGuestSessions(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	former, remaining := addOwner(t, d, "former@example.com"), addOwner(t, d, "owner@example.com")
	startGuestSession := func(creator auth.User) string {
		link, err := d.Auth.CreatePortalLink(t.Context(), d.Main, models.Actor(creator.Email), models.Admin, "Guest")
		require.NoError(t, err)
		token, err := d.Auth.RedeemPortalLink(t.Context(), link, testClient)
		require.NoError(t, err)
		return token
	}
	endedToken, keptToken := startGuestSession(former), startGuestSession(remaining)

	require.NoError(t, d.Auth.RemoveInstallationUser(t.Context(), models.CommandLine, former.ID, nil))

	_, err := d.Auth.GetPrincipal(t.Context(), endedToken)
	assertRefused(t, models.Unauthorized, err)
	_, err = d.Auth.GetPrincipal(t.Context(), keptToken)
	require.NoError(t, err)
}

func TestSignInWithIdentity_GroupRoleShortensPasswordSession(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	addOwner(t, d, "owner@example.com")
	user := addUser(t, d.Stores, d.Main, "sre@example.com", models.Viewer)
	_, principal := signIn(t, d.Stores, user.Email, goodPassword)
	const longSessions = "sessions WHERE expires_at > now() + interval '12 hours'"
	identity := auth.Identity{Issuer: "https://id.example.com", Subject: "1", Email: user.Email}
	require.NoError(t, d.Auth.LinkIdentity(t.Context(), principal, identity))
	_, err := d.Auth.SignInWithIdentity(t.Context(), identity, nil, testClient)
	require.NoError(t, err)
	require.Equal(t, 1, d.CountRows(longSessions))

	identity.GroupRoles = []auth.GroupRole{{Role: models.Owner}}
	_, err = d.Auth.SignInWithIdentity(t.Context(), identity, nil, testClient)
	require.NoError(t, err)
	assert.Zero(t, d.CountRows(longSessions))
}
