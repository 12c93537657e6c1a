package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"log"
	"net/http"

	"postern/web/receiver"
)

func newRouter(idx index, site, secret string) (http.Handler, error) {
	verifier, err := receiver.NewVerifier(receiver.Config{
		Contract: receiver.Deewan,
		Secrets:  []string{secret},
		Site:     site,
		Events: []string{
			"content.published", "content.updated", "content.restored",
			"content.unpublished", "content.trashed", "content.deleted", "release.applied",
		},
	})
	if err != nil {
		return nil, fmt.Errorf("check WEBHOOK_SECRET and -site: %w", err)
	}
	inbox := receiver.Inbox{DB: idx.db, Receiver: "searchindex"}

	mux := http.NewServeMux()
	mux.Handle("/webhooks", verifier.Handler(inbox.Once(idx.handleEvent)))
	mux.HandleFunc("GET /search", idx.serveSearch)
	return mux, nil
}

// handleEvent reads only the entry IDs from event. Events arrive in any order, so the current state comes from the CMS.
func (idx index) handleEvent(ctx context.Context, tx *sql.Tx, event receiver.Event) error {
	var data struct {
		InstanceID  string   `json:"instance_id"`
		InstanceIDs []string `json:"instance_ids"`
	}
	if err := json.Unmarshal(event.Data, &data); err != nil {
		return fmt.Errorf("%w: %w", receiver.ErrRejected, err)
	}
	ids := data.InstanceIDs
	if data.InstanceID != "" {
		ids = append(ids, data.InstanceID)
	}
	if len(ids) == 0 {
		return fmt.Errorf("%w: it names no entry", receiver.ErrRejected)
	}
	return idx.refresh(ctx, tx, ids)
}

func (idx index) serveSearch(w http.ResponseWriter, r *http.Request) {
	ids, err := idx.search(r.Context(), r.FormValue("q"))
	if err != nil {
		log.Printf("searching: %v", err)
		http.Error(w, "the search failed", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(ids)
}
