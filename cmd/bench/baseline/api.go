package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"

	"postern/cmd/bench/baseline/job"
)

type api struct {
	queue     *river.Client[pgx.Tx]
	receivers *receivers
}

type event struct {
	Event string          `json:"event"`
	Data  json.RawMessage `json:"data"`
}

type batch struct {
	Events []event `json:"events"`
}

func (a api) newRouter() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /readyz", func(http.ResponseWriter, *http.Request) {})
	mux.Handle("POST /api/v1/sites/main/receivers", newHandler(http.StatusCreated, a.receivers.add))
	mux.Handle("POST /api/v1/sites/main/events", newHandler(http.StatusAccepted, func(ctx context.Context, e event) (string, error) {
		return a.insertJobs(ctx, batch{[]event{e}})
	}))
	mux.Handle("POST /api/v1/sites/main/events/batch", newHandler(http.StatusAccepted, a.insertJobs))
	return mux
}

// newHandler decodes the request body, calls create and responds with the id.
func newHandler[Body any](status int, create func(context.Context, Body) (id string, err error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var body Body
		if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		id, err := create(r.Context(), body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"id":%q}`, id)
	}
}

// insertJobs commits all the jobs of a request at once, and returns its first event's id.
func (a api) insertJobs(ctx context.Context, b batch) (id string, err error) {
	var jobs []river.InsertManyParams
	for _, e := range b.Events {
		jobs = job.FanOut(jobs, a.receivers.listIDs(), e.Event, e.Data)
	}
	if len(jobs) == 0 {
		return "", nil
	}
	if len(jobs) >= *copyFrom {
		_, err = a.queue.InsertManyFast(ctx, jobs)
	} else {
		_, err = a.queue.InsertMany(ctx, jobs)
	}
	return jobs[0].Args.(job.Delivery).EventID, err
}
