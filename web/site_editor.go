package web

import (
	"encoding/json/jsontext"
	"net/url"
	"strconv"

	"postern/models"
	"postern/views"
)

func (s *server) showSiteEditor(r *request) error {
	site, err := s.Store.Sites.GetSite(r.ctx, r.Param("site"))
	if err != nil {
		return err
	}
	return r.render(views.SiteEditorPage(site, views.Form{Values: buildSiteFormValues(site)}))
}

func buildSiteFormValues(site models.Site) url.Values {
	formatLimit := func(limit int) string {
		if limit == 0 {
			return ""
		}
		return strconv.Itoa(limit)
	}
	metadata := jsontext.Value(site.Metadata)
	_ = metadata.Indent(jsontext.WithIndent("  ")) // it fails only if there is no metadata
	values := url.Values{}
	for name, value := range map[string]string{
		"name": site.Name, "metadata": string(metadata),
		"max_receivers": formatLimit(site.MaxReceivers), "max_events_per_second": formatLimit(site.MaxEventsPerSecond),
	} {
		values.Set(name, value)
		values.Set(views.InitialValuePrefix+name, value)
	}
	return values
}

func (s *server) updateSite(r *request) error {
	site, err := s.Store.Sites.GetSite(r.ctx, r.Param("site"))
	if err != nil {
		return err
	}
	input, err := parseSiteInput(r.Request().PostForm)
	validated := site
	if err = models.JoinErrors(err, validated.ApplyInput(input)); err == nil {
		_, err = s.Store.Sites.UpdateSite(r.ctx, site, r.actor(), input)
	}
	if err != nil {
		return r.render(views.SiteEditorPage(site, r.formWithError(err)))
	}
	return r.redirectWithFlash("/sites/"+site.Slug+"/edit", "Site %s saved.", site.Slug)
}

// parseSiteInput returns only the fields that were edited, so that a stale form does not undo an API call's changes.
func parseSiteInput(values url.Values) (input models.SiteInput, _ error) {
	form := &receiverForm{Values: values}
	isEdited := func(name string) bool { return values.Get(name) != values.Get(views.InitialValuePrefix+name) }
	if isEdited("name") {
		input.Name = new(values.Get("name"))
	}
	if isEdited("metadata") {
		input.Metadata = new(models.Metadata(values.Get("metadata")))
	}
	if isEdited("max_receivers") {
		input.MaxReceivers = new(form.parseInt("max_receivers"))
	}
	if isEdited("max_events_per_second") {
		input.MaxEventsPerSecond = new(form.parseInt("max_events_per_second"))
	}
	return input, form.err
}
