package web

import (
	"time"

	"postern/models"
	"postern/models/message"
	"postern/views/i18n"
)

const (
	localeCookie   = "postern_locale"
	localeLifetime = 365 * 24 * time.Hour
)

// getLocale returns the reader's locale. For anyone but an owner, its text names the brand.
func (r *request) getLocale() *i18n.Locale {
	if r.principal.Owner {
		return r.findLocale()
	}
	return r.findLocale().WithProductName(r.settings.Brand.Name)
}

// findLocale returns the portal link's locale, or the one that was chosen in this browser, or the one that it prefers.
func (r *request) findLocale() *i18n.Locale {
	if locale, found := i18n.FindLocale(r.principal.Locale); found {
		return locale
	}
	if locale, found := i18n.FindLocale(r.readCookie(localeCookie)); found {
		return locale
	}
	return i18n.NegotiateLocale(r.Request().Header.Get("Accept-Language"))
}

func (r *request) translate(text message.Text, args ...any) string {
	return r.getLocale().Translate(text, args...)
}

// chooseLocale remembers the locale in the path, and returns to the page that the request came from.
func (s *server) chooseLocale(r *request) error {
	locale, found := i18n.FindLocale(r.Param("locale"))
	if !found {
		return models.NewError(models.NotFound, "locale_not_found", "The pages do not come in this language.")
	}
	for _, cookie := range r.listPortalCookies() {
		if err := s.Store.Auth.ClearPortalLocale(r.ctx, cookie.Value); err != nil {
			return err
		}
	}
	r.setCookie(localeCookie, locale.Tag.String(), localeLifetime)
	return r.redirect(r.getCurrentPage())
}
