package auth_test

import (
	"path"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/auth"
	"postern/models/modeltest"
	"postern/models/stores"
)

func createInvitation(t *testing.T, store *stores.Stores, site models.Site, by models.Actor) auth.Link {
	t.Helper()
	link, err := store.Auth.CreateInvitation(t.Context(), site, by, models.Operator, "a colleague")
	require.NoError(t, err)
	return link
}

func createPortalLink(t *testing.T, store *stores.Stores, site models.Site) auth.Link {
	t.Helper()
	link, err := store.Auth.CreatePortalLink(t.Context(), site, modeltest.Actor, models.Viewer, "admin@example.com")
	require.NoError(t, err)
	return link
}

func getLink(t *testing.T, store *stores.Stores, link auth.Link) error {
	_, err := store.Auth.GetLink(t.Context(), link.Kind, path.Base(link.Path))
	return err
}

func TestCreateOwner_SucceedsOnce(t *testing.T) {
	t.Parallel()
	store, _ := modeltest.New(t)
	first, err := store.Auth.CreateSetupLink(t.Context())
	require.NoError(t, err)
	second, err := store.Auth.CreateSetupLink(t.Context())
	require.NoError(t, err)

	token, err := store.Auth.CreateOwner(t.Context(), first, "a@example.com", goodPassword, testClient)
	require.NoError(t, err)
	principal, err := store.Auth.GetPrincipal(t.Context(), token)
	require.NoError(t, err)
	assert.True(t, principal.Owner)

	_, err = store.Auth.CreateOwner(t.Context(), second, "b@example.com", goodPassword, testClient)
	assertRefused(t, models.NotFound, err)
	_, err = store.Auth.CreateSetupLink(t.Context())
	assertRefused(t, models.Conflict, err)
}

func TestRedeemPortalLink_AdmitsOneGuestToOneSite(t *testing.T) {
	t.Parallel()
	store, site := modeltest.New(t)
	createSecondSite(t, store)
	link := createPortalLink(t, store, site)
	_, err := store.Auth.GetLink(t.Context(), auth.InviteLink, path.Base(link.Path))
	assertRefused(t, models.NotFound, err)

	var entered atomic.Pointer[string]
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			if token, err := store.Auth.RedeemPortalLink(t.Context(), link, testClient); err == nil {
				assert.Nil(t, entered.Swap(&token), "used twice")
			}
		})
	}
	group.Wait()

	require.NotNil(t, entered.Load())
	guest, err := store.Auth.GetPrincipal(t.Context(), *entered.Load())
	require.NoError(t, err)
	assert.Equal(t, models.Actor("admin@example.com (portal)"), guest.Actor())
	_, role, err := store.Auth.AuthorizeSite(t.Context(), guest, "main")
	require.NoError(t, err)
	assert.Equal(t, models.Viewer, role)
	_, _, err = store.Auth.AuthorizeSite(t.Context(), guest, "second")
	assertRefused(t, models.NotFound, err)
}

func TestPruneExpired_DeletesLinksAndSessions(t *testing.T) {
	t.Parallel()
	d := modeltest.NewDatabase(t)
	link := createPortalLink(t, d.Stores, d.Main)
	token, err := d.Auth.RedeemPortalLink(t.Context(), createPortalLink(t, d.Stores, d.Main), testClient)
	require.NoError(t, err)
	d.Exec(`UPDATE postern.one_time_links SET expires_at = expires_at - interval '10 minutes';
		UPDATE postern.sessions SET expires_at = expires_at - interval '8 hours';
		INSERT INTO postern.login_attempts VALUES ('', '192.0.2.1', 1, now())`)
	fresh := createInvitation(t, d.Stores, d.Main, modeltest.Actor)

	assertRefused(t, models.NotFound, getLink(t, d.Stores, link))
	_, err = d.Auth.RedeemPortalLink(t.Context(), link, testClient)
	assertRefused(t, models.NotFound, err)
	assertSignedOut(t, d.Stores, token)

	require.NoError(t, d.Auth.PruneExpired(t.Context()))
	assert.Equal(t, []int{1, 0, 0}, []int{d.CountRows("one_time_links"), d.CountRows("sessions"), d.CountRows("login_attempts")})
	assert.NoError(t, getLink(t, d.Stores, fresh))
}

func TestAcceptInvitation_RequiresExistingPassword(t *testing.T) {
	t.Parallel()
	store, site := modeltest.New(t)
	second := createSecondSite(t, store)
	addUser(t, store, second, "owner@example.com", models.Admin)
	addUser(t, store, second, "a@example.com", models.Admin)
	link := createInvitation(t, store, site, modeltest.Actor)

	_, err := store.Auth.AcceptInvitation(t.Context(), link, "a@example.com", "a new password", testClient)
	assertRefused(t, models.Invalid, err)
	_, err = store.Auth.AcceptInvitation(t.Context(), link, "a@example.com", goodPassword, testClient)
	require.NoError(t, err)
	assertRefused(t, models.NotFound, getLink(t, store, link))
}

func TestAcceptInvitation_CreatesUnverifiedNonOwner(t *testing.T) {
	t.Parallel()
	store, site := modeltest.New(t)
	second := createSecondSite(t, store)
	token, err := store.Auth.AcceptInvitation(t.Context(), createInvitation(t, store, site, modeltest.Actor), "colleague@example.com", goodPassword, testClient)
	require.NoError(t, err)
	principal, err := store.Auth.GetPrincipal(t.Context(), token)
	require.NoError(t, err)
	assert.False(t, principal.Owner)

	_, err = store.Auth.AddUser(t.Context(), second, models.CommandLine, principal.Name, "", models.Admin)
	assertRefused(t, models.Conflict, err)
	require.NoError(t, store.Auth.ResetPassword(t.Context(), principal.Name, "the real holder's"))
	addUser(t, store, second, principal.Name, models.Admin)
	assertSignedOut(t, store, token)
}

func TestAcceptInvitation_OwnerLeavesLinkUnused(t *testing.T) {
	t.Parallel()
	store, site := modeltest.New(t)
	owner := addUser(t, store, site, "owner@example.com", models.Admin)
	_, principal := signIn(t, store, owner.Email, goodPassword)
	link := createInvitation(t, store, createSecondSite(t, store), modeltest.Actor)

	assertRefused(t, models.Conflict, store.Auth.AcceptInvitationAsUser(t.Context(), link, principal))
	_, err := store.Auth.AcceptInvitation(t.Context(), link, owner.Email, goodPassword, testClient)
	assertRefused(t, models.Conflict, err)
	_, err = store.Auth.AcceptInvitation(t.Context(), link, "colleague@example.com", goodPassword, testClient)
	assert.NoError(t, err)
}

func TestDeleteSite_RevokesAllAccess(t *testing.T) {
	t.Parallel()
	store, site := modeltest.New(t)
	link := createInvitation(t, store, site, modeltest.Actor)
	token, err := store.Auth.RedeemPortalLink(t.Context(), createPortalLink(t, store, site), testClient)
	require.NoError(t, err)
	guest, err := store.Auth.GetPrincipal(t.Context(), token)
	require.NoError(t, err)

	require.NoError(t, store.Sites.DeleteSite(t.Context(), site))
	_, err = store.Sites.CreateSite(t.Context(), modeltest.Actor, site.Slug)
	require.NoError(t, err)
	assertRefused(t, models.NotFound, getLink(t, store, link))
	_, _, err = store.Auth.AuthorizeSite(t.Context(), guest, site.Slug)
	assertRefused(t, models.NotFound, err)
}

func TestStore_KeepsOnlyHashesOfTokensAndPasswords(t *testing.T) {
	t.Parallel()
	d := modeltest.NewDatabase(t)
	token, _ := signIn(t, d.Stores, addUser(t, d.Stores, d.Main, "a@example.com", models.Admin).Email, goodPassword)
	_, err := d.Auth.SignIn(t.Context(), goodPassword, "typed into the wrong field", testClient)
	require.Error(t, err)
	secrets := []string{token, goodPassword, path.Base(createPortalLink(t, d.Stores, d.Main).Path), createKey(t, d.Stores, d.Main).Token}

	for _, table := range []string{"users", "sessions", "one_time_links", "api_keys", "login_attempts", "audit_entries"} {
		require.NotZero(t, d.CountRows(table))
		for _, secret := range secrets {
			assert.Zero(t, d.CountRows(table+" t WHERE t::text ~ ('"+secret+"|' || encode('"+secret+"', 'hex'))"), table)
		}
	}
}
