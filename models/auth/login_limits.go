package auth

import (
	"context"
	"errors"
	"net/netip"
	"time"

	"gorm.io/gorm"

	"postern/models"
)

// Wrong passwords allowed in one window. The first limit is the lowest, so that an attacker on one
// network locks out only that network, and not the user.
const (
	loginAttemptWindow                   = 15 * time.Minute
	maxLoginAttemptsPerAccountAndNetwork = 10
	maxLoginAttemptsPerAccount           = 50
	maxLoginAttemptsPerNetwork           = 100
)

var errWrongPassword = models.InvalidField("password", "invalid_credentials", "The email address or the password is wrong.")

// ClientInfo describes the client of a request.
type ClientInfo struct {
	IPAddress netip.Addr
	// UserAgent is the User-Agent header.
	UserAgent string
}

// getNetwork treats an IPv6 /64 as one client, because one customer has all of it.
func (c ClientInfo) getNetwork() string {
	address := c.IPAddress.Unmap()
	if address.Is6() {
		return netip.PrefixFrom(address, 64).Masked().String()
	}
	return address.String()
}

// verifyPassword returns the user whose password this is. The attempt is counted before it is checked,
// so that concurrent attempts cannot exceed the limit, and refunded if it succeeds.
func (s *Store) verifyPassword(ctx context.Context, email, password string, client ClientInfo) (User, error) {
	email = foldEmail(email)
	account, network := hashToken(email), client.getNetwork()
	if err := s.recordLoginAttempt(ctx, account, network); err != nil {
		return User{}, err
	}
	user, err := s.GetUser(ctx, email)
	if models.IsKind(err, models.NotFound) || err == nil && user.PasswordHash == "" {
		user.PasswordHash = s.passwords.dummyHash()
	} else if err != nil {
		return User{}, err
	}
	matches, err := s.passwords.matches(ctx, user.PasswordHash, password)
	if err == nil && !matches {
		return User{}, errWrongPassword
	}
	return user, errors.Join(err, s.refundLoginAttempt(ctx, account, network))
}

type loginAttemptCounter struct {
	account []byte
	network string
	limit   int
}

// listLoginAttemptCounters are always locked in this order.
func listLoginAttemptCounters(account []byte, network string) []loginAttemptCounter {
	return []loginAttemptCounter{
		{account, network, maxLoginAttemptsPerAccountAndNetwork},
		{account, "", maxLoginAttemptsPerAccount},
		{[]byte{}, network, maxLoginAttemptsPerNetwork},
	}
}

// recordLoginAttempt rolls back a rejected attempt, so that it counts towards none of the wider limits.
func (s *Store) recordLoginAttempt(ctx context.Context, account []byte, network string) error {
	return s.db.Transaction(ctx, func(tx *gorm.DB) error {
		for _, counter := range listLoginAttemptCounters(account, network) {
			var window struct{ Count, MinutesLeft int }
			err := tx.Raw(`
				INSERT INTO postern.login_attempts AS g VALUES ($1, $2, 1, now() + make_interval(secs => $3))
				ON CONFLICT (account, network) DO UPDATE SET
					count      = CASE WHEN g.expires_at > now() THEN g.count + 1 ELSE 1 END,
					expires_at = CASE WHEN g.expires_at > now() THEN g.expires_at ELSE excluded.expires_at END
				RETURNING count, ceil(extract(epoch FROM expires_at - now()) / 60)::int AS minutes_left`,
				counter.account, counter.network, loginAttemptWindow.Seconds()).Scan(&window).Error
			if err != nil {
				return err
			}
			if window.Count > counter.limit {
				return models.NewError(models.ResourceExhausted, "too_many_login_attempts", "Too many wrong passwords. Try again in %d min.", window.MinutesLeft)
			}
		}
		return nil
	})
}

func (s *Store) refundLoginAttempt(ctx context.Context, account []byte, network string) error {
	for _, counter := range listLoginAttemptCounters(account, network) {
		_, err := s.db.Pool.Exec(ctx, `UPDATE postern.login_attempts SET count = count - 1 WHERE account = $1 AND network = $2 AND count > 0`,
			counter.account, counter.network)
		if err != nil {
			return err
		}
	}
	return nil
}
