package web

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"postern/models/settings"
)

const (
	immutableCacheControl = "public, max-age=31536000, immutable"
	// logoPolicy applies when the logo's URL is opened as a document. It blocks an SVG's scripts, forms and requests.
	logoPolicy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'; sandbox"
	// errorPageSettingsTimeout keeps an unresponsive database from delaying an error page.
	errorPageSettingsTimeout = time.Second
)

// loadSettings sets r.settings. If that fails, it sets those that this process read last, for the error page.
func (r *request) loadSettings(ctx context.Context) error {
	current, err := r.server.Store.Settings.GetSettings(ctx)
	if err == nil {
		r.server.lastSettings.Store(&current)
	} else if last := r.server.lastSettings.Load(); last != nil {
		current = *last
	}
	r.settings = current
	return err
}

func (s *server) serveLogo(c echo.Context) error {
	ctx, cancel := context.WithTimeout(c.Request().Context(), pageTimeout)
	defer cancel()
	current, err := s.Store.Settings.GetSettingsWithLogo(ctx)
	if err != nil {
		return err
	}
	mediaType, image, err := settings.ParseDataURL(current.Brand.Logo)
	if err != nil { // there is no logo
		return echo.ErrNotFound
	}
	header := c.Response().Header()
	header.Set("Content-Security-Policy", logoPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	if c.Param("hash") == current.Brand.LogoHash {
		header.Set("Cache-Control", immutableCacheControl)
	}
	return c.Blob(http.StatusOK, mediaType, image)
}

// serveAccentStyles overrides the accent tokens of base.css with shades of the colour in the path.
func serveAccentStyles(c echo.Context) error {
	accent, err := settings.ParseColor(strings.TrimSuffix(c.Param("color"), ".css"))
	if err != nil {
		return echo.ErrNotFound
	}
	light, dark := settings.BuildPalettes(accent)
	c.Response().Header().Set("X-Content-Type-Options", "nosniff")
	c.Response().Header().Set("Cache-Control", "public, max-age=86400") // another release may derive other shades
	return c.Blob(http.StatusOK, "text/css; charset=utf-8", fmt.Appendf(nil,
		":root { --accent: light-dark(%s, %s); --accent-soft: light-dark(%s, %s); --accent-solid: light-dark(%s, %s); }\n",
		light.Text, dark.Text, light.Soft, dark.Soft, light.Solid, dark.Solid))
}
