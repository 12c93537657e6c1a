package web

import (
	"slices"
	"strconv"
	"strings"

	"postern/models"
	"postern/views"
)

func (s *server) showReceivers(r *request) error {
	receivers, err := s.Store.Health.ListReceiversUnhealthyFirst(r.ctx, r.site)
	if err != nil {
		return err
	}
	list := views.ReceiverList{Find: strings.TrimSpace(r.QueryParam("find")), Open: r.QueryParam("edit")}
	searchText := models.FoldText(list.Find)
	receivers = slices.DeleteFunc(receivers, func(receiver models.Receiver) bool {
		return !strings.Contains(models.FoldText(receiver.Description+" "+r.getURLAccess().Format(receiver.URL)+" "+receiver.ID.String()), searchText)
	})
	list.Total = len(receivers)
	page, _ := strconv.Atoi(r.QueryParam("page")) // an invalid number selects the first page
	// Without a page number, select the page of the open receiver.
	if r.QueryParam("page") == "" {
		page = slices.IndexFunc(receivers, func(receiver models.Receiver) bool { return receiver.ID.String() == list.Open })/views.ReceiversPerPage + 1
	}
	list.Page = max(min(page, list.PageCount()), 1)
	list.Receivers = receivers[list.Offset():min(list.Offset()+views.ReceiversPerPage, list.Total)]

	var ids []models.ID
	for _, receiver := range list.Receivers {
		ids = append(ids, receiver.ID)
	}
	if list.Healths, err = s.Store.Health.ListHealth(r.ctx, r.site, ids...); err != nil {
		return err
	}
	if list.Failing, err = s.Store.Health.CountUnhealthyReceivers(r.ctx, r.site); err != nil {
		return err
	}
	return r.render(views.Receivers(list))
}

// showReceiverChoices fills the history's filter, which may be set to a deleted receiver.
func (s *server) showReceiverChoices(r *request) error {
	receivers, err := s.Store.Health.ListReceiversUnhealthyFirst(r.ctx, r.site)
	if err != nil {
		return err
	}
	return r.render(views.ReceiverChoices(receivers, r.QueryParam("receiver")))
}
