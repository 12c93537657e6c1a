package auth_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/auth"
	"postern/models/modeltest"
	"postern/models/stores"
	"postern/models/testsupport"
)

func createKey(t *testing.T, store *stores.Stores, site models.Site) auth.APIKey {
	t.Helper()
	key, err := store.Auth.CreateKey(t.Context(), site, modeltest.Actor, "Website", auth.ScopeEmit)
	require.NoError(t, err)
	return key
}

func authenticateKey(t *testing.T, store *stores.Stores, key auth.APIKey, slug string) error {
	_, err := store.Auth.AuthenticateKey(t.Context(), key.Token, slug)
	return err
}

func TestAuthenticateKey_AcceptsOnlyOwnSite(t *testing.T) {
	t.Parallel()
	store, site := modeltest.New(t)
	createSecondSite(t, store)
	key := createKey(t, store, site)

	access, err := store.Auth.AuthenticateKey(t.Context(), " "+key.Token+"\r\n", " main")
	require.NoError(t, err)
	assert.Equal(t, site.ID, access.Site.ID)
	assert.Equal(t, auth.ScopeEmit, access.Scope)
	assert.EqualValues(t, "key Website …"+key.Hint, access.Actor)

	for _, slug := range []string{"second", "missing", "", " ", "\x00", "\xff"} {
		assertRefused(t, models.Forbidden, authenticateKey(t, store, key, slug))
	}
	for _, token := range []string{"", "wrong", key.Token + "x"} {
		assertRefused(t, models.Unauthorized, authenticateKey(t, store, auth.APIKey{Token: token}, "main"))
	}
}

func TestAuthenticateKey_AllSitesKeySeesCreatedAndDeletedSites(t *testing.T) {
	t.Parallel()
	store, _ := modeltest.New(t)
	key, err := store.Auth.CreateAllSitesKey(t.Context(), models.CommandLine, "", auth.ScopeManage)
	require.NoError(t, err)

	assert.NoError(t, authenticateKey(t, store, key, ""))
	assertRefused(t, models.NotFound, authenticateKey(t, store, key, "second"))
	second := createSecondSite(t, store)
	own := createKey(t, store, second)
	assert.NoError(t, authenticateKey(t, store, key, "second"))
	assert.NoError(t, authenticateKey(t, store, own, "second"))

	require.NoError(t, store.Sites.DeleteSite(t.Context(), second))
	assertRefused(t, models.NotFound, authenticateKey(t, store, key, "second"))
	createSecondSite(t, store)
	assertRefused(t, models.Unauthorized, authenticateKey(t, store, own, "second"))

	require.NoError(t, store.Auth.RevokeAllSitesKey(t.Context(), key.ID))
	assertRefused(t, models.Unauthorized, authenticateKey(t, store, key, ""))
}

func TestRevokeKey_AppliesLocallyThenOnReplicas(t *testing.T) {
	t.Parallel()
	d := modeltest.NewDatabase(t)
	replica, _ := modeltest.Open(t, stores.Config{DatabaseURL: d.URL})
	key := createKey(t, d.Stores, d.Main)
	require.NoError(t, authenticateKey(t, d.Stores, key, "main"))
	require.NoError(t, authenticateKey(t, replica, key, "main"))

	require.NoError(t, d.Auth.RevokeKey(t.Context(), d.Main, modeltest.Actor, key.ID))
	assertRefused(t, models.Unauthorized, authenticateKey(t, d.Stores, key, "main"))
	start := time.Now()
	testsupport.WaitUntil(t, "the replica to reject the key", func() bool { return models.IsKind(authenticateKey(t, replica, key, "main"), models.Unauthorized) })
	assert.Less(t, time.Since(start), 30*time.Second)
}

func TestAuthenticateKey_WritesLastUseOncePerMinute(t *testing.T) {
	t.Parallel()
	d := modeltest.NewDatabase(t)
	for age, written := range map[string]int{"NULL": 1, "'1 second'": 0, "'61 seconds'": 1} {
		key := createKey(t, d.Stores, d.Main)
		d.Exec(`UPDATE postern.api_keys SET last_used_at = created_at - ` + age + `::interval`)
		require.NoError(t, authenticateKey(t, d.Stores, key, "main"))
		assert.Equal(t, written, d.CountRows("api_keys WHERE last_used_at > created_at - interval '500 ms'"), age)
	}
}

func TestRevalidateKeyCache_SeesChangesOfOtherReplicas(t *testing.T) {
	t.Parallel()
	d := modeltest.NewDatabase(t)
	key, revoked := createKey(t, d.Stores, d.Main), createKey(t, d.Stores, d.Main)
	allSitesKey, err := d.Auth.CreateAllSitesKey(t.Context(), models.CommandLine, "", auth.ScopeManage)
	require.NoError(t, err)
	require.NoError(t, authenticateKey(t, d.Stores, revoked, "main"))
	require.NoError(t, authenticateKey(t, d.Stores, allSitesKey, ""))
	applyChange := func(statement string, args ...any) (auth.KeyAccess, error) {
		require.NoError(t, authenticateKey(t, d.Stores, key, "main"))
		d.Exec(statement, args...)
		require.NoError(t, d.Auth.RevalidateKeyCache())
		return d.Auth.AuthenticateKey(t.Context(), key.Token, "main")
	}

	_, err = applyChange(`DELETE FROM postern.api_keys WHERE id IN ($1, $2)`, revoked.ID, allSitesKey.ID)
	require.NoError(t, err)
	assertRefused(t, models.Unauthorized, authenticateKey(t, d.Stores, revoked, "main"))
	assertRefused(t, models.Unauthorized, authenticateKey(t, d.Stores, allSitesKey, ""))

	access, _ := applyChange(`UPDATE postern.sites SET max_events_per_second = 7`)
	assert.Equal(t, 7, access.Site.MaxEventsPerSecond)
	access, _ = applyChange(`UPDATE postern.sites SET filter_cost = 9`)
	assert.EqualValues(t, 9, access.Site.FilterCost)
	_, err = applyChange(`UPDATE postern.sites SET deleted_at = now() WHERE id = $1`, d.Main.ID)
	assertRefused(t, models.Unauthorized, err)
}
