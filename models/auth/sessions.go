package auth

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"gorm.io/gorm"

	"postern/models"
	"postern/models/audit"
	"postern/models/database"
)

// Session lifetimes.
const (
	SessionLifetime       = 14 * 24 * time.Hour
	portalSessionLifetime = 8 * time.Hour
	// identitySessionLifetime bounds how long access outlasts a change at the identity provider.
	identitySessionLifetime = 12 * time.Hour
)

// Session is one browser that is signed in.
type Session struct {
	ID models.ID
	// Name is an email address, or the display name of a portal link.
	Name string
	// Role is set for a session by portal link.
	Role      models.Role
	IPAddress string
	UserAgent string
	CreatedAt time.Time
	ExpiresAt time.Time
}

// SignIn checks a password and returns the token of a new session.
func (s *Store) SignIn(ctx context.Context, email, password string, client ClientInfo) (string, error) {
	user, err := s.verifyPassword(ctx, email, password, client)
	if err != nil {
		return "", err
	}
	var token string
	err = s.db.Transaction(ctx, func(tx *gorm.DB) error {
		if err := endGroupRoles(tx, user); err != nil {
			return err
		}
		token, err = createUserSession(tx, user, client, SessionLifetime)
		return err
	})
	return token, err
}

// createUserSession locks the user's row, so that a concurrent reset cannot miss a session created with the old password.
func createUserSession(db *gorm.DB, user User, client ClientInfo, lifetime time.Duration) (string, error) {
	token := newToken()
	return token, database.OrIfNoRows(db.Exec(`
		INSERT INTO postern.sessions (token_hash, user_id, name, ip_address, user_agent, expires_at)
		SELECT $1, id, email, $2, $3, now() + make_interval(secs => $4)
		FROM postern.users WHERE id = $5 AND password_hash = $6 FOR SHARE`,
		hashToken(token), client.IPAddress.String(), client.normalizeUserAgent(), lifetime.Seconds(), user.ID, user.PasswordHash), errWrongPassword)
}

func createPortalSession(tx *gorm.DB, link Link, client ClientInfo) (string, error) {
	token := newToken()
	return token, tx.Exec(`
		INSERT INTO postern.sessions (token_hash, site_id, role, name, ip_address, user_agent, expires_at, api_key_id, return_url, locale, embed, created_by)
		VALUES ($1, $2, $3, $4, $5, $6, now() + make_interval(secs => $7), $8, $9, $10, $11, CASE WHEN $8::bigint IS NULL THEN $12 END)`,
		hashToken(token), link.Site.ID, link.Role, link.Name, client.IPAddress.String(), client.normalizeUserAgent(), portalSessionLifetime.Seconds(), link.APIKeyID,
		link.ReturnURL, link.Locale, link.Embed, link.CreatedBy).Error
}

// endFormerOwnerGuests ends the sessions from the portal links that user created, unless user is still an owner.
func endFormerOwnerGuests(tx *gorm.DB, user User) error {
	return tx.Exec(`DELETE FROM postern.sessions s USING postern.users u WHERE u.id = ? AND s.created_by = u.email AND NOT `+isOwnerSQL, user.ID).Error
}

func (c ClientInfo) normalizeUserAgent() string {
	return fmt.Sprintf("%.300s", strings.ToValidUTF8(c.UserAgent, ""))
}

// SignOut ends the session with that token, if there is one.
func (s *Store) SignOut(ctx context.Context, token string) error {
	return s.db.WithContext(ctx).Exec(`DELETE FROM postern.sessions WHERE token_hash = $1`, hashToken(token)).Error
}

// ListSessions lists the principal's own sessions.
func (s *Store) ListSessions(ctx context.Context, principal Principal) ([]Session, error) {
	return listActiveSessions(s.db.WithContext(ctx).Where("user_id = ?", principal.UserID))
}

// ListPortalSessions lists a site's active portal sessions.
func (s *Store) ListPortalSessions(ctx context.Context, site models.Site) ([]Session, error) {
	return listActiveSessions(s.db.WithContext(ctx).Where("site_id = ?", site.ID))
}

func listActiveSessions(query *gorm.DB) (sessions []Session, err error) {
	err = query.Where("expires_at > now()").Order("created_at DESC").Limit(models.MaxPageSize).Find(&sessions).Error
	return sessions, err
}

// RevokeSession ends one of the principal's own sessions.
func (s *Store) RevokeSession(ctx context.Context, principal Principal, id models.ID) error {
	return database.OrIfNoRows(s.db.WithContext(ctx).Delete(&Session{}, "id = ? AND user_id = ?", id, principal.UserID),
		models.NewError(models.NotFound, "session_already_ended", "That sign-in has ended already."))
}

// RevokePortalSession ends a session that a portal link created.
func (s *Store) RevokePortalSession(ctx context.Context, site models.Site, by models.Actor, id models.ID) error {
	return s.db.Transaction(ctx, func(tx *gorm.DB) error {
		var name string
		ended := tx.Raw(`DELETE FROM postern.sessions WHERE id = ? AND site_id = ? RETURNING name`, id, site.ID).Scan(&name)
		if err := database.OrIfNoRows(ended, models.NewError(models.NotFound, "session_already_ended", "That sign-in has ended already.")); err != nil {
			return err
		}
		return audit.Record(tx, site, by, "sign_in.revoked", name, "")
	})
}

// PruneExpired removes expired sessions, one-time links and counts of login attempts.
func (s *Store) PruneExpired(ctx context.Context) (err error) {
	for _, table := range []string{"sessions", "one_time_links", "login_attempts"} {
		err = errors.Join(err, s.db.DeleteInBatches(ctx, table, `expires_at <= now()`))
	}
	return err
}
