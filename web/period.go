package web

import (
	"strings"
	"time"

	"postern/models"
	"postern/views"
)

// parsePeriod parses the query parameters since and until. Values without an offset are in the time zone of the
// parameter zone. A date without a time includes that whole day.
func (r *request) parsePeriod() (since, until time.Time, err error) {
	since, until, err = models.ParsePeriod(r.QueryParam("since"), r.QueryParam("until"), r.QueryParam("zone"))
	if err == nil && isDateOnly(r.QueryParam("until")) {
		until = until.AddDate(0, 0, 1)
	}
	return since, until, err
}

func isDateOnly(text string) bool {
	_, err := time.Parse(time.DateOnly, models.TrimInvisible(text))
	return err == nil
}

// buildFilterForm returns the query as a form, with err if it is not nil.
func (r *request) buildFilterForm(err error) (form views.Form) {
	if err != nil {
		form = r.formWithError(err)
	}
	form.Values = r.Request().URL.Query()
	// Normalise the times: the date and time inputs show other formats as empty.
	if since, until, err := r.parsePeriod(); err == nil {
		for name, bound := range map[string]time.Time{"since": since, "until": until} {
			text := models.TrimInvisible(r.QueryParam(name))
			if !isDateOnly(text) {
				text = formatDateTimeLocal(bound)
			}
			form.Values.Set(name, text)
		}
	}
	return form
}

func formatDateTimeLocal(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return strings.TrimSuffix(t.Format("2006-01-02T15:04:05"), ":00")
}
