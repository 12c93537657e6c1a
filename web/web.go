// Package web serves the pages, the API and the health checks.
package web

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"
	"golang.org/x/time/rate"

	"postern/models"
	"postern/models/receivers"
	"postern/models/settings"
	"postern/models/stores"
	"postern/static"
	"postern/web/api"
	"postern/web/oidc"
)

const readyTimeout = 2 * time.Second

// Config holds the handler's dependencies and settings.
type Config struct {
	Store *stores.Stores
	Log   *slog.Logger
	// PublicURL is Postern's external scheme, host and base path. If it is nil, the scheme and host of each request are used.
	PublicURL *url.URL
	// TrustedProxies are the peers whose X-Forwarded-For and X-Forwarded-Proto are trusted.
	TrustedProxies []netip.Prefix
	// Check runs the receiver check on target with event, or with a default event if that is empty.
	Check func(ctx context.Context, target *receivers.Target, event string) models.CheckReport
	// Poller serves polling receivers.
	Poller api.Poller
	// OIDC is nil without single sign-on.
	OIDC *oidc.Client
	// PasswordsDisabled requires OIDC.
	PasswordsDisabled bool
}

type server struct {
	Config
	echo      *echo.Echo
	origins   *http.CrossOriginProtection
	outageLog rate.Sometimes
	// lastSettings brands the error page while the database is unavailable.
	lastSettings atomic.Pointer[settings.Settings]
}

// New returns the handler for everything that Postern serves.
func New(config Config) http.Handler {
	e := echo.New()
	s := &server{Config: config, echo: e, origins: http.NewCrossOriginProtection(), outageLog: rate.Sometimes{Interval: time.Second}}
	if config.PublicURL != nil {
		// Needed behind a proxy that rewrites Host. The error is ignored, because an invalid origin matches no
		// request.
		_ = s.origins.AddTrustedOrigin(config.PublicURL.Scheme + "://" + config.PublicURL.Host)
	}
	e.HTTPErrorHandler = s.handleError
	proxies := trustedProxies(config.TrustedProxies)
	e.IPExtractor, e.SchemeExtractor = proxies.extractClientIP, proxies.newSchemeExtractor()
	e.Pre(stripEmbedPrefix, s.redirectToCanonicalPath)
	e.Use(middleware.RecoverWithConfig(middleware.RecoverConfig{
		DisableStackAll: true,
		LogErrorFunc: func(_ echo.Context, err error, stack []byte) error {
			return fmt.Errorf("panic: %v\n%s", err, stack) //nolint:errorlint // a panic is always an internal error, so its value is not wrapped
		},
	}))

	readMethods := []string{http.MethodGet, http.MethodHead}
	e.Match(readMethods, "/healthz", func(c echo.Context) error { return c.String(http.StatusOK, "ok\n") })
	e.Match(readMethods, "/readyz", s.checkReady)
	e.Match(readMethods, "/static/*", echo.WrapHandler(http.HandlerFunc(static.Serve)))
	e.Match(readMethods, "/brand/logo/:hash", s.serveLogo)
	e.Match(readMethods, "/brand/accent/:color", serveAccentStyles)
	api.Mount(e, api.Config{Store: config.Store, Poller: config.Poller, BaseURL: s.getBaseURL})
	s.registerPages()
	return stripBasePath(s.getBasePath(), e)
}

func (s *server) checkReady(c echo.Context) error {
	ctx, cancel := context.WithTimeout(c.Request().Context(), readyTimeout)
	defer cancel()
	if err := s.Store.DB.CheckReady(ctx); err != nil {
		s.outageLog.Do(func() { s.Log.Error("not ready", "error", err) })
		return c.String(http.StatusServiceUnavailable, "not ready: the cause is in the log\n")
	}
	return c.String(http.StatusOK, "ok\n")
}
