package web

import (
	"net/http"

	"postern/models"
)

const (
	get  = http.MethodGet
	post = http.MethodPost
)

// registerPages registers every page with its access level.
func (s *server) registerPages() {
	s.addRoute(get, "/setup/:token", accessPublic, s.showSetup)
	s.addRoute(post, "/setup/:token", accessPublic, s.createOwner)
	s.addRoute(get, "/invite/:token", accessPublic, s.showInvitation)
	s.addRoute(post, "/invite/:token", accessPublic, s.acceptInvitation)
	s.addRoute(get, "/portal/:token", accessPublic, s.showPortal)
	s.addRoute(post, "/portal/:token", accessPublic, s.redeemPortalLink)
	s.addRoute(get, "/sign-in", accessPublic, s.showSignIn)
	s.addRoute(post, "/sign-in", accessPublic, s.signIn)
	s.addRoute(post, "/sign-out", accessPublic, s.signOut)
	s.addRoute(post, "/locale/:locale", accessPublic, s.chooseLocale)
	s.registerSignOnRoutes()

	s.addRoute(get, "/", accessAuthenticated, s.redirectHome)
	s.addRoute(get, "/site-choices", accessAccount, s.showSiteChoices)
	s.addRoute(get, "/account", accessAccount, s.showAccount)
	s.addRoute(post, "/account", accessAccount, s.changePassword)
	s.addRoute(post, "/account/sign-ins/:id/revoke", accessAccount, s.revokeSession)

	s.addRoute(get, "/trouble", accessObserver, s.showHealthOverview)
	s.addRoute(get, "/sites", accessOwner, s.showSites)
	s.addRoute(post, "/sites", accessOwner, s.createSite)
	s.addRoute(get, "/sites/:site/edit", accessOwner, s.showSiteEditor)
	s.addRoute(post, "/sites/:site/edit", accessOwner, s.updateSite)
	s.addRoute(post, "/sites/:site/delete", accessOwner, s.deleteSite)
	s.addRoute(get, "/settings", accessOwner, s.showSettings)
	s.addRoute(post, "/settings", accessOwner, s.saveSettings)
	s.addRoute(post, "/settings/portal-links", accessOwner, s.createPortalLink)
	s.addRoute(get, "/catalog", accessOwner, s.showCatalog)
	s.addRoute(get, "/catalog/entry", accessOwner, s.showCatalogEntry)
	s.addRoute(post, "/catalog/entry", accessOwner, s.saveCatalogEntry)
	s.addRoute(post, "/catalog/entry/delete", accessOwner, s.deleteCatalogEntry)
	s.addRoute(post, "/catalog/import", accessOwner, s.importCatalog).timeout = bulkTimeout
	s.addRoute(post, "/keys/:id/revoke", accessOwner, s.revokeAllSitesKey)
	s.registerOwnerRoutes()

	s.registerWebhookRoutes()
	s.registerReceiverFormRoutes()
	s.registerEventRoutes()
	s.registerOverviewRoutes()

	s.addSiteRoute(get, "/dead-letters", models.Viewer, s.showDeadLetters)
	s.addSiteRoute(get, "/dead-letters/export", models.Viewer, s.exportDeadLetters)
	s.addSiteRoute(get, "/dead-letters/replays", models.Viewer, s.showReplayProgress)
	s.addSiteRoute(post, "/dead-letters/replay", models.Operator, s.replayDeadLetters).timeout = bulkTimeout
	s.addSiteRoute(post, "/dead-letters/mark", models.Operator, s.markDeadLetters).timeout = bulkTimeout
	s.addSiteRoute(get, "/dead-letters/clear", models.Admin, s.showClearConfirmation).timeout = bulkTimeout
	s.addSiteRoute(post, "/dead-letters/clear", models.Admin, s.clearDeadLetters).timeout = bulkTimeout

	s.addSiteRoute(get, "/receivers/:id/recover", models.Viewer, s.showRecovery).timeout = bulkTimeout
	s.addSiteRoute(post, "/receivers/:id/recover", models.Operator, s.startRecovery).timeout = bulkTimeout
	s.addSiteRoute(get, "/receivers/:id/recover/progress", models.Viewer, s.showRecoveryProgress)
	s.addSiteRoute(post, "/recoveries/:id/cancel", models.Operator, s.cancelRecovery)

	s.addSiteRoute(get, "/events", models.Viewer, s.showEventTypes)
	s.addSiteRoute(get, "/events/options", models.Operator, s.showTestEventOptions)
	s.addSiteRoute(post, "/events", models.Admin, s.describeEventType)
	s.addSiteRoute(post, "/events/reset", models.Admin, s.resetEventType)

	s.addMemberAdminRoute(get, "/keys", s.showKeys)
	s.addMemberAdminRoute(post, "/keys", s.createKey)
	s.addMemberAdminRoute(post, "/keys/:id/revoke", s.revokeKey)
	s.addMemberAdminRoute(get, "/members", s.showMembers)
	s.addMemberAdminRoute(post, "/members", s.createInvitation)
	s.addMemberAdminRoute(get, "/members/:id/keys", s.showKeyDecisions)
	s.addMemberAdminRoute(post, "/members/:id/role", s.changeRole)
	s.addMemberAdminRoute(post, "/members/:id/remove", s.removeMember)
	s.addMemberAdminRoute(post, "/invitations/:id/revoke", s.revokeInvitation)
	s.addMemberAdminRoute(post, "/guests/:id/revoke", s.revokeGuest)

	s.addSiteRoute(get, "/audit", models.Viewer, s.showAudit)
}
