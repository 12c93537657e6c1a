package api

import (
	"postern/models/settings"
)

func (a *api) mountSettings() {
	register(a, operation{route: "GET /settings", id: "getSettings", summary: "Read the settings, with a key to all sites"},
		func(c requestContext, _ empty) (settings.Settings, error) {
			return a.Store.Settings.GetSettingsWithLogo(c.ctx)
		})
	register(a, operation{route: "PATCH /settings", id: "updateSettings", summary: "Change the settings, with a key to all sites"},
		func(c requestContext, in settings.SettingsInput) (settings.Settings, error) {
			return a.Store.Settings.UpdateSettings(c.ctx, c.Actor, in)
		})
}
