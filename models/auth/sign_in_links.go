package auth

import (
	"context"

	"gorm.io/gorm"

	"postern/models"
)

// CreateSignInLink creates a link that signs in to an account without its password or identity.
func (s *Store) CreateSignInLink(ctx context.Context, email string) (Link, error) {
	user, err := s.GetUser(ctx, email)
	if err != nil {
		return Link{}, err
	}
	link := Link{Kind: SignInLink, Role: models.Viewer, Name: user.Email, CreatedBy: models.CommandLine}
	err = link.insert(s.db.WithContext(ctx))
	return link, err
}

// RedeemSignInLink redeems a sign-in link, and returns the token of the session.
func (s *Store) RedeemSignInLink(ctx context.Context, link Link, client ClientInfo) (token string, err error) {
	user, err := s.GetUser(ctx, link.Name)
	if err != nil {
		return "", err
	}
	err = s.redeemLink(ctx, link, SignInLink, func(tx *gorm.DB) error {
		token, err = createUserSession(tx, user, client, identitySessionLifetime)
		return err
	})
	return token, err
}
