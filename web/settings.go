package web

import (
	"io"
	"strings"

	"postern/models"
	"postern/models/auth"
	"postern/models/settings"
	"postern/views"
)

func (s *server) showSettings(r *request) error {
	return r.render(views.SettingsPage())
}

// readUpload returns the file in the form's field name, or nil if none was chosen.
func (r *request) readUpload(name string) ([]byte, error) {
	form := r.Request().MultipartForm
	if form == nil || len(form.File[name]) == 0 {
		return nil, nil
	}
	file, err := form.File[name][0].Open()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

func (s *server) saveSettings(r *request) error {
	input := settings.SettingsInput{
		DefaultContract: new(r.FormValue("default_contract")),
		Contracts:       new(r.Request().PostForm["contracts"]),
		PortalOrigins:   new(strings.Fields(strings.ReplaceAll(r.FormValue("portal_origins"), ",", " "))),
		Brand:           &settings.BrandInput{Name: new(r.FormValue("brand.name")), AccentColor: new(r.FormValue("brand.accent_color"))},
		Version:         r.parseFormVersion(),
	}
	logo, err := r.readUpload("brand.logo")
	if err != nil {
		return err
	}
	if logo != nil {
		input.Brand.Logo = new(settings.BuildDataURL("", logo))
	} else if r.FormValue("remove_logo") != "" {
		input.Brand.Logo = new("")
	}
	if _, err := s.Store.Settings.UpdateSettings(r.ctx, r.actor(), input); err != nil {
		return r.render(views.SettingsFields(r.formWithError(err)))
	}
	return r.redirectWithFlash("/settings", "Saved.")
}

func (s *server) createPortalLink(r *request) error {
	link, err := s.createPortalLinkFromForm(r)
	if err != nil {
		return r.render(views.PortalLinkFields(r.formWithError(err), ""))
	}
	return r.render(views.PortalLinkFields(views.Form{Values: r.Request().PostForm}, s.getBaseURL(r)+link.Path))
}

func (s *server) createPortalLinkFromForm(r *request) (auth.Link, error) {
	site, err := s.Store.Sites.GetSite(r.ctx, r.FormValue("site"))
	if models.IsKind(err, models.NotFound) {
		invalid := models.ToPublicError(err).WithField("site")
		invalid.Kind = models.Invalid
		return auth.Link{}, invalid
	} else if err != nil {
		return auth.Link{}, err
	}
	options := auth.PortalOptions{ReturnURL: r.FormValue("return_url"), Locale: r.FormValue("locale"), Embed: r.FormValue("embed") != ""}
	return s.Store.Auth.CreatePortalLinkWithOptions(r.ctx, site, r.actor(), models.Role(r.FormValue("role")), r.FormValue("name"), options)
}
