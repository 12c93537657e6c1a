package main

import (
	"net/http"
	"net/netip"

	"postern/scheduler"
	"postern/web"
)

// newHandler serves all of web, or for the role scheduler only its health checks.
func (p *process) newHandler() http.Handler {
	config := web.Config{Store: p.store, Log: p.log, PublicURL: p.PublicURL.url, Check: scheduler.Checker(p.client), Poller: p.poller}
	config.OIDC, config.PasswordsDisabled = p.OIDC.client, p.OIDC.NoPasswords
	for _, proxy := range p.TrustedProxy {
		config.TrustedProxies = append(config.TrustedProxies, netip.Prefix(proxy))
	}
	handler := web.New(config)
	if p.Role != roleScheduler {
		return handler
	}
	health := http.NewServeMux()
	health.Handle("GET /healthz", handler)
	health.Handle("GET /readyz", handler)
	return health
}
