package auth_test

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/auth"
	"postern/models/modeltest"
	"postern/models/stores"
)

const goodPassword = "correct horse battery"

var testClient = auth.ClientInfo{IPAddress: netip.MustParseAddr("192.0.2.1"), UserAgent: "test"}

func addUser(t *testing.T, store *stores.Stores, site models.Site, email string, role models.Role) auth.User {
	t.Helper()
	user, err := store.Auth.AddUser(t.Context(), site, models.CommandLine, email, goodPassword, role)
	require.NoError(t, err)
	return user
}

func signIn(t *testing.T, store *stores.Stores, email, password string) (string, auth.Principal) {
	t.Helper()
	token, err := store.Auth.SignIn(t.Context(), email, password, testClient)
	require.NoError(t, err)
	principal, err := store.Auth.GetPrincipal(t.Context(), token)
	require.NoError(t, err)
	return token, principal
}

func createSecondSite(t *testing.T, store *stores.Stores) models.Site {
	t.Helper()
	site, err := store.Sites.CreateSite(t.Context(), modeltest.Actor, "second")
	require.NoError(t, err)
	return site
}

func assertRefused(t *testing.T, kind models.Kind, err error) {
	t.Helper()
	assert.True(t, models.IsKind(err, kind), "expected kind %d, got: %v", kind, err)
}

func assertSignedOut(t *testing.T, store *stores.Stores, token string) {
	t.Helper()
	_, err := store.Auth.GetPrincipal(t.Context(), token)
	assertRefused(t, models.Unauthorized, err)
}

func TestAddUser_MakesOnlyFirstUserOwner(t *testing.T) {
	t.Parallel()
	store, site := modeltest.New(t)
	second := createSecondSite(t, store)
	assert.True(t, addUser(t, store, site, "first@example.com", models.Viewer).Owner)
	assert.False(t, addUser(t, store, site, "next@example.com", " Operator ").Owner)
	_, first := signIn(t, store, "first@example.com", goodPassword)
	_, next := signIn(t, store, "next@example.com", goodPassword)

	_, role, err := store.Auth.AuthorizeSite(t.Context(), first, "second")
	require.NoError(t, err)
	assert.Equal(t, models.Admin, role)
	_, _, hidden := store.Auth.AuthorizeSite(t.Context(), next, "second")
	_, _, missing := store.Auth.AuthorizeSite(t.Context(), next, "third")
	assertRefused(t, models.NotFound, hidden)
	assert.Equal(t, missing, hidden)

	_, err = store.Auth.AddUser(t.Context(), second, models.CommandLine, "NEXT@example.com", "another password", models.Viewer)
	require.NoError(t, err)
	signIn(t, store, "next@example.com", goodPassword)
	for slug, expected := range map[string]models.Role{"main": models.Operator, "second": models.Viewer} {
		_, role, err = store.Auth.AuthorizeSite(t.Context(), next, slug)
		require.NoError(t, err)
		assert.Equal(t, expected, role)
	}
}

func TestAddUser_ErrorsNameField(t *testing.T) {
	t.Parallel()
	store, site := modeltest.New(t)
	for _, test := range []struct{ field, email, password, role string }{
		{"email", "", goodPassword, "admin"},
		{"email", "Name <a@example.com>", goodPassword, "admin"},
		{"email", "a\x00@example.com", goodPassword, "admin"},
		{"email", "a\xff@example.com", goodPassword, "admin"},
		{"email", strings.Repeat("a", 300) + "@example.com", goodPassword, "admin"},
		{"password", "a@example.com", "short   ", "admin"},
		{"password", "a@example.com", strings.Repeat("x", 257), "admin"},
		{"role", "a@example.com", goodPassword, "owner"},
	} {
		_, err := store.Auth.AddUser(t.Context(), site, models.CommandLine, test.email, test.password, models.Role(test.role))
		require.Error(t, err)
		assert.Equal(t, test.field, models.ToPublicError(err).Field, "%q: %v", test.email, err)
	}
}

func TestSignIn_NormalizesUnicode(t *testing.T) {
	t.Parallel()
	store, site := modeltest.New(t)
	_, err := store.Auth.AddUser(t.Context(), site, models.CommandLine, "\ufeffผู้ดูแล@Example.com ", "m\u1eadt kh\u1ea9u\r\n", models.Admin)
	require.NoError(t, err)
	_, principal := signIn(t, store, " ผู้ดูแล@EXAMPLE.COM", "ma\u0323\u0302t kha\u0302\u0309u")
	assert.Equal(t, models.Actor("ผู้ดูแล@example.com"), principal.Actor())

	_, wrong := store.Auth.SignIn(t.Context(), principal.Name, "mat khau", testClient)
	_, unknown := store.Auth.SignIn(t.Context(), "nobody@example.com", "mat khau", testClient)
	assertRefused(t, models.Invalid, wrong)
	assert.Equal(t, wrong, unknown)
}

func TestChangePassword_EndsOtherSessions(t *testing.T) {
	t.Parallel()
	store, site := modeltest.New(t)
	email := addUser(t, store, site, "a@example.com", models.Admin).Email
	here, principal := signIn(t, store, email, goodPassword)
	there, _ := signIn(t, store, email, goodPassword)

	assert.ErrorContains(t, store.Auth.ChangePassword(t.Context(), principal, "wrong password", "changed password", testClient), "not your current")
	require.NoError(t, store.Auth.ChangePassword(t.Context(), principal, goodPassword, "changed password", testClient))
	assertSignedOut(t, store, there)
	_, err := store.Auth.GetPrincipal(t.Context(), here)
	require.NoError(t, err)

	require.NoError(t, store.Auth.ResetPassword(t.Context(), email, "reset password"))
	assertSignedOut(t, store, here)
	_, err = store.Auth.SignIn(t.Context(), email, "changed password", testClient)
	assertRefused(t, models.Invalid, err)
	signIn(t, store, email, "reset password")
}

func TestRevokeSession_RequiresSameUser(t *testing.T) {
	t.Parallel()
	store, site := modeltest.New(t)
	token, principal := signIn(t, store, addUser(t, store, site, "a@example.com", models.Admin).Email, goodPassword)

	assertRefused(t, models.NotFound, store.Auth.RevokeSession(t.Context(), auth.Principal{UserID: principal.UserID + 1}, principal.SessionID))
	assertRefused(t, models.NotFound, store.Auth.RevokePortalSession(t.Context(), site, modeltest.Actor, principal.SessionID))
	require.NoError(t, store.Auth.RevokeSession(t.Context(), principal, principal.SessionID))
	assertSignedOut(t, store, token)
}
