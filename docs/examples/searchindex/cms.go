package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
)

var errEntryNotFound = errors.New("the CMS has no such public entry")

type entry struct {
	ID   string `json:"id"`
	Text string `json:"text"`
}

// cms reads published entries from GET /entries and GET /entries/{id}.
// This is the file to adapt to your own CMS.
type cms struct{ url string }

func (c cms) getEntry(ctx context.Context, id string) (entry, error) {
	return fetch[entry](ctx, c.url+"/entries/"+url.PathEscape(id))
}

func (c cms) listEntries(ctx context.Context) ([]entry, error) {
	return fetch[[]entry](ctx, c.url+"/entries")
}

func fetch[T entry | []entry](ctx context.Context, address string) (result T, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return result, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return result, err
	}
	defer func() { _ = response.Body.Close() }()

	switch response.StatusCode {
	case http.StatusOK:
		err = json.NewDecoder(response.Body).Decode(&result)
	case http.StatusNotFound, http.StatusGone:
		err = errEntryNotFound
	default:
		err = fmt.Errorf("the CMS responded with %s", response.Status)
	}
	return result, err
}
