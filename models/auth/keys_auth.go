package auth

import (
	"context"
	"crypto/sha256"
	"errors"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"postern/models"
)

const keyLookupTimeout = 5 * time.Second

var errUnknownKey = models.NewError(models.Unauthorized, "invalid_api_key", "The API key is missing, unknown or revoked. Send it as \"Authorization: Bearer KEY\".")

// KeyAccess holds an API key's permissions in the site of a request.
type KeyAccess struct {
	KeyID int64
	// Site lacks Name, Metadata and MaxReceivers, which the hot path does not need.
	Site  models.Site
	Scope Scope
	Actor models.Actor
}

// AuthenticateKey returns a key's permissions in the site slug. An empty slug requires an all-sites key. The result
// is at most keyCacheLifetime old.
func (s *Store) AuthenticateKey(ctx context.Context, token, slug string) (KeyAccess, error) {
	if token = models.TrimInvisible(token); !strings.HasPrefix(token, keyPrefix) {
		return KeyAccess{}, errUnknownKey
	}
	use := keyCacheKey{tokenHash: sha256.Sum256([]byte(token)), slug: models.NormalizeSlug(slug), installation: slug == ""}
	return s.keys.get(use, func() (KeyAccess, error) {
		// Other requests wait for this result, so the lookup outlives its own request.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), keyLookupTimeout)
		defer cancel()
		return s.lookUpKey(ctx, use)
	})
}

func (s *Store) lookUpKey(ctx context.Context, use keyCacheKey) (KeyAccess, error) {
	var key APIKey
	var site models.Site
	if !models.IsSlug(use.slug) {
		use.slug = "" // it names no site, and may not even be text to PostgreSQL
	}
	err := s.db.QueryJobRow(ctx, `
		WITH used AS (
			UPDATE postern.api_keys SET last_used_at = now() WHERE id = (
				SELECT id FROM postern.api_keys
				WHERE token_hash = $1 AND (last_used_at IS NULL OR last_used_at < now() - interval '1 minute')
				FOR UPDATE SKIP LOCKED))
		SELECT k.id, k.site_id, k.scope, k.name, k.hint, coalesce(s.id, 0), coalesce(s.slug, ''), coalesce(s.created_at, now()), coalesce(s.filter_cost, 0),
		       coalesce(s.max_events_per_second, 0)
		FROM postern.api_keys k LEFT JOIN postern.sites s ON lower(s.slug) = $2 AND s.deleted_at IS NULL
		WHERE k.token_hash = $1
		  AND (SELECT deleted_at FROM postern.sites WHERE id = k.site_id) IS NULL`,
		use.tokenHash[:], strings.ToLower(use.slug),
	).Scan(&key.ID, &key.SiteID, &key.Scope, &key.Name, &key.Hint, &site.ID, &site.Slug, &site.CreatedAt, &site.FilterCost, &site.MaxEventsPerSecond)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return KeyAccess{}, errUnknownKey
	case err != nil:
		return KeyAccess{}, err
	case key.SiteID != nil && use.installation:
		return KeyAccess{}, models.NewError(models.Forbidden, "all_sites_key_required", "This needs a key to all sites.")
	case key.SiteID != nil && *key.SiteID != site.ID:
		return KeyAccess{}, models.NewError(models.Forbidden, "key_site_mismatch", "This key belongs to another site.")
	case site.ID == 0 && !use.installation:
		return KeyAccess{}, models.NewNotFoundError("site")
	case site.Slug != use.slug:
		return KeyAccess{}, site.CheckSlugCase(use.slug)
	}
	site.FlagFilterCost()
	return KeyAccess{KeyID: key.ID, Site: site, Scope: key.Scope, Actor: models.Actor(keyActorPrefix + key.Label())}, nil
}

// revalidateKeys reports for each of checks whether a lookup would still return the same, and records the uses.
// Only a key's existence and scope, and a site's existence and limits, can change.
func (s *Store) revalidateKeys(checks []keyCheck) (areValid []bool, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), keyLookupTimeout)
	defer cancel()
	var keyIDs, siteIDs, filterCosts, rateLimits, usedKeyIDs pgtype.FlatArray[int64]
	var scopes pgtype.FlatArray[string]
	for _, check := range checks {
		scopes = append(scopes, string(check.scope))
		keyIDs, siteIDs = append(keyIDs, check.keyID), append(siteIDs, check.siteID)
		filterCosts, rateLimits = append(filterCosts, check.filterCost), append(rateLimits, check.rateLimit)
		if check.shouldRecordUse {
			usedKeyIDs = append(usedKeyIDs, check.keyID)
		}
	}
	err = s.db.QueryJobRow(ctx, `
		WITH used AS (
			UPDATE postern.api_keys SET last_used_at = now() WHERE ctid = ANY (ARRAY(
				SELECT k.ctid FROM unnest($5::bigint[]) used (id),
				     LATERAL (SELECT ctid FROM postern.api_keys WHERE id BETWEEN used.id AND used.id ORDER BY id FOR UPDATE SKIP LOCKED) k)))
		SELECT ARRAY(
			SELECT coalesce((SELECT scope = c.scope FROM postern.api_keys WHERE id BETWEEN c.key_id AND c.key_id ORDER BY id LIMIT 1)
			                AND (c.site_id = 0 OR (SELECT deleted_at IS NULL AND filter_cost = c.filter_cost AND max_events_per_second = c.rate_limit
			                                       FROM postern.sites WHERE id = c.site_id)), false)
			FROM unnest($1::bigint[], $2::bigint[], $3::bigint[], $4::bigint[], $6::text[]) c (key_id, site_id, filter_cost, rate_limit, scope))`,
		keyIDs, siteIDs, filterCosts, rateLimits, usedKeyIDs, scopes).Scan((*pgtype.FlatArray[bool])(&areValid))
	return areValid, err
}

// RevalidateKeyCache checks every cached API key against the database now. The cache does that by itself while it is in use.
func (s *Store) RevalidateKeyCache() error { return s.keys.revalidate() }

// InvalidateKeyCache makes the next use of every API key in this process read the database.
func (s *Store) InvalidateKeyCache() { s.keys.invalidate() }
