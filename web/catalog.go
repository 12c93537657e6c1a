package web

import (
	"encoding/json/jsontext"

	"postern/models"
	"postern/models/catalog"
	"postern/views"
)

func (s *server) showCatalog(r *request) error {
	entries, err := s.Store.Catalog.ListEntrySummaries(r.ctx)
	if err != nil {
		return err
	}
	uncatalogued, err := s.Store.Catalog.ListUncataloguedNames(r.ctx)
	if err != nil {
		return err
	}
	return r.render(views.CatalogPage(entries, uncatalogued))
}

// showCatalogEntry shows the form for the query's name, which is a new entry if the catalog lacks it.
func (s *server) showCatalogEntry(r *request) error {
	entry, err := s.Store.Catalog.GetEntry(r.ctx, r.QueryParam("name"))
	if models.IsKind(err, models.NotFound) {
		entry = catalog.Entry{Name: r.QueryParam("name")}
	} else if err != nil {
		return err
	}
	return r.render(views.CatalogEntryPage(entry))
}

func (s *server) saveCatalogEntry(r *request) error {
	_, err := s.Store.Catalog.PutEntry(r.ctx, r.actor(), r.FormValue("name"), catalog.EntryInput{
		Description: new(r.FormValue("description")),
		Example:     jsontext.Value(r.FormValue("example")),
		Schema:      jsontext.Value(r.FormValue("schema")),
		Deprecated:  new(r.FormValue("deprecated") != ""),
		Version:     new(r.parseFormVersion()),
	})
	if err != nil {
		return r.render(views.CatalogEntryFields(r.formWithError(err), r.parseFormVersion() == 0))
	}
	return r.redirectWithFlash("/catalog", "Saved.")
}

func (s *server) deleteCatalogEntry(r *request) error {
	if err := s.Store.Catalog.DeleteEntry(r.ctx, r.actor(), r.QueryParam("name")); err != nil {
		return err
	}
	return r.redirectWithFlash("/catalog", "%s is removed from the catalog.", r.QueryParam("name"))
}

func (s *server) importCatalog(r *request) error {
	document, err := r.readUpload("document")
	if err != nil {
		return err
	}
	result, err := s.Store.Catalog.ImportOpenAPI(r.ctx, r.actor(), document, r.FormValue("dry_run") != "")
	if err != nil {
		return r.render(views.CatalogImportResult(r.formWithError(err), catalog.ImportResult{}))
	} else if result.DryRun {
		return r.render(views.CatalogImportResult(views.Form{}, result))
	}
	return r.redirectWithFlash("/catalog", "Imported: %d added, %d changed, %d unchanged.", len(result.Added), len(result.Changed), len(result.Unchanged))
}
