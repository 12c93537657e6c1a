package main

import (
	"context"
	"encoding/json"
	"io"
	"net"

	"postern/cmd/internal/harness"
)

const sitesPath = "/api/v1/sites"

// fetchJSON sends request and decodes the body of a 2xx response.
func fetchJSON[Result any](ctx context.Context, client *harness.Client, request harness.Request) (result Result, err error) {
	response, err := client.SendChecked(ctx, request)
	if err == nil {
		err = json.Unmarshal(response.Body, &result)
	}
	return result, err
}

// sendAndDiscard sends request, reads the whole response and returns an error unless it is a 2xx.
func sendAndDiscard(ctx context.Context, client *harness.Client, request harness.Request) error {
	request.Output = io.Discard
	_, err := client.SendChecked(ctx, request)
	return err
}

func newPost(path string, body []byte) harness.Request {
	return harness.Request{Path: path, Body: net.Buffers{body}}
}

type createdResource struct {
	ID string `json:"id"`
}

type receiverInput struct {
	URL      string   `json:"url"`
	Contract string   `json:"contract"`
	Secret   string   `json:"secret"`
	Template string   `json:"template,omitempty"`
	Events   []string `json:"events,omitempty"`
	controls
}

func createReceiver(ctx context.Context, api *harness.Client, input receiverInput) (id string, err error) {
	body, err := json.Marshal(input)
	if err != nil {
		return "", err
	}
	created, err := fetchJSON[createdResource](ctx, api, newPost("/receivers", body))
	return created.ID, err
}
