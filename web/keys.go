package web

import (
	"context"
	"slices"

	"postern/models/auth"
	"postern/models/idempotency"
	"postern/views"
)

func (s *server) showKeys(r *request) error {
	keys, err := s.Store.Auth.ListKeys(r.ctx, r.site)
	if err != nil {
		return err
	}
	return r.render(views.KeysPage(views.Keys{List: keys}))
}

// createKey reads the list first, so that nothing can fail between creating a key and showing it.
func (s *server) createKey(r *request) error {
	keys, err := s.Store.Auth.ListKeys(r.ctx, r.site)
	if err != nil {
		return err
	}
	result, err := r.createOnce(idempotency.Operation[auth.APIKey]{
		Create: func(ctx context.Context) (auth.APIKey, string, error) {
			key, err := s.Store.Auth.CreateKey(ctx, r.site, r.actor(), r.FormValue("name"), auth.Scope(r.FormValue("scope")))
			return key, key.Token, err
		},
		IsSecretCurrent: func(ctx context.Context, key auth.APIKey, _ string) (bool, error) {
			return s.Store.Auth.HasKey(ctx, key.ID)
		},
	})
	if err != nil {
		return r.render(views.KeysPage(views.Keys{List: keys, Form: r.formWithError(err)}))
	}
	key := result.Value
	key.Token = result.Secret
	if key.Token != "" && !slices.ContainsFunc(keys, func(listed auth.APIKey) bool { return listed.ID == key.ID }) {
		keys = slices.Insert(keys, 0, key)
	}
	return r.render(views.KeysPage(views.Keys{List: keys, Created: key, BaseURL: s.getBaseURL(r)}))
}

func (s *server) revokeKey(r *request) error {
	if err := s.Store.Auth.RevokeKey(r.ctx, r.site, r.actor(), r.parseNumericID()); err != nil {
		return err
	}
	return r.redirectWithFlash(r.sitePath("/keys"), "Key revoked.")
}

func (s *server) revokeAllSitesKey(r *request) error {
	if err := s.Store.Auth.RevokeAllSitesKey(r.ctx, r.parseNumericID()); err != nil {
		return err
	}
	return r.redirectWithFlash("/sites", "Key revoked.")
}
