package api

import (
	"net/http"
	"strconv"
	"time"

	"postern/models"
	"postern/models/auth"
)

type keyInput struct {
	Scope auth.Scope `json:"scope"`
	Name  string     `json:"name,omitempty"`
}

type key struct {
	ID         int64        `json:"id"`
	Scope      auth.Scope   `json:"scope"`
	Name       string       `json:"name"`
	Hint       string       `json:"hint" jsonschema:"The key's last four characters."`
	CreatedBy  models.Actor `json:"created_by"`
	CreatedAt  time.Time    `json:"created_at"`
	LastUsedAt *time.Time   `json:"last_used_at"`
}

func toKey(k auth.APIKey) key {
	return key{ID: k.ID, Scope: k.Scope, Name: k.Name, Hint: k.Hint, CreatedBy: k.CreatedBy, CreatedAt: k.CreatedAt, LastUsedAt: k.LastUsedAt}
}

type createdKey struct {
	key
	Token string `json:"key,omitempty" jsonschema:"Shown only here. A repeat omits it after ten minutes, or once it is revoked."`
}

func (k *createdKey) takeSecret() (secret string) {
	secret, k.Token = k.Token, ""
	return secret
}

func (k *createdKey) setSecret(secret string) { k.Token = secret }

func (k *createdKey) isSecretCurrent(a *api, c requestContext, _ string) (bool, error) {
	return a.Store.Auth.HasKey(c.ctx, k.ID)
}

func (a *api) mountKeys() {
	const all = sitePath + "/keys"

	register(a, operation{route: "POST " + all, id: "createKey", summary: "Create a site's key, with a key to all sites", status: http.StatusCreated, creates: true, allSites: true},
		func(c requestContext, in keyInput) (createdKey, error) {
			created, err := a.Store.Auth.CreateKey(c.ctx, c.Site, c.Actor, in.Name, in.Scope)
			return createdKey{toKey(created), created.Token}, err
		})
	register(a, operation{route: "GET " + all, id: "listKeys", summary: "List a site's keys, with a key to all sites", allSites: true},
		func(c requestContext, in paging) (models.Page[key], error) {
			stored, err := a.Store.Auth.ListKeyPage(c.ctx, c.Site, models.Paging(in))
			page := models.Page[key]{Next: stored.Next}
			for _, k := range stored.Items {
				page.Items = append(page.Items, toKey(k))
			}
			return page, err
		})
	register(a, operation{route: "DELETE " + all + "/:id", id: "revokeKey", summary: "Revoke a site's key, with a key to all sites", status: http.StatusNoContent, allSites: true},
		func(c requestContext, _ empty) (empty, error) {
			id, err := strconv.ParseInt(c.Param("id"), 10, 64)
			if err != nil {
				return empty{}, models.NewError(models.NotFound, "key_not_found", "There is no such key.")
			}
			return empty{}, a.Store.Auth.RevokeKey(c.ctx, c.Site, c.Actor, id)
		})
}
