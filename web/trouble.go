package web

import (
	"cmp"
	"strconv"

	"postern/models"
	"postern/views"
)

// showHealthOverview shows the first page of every list, or a later page of the list that the parameter list names.
func (s *server) showHealthOverview(r *request) error {
	offset, err := r.parseOffset()
	if err != nil {
		return err
	}
	overview, err := s.Store.Health.GetHealthOverview(r.ctx, offset)
	if err != nil {
		return err
	}
	if list := r.QueryParam("list"); list != "" && offset > 0 {
		overview = views.SelectTroubleList(overview, list)
	}
	// A list may have become shorter since its link was rendered.
	if overview.IsEmpty() && offset > 0 {
		return r.redirect("/trouble")
	}
	return r.render(views.TroublePage(overview, offset))
}

// parseOffset parses the query parameter offset, which defaults to 0.
func (r *request) parseOffset() (int, error) {
	offset, err := strconv.Atoi(cmp.Or(models.TrimInvisible(r.QueryParam("offset")), "0"))
	if err != nil {
		offset = -1
	}
	return offset, models.CheckOffset(offset)
}
