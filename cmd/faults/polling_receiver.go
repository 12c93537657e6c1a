package main

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"sync"

	"postern/cmd/internal/harness"
	"postern/models"
)

// discardInterval is how often a poller discards a fetched item, as if it had crashed.
const discardInterval = 200

// poller fetches the polling receiver's deliveries from one replica.
type poller struct {
	*environment
	replica      *replica
	client       *harness.Client
	receiverPath string
	itemCount    int
}

// startPollers polls every replica concurrently, until stop is called.
func (env *environment) startPollers(ctx context.Context, receiver models.Receiver) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	client := harness.NewClient("", "")
	client.HTTP.Timeout = responseLimit.limit
	client.Header.Set("Authorization", "Bearer "+receiver.PollToken)
	var all sync.WaitGroup
	for _, r := range env.replicas {
		p := &poller{environment: env, replica: r, client: client, receiverPath: sitePath + "/receivers/" + receiver.ID.String()}
		all.Go(func() {
			for ctx.Err() == nil {
				if !p.pollAndAcknowledge(ctx) {
					sleep(ctx, retryInterval)
				}
			}
		})
	}
	return func() {
		cancel()
		all.Wait()
		client.Close()
	}
}

// pollAndAcknowledge reports whether both calls succeeded.
func (p *poller) pollAndAcknowledge(ctx context.Context) bool {
	response := p.post(ctx, "/poll", []byte(`{"limit":100,"wait_seconds":2}`))
	var page struct{ Items []models.PolledItem }
	if !response.IsSuccess() || json.Unmarshal(response.Body, &page) != nil {
		return false
	}
	var acknowledgement struct {
		DeliveryIDs []models.DeliveryID `json:"delivery_ids"`
	}
	for _, item := range page.Items {
		header := http.Header{}
		for name, value := range item.Headers {
			header.Set(name, value)
		}
		p.itemCount++
		acknowledges := !p.discardsItems.Load() || p.itemCount%discardInterval != 0
		if p.receivers[pollingReceiver].recordRequest(header, []byte(item.Body), acknowledges); acknowledges {
			acknowledgement.DeliveryIDs = append(acknowledgement.DeliveryIDs, item.DeliveryID)
		}
	}
	body, err := json.Marshal(acknowledgement)
	return acknowledgement.DeliveryIDs == nil || err == nil && p.post(ctx, "/ack", body).IsSuccess()
}

func (p *poller) post(ctx context.Context, action string, body []byte) harness.Response {
	addresses := p.replica.address.Load()
	if addresses == nil {
		return harness.Response{}
	}
	response, _ := p.client.Send(ctx, harness.Request{Path: addresses.api + p.receiverPath + action, Body: net.Buffers{body}})
	if response.Status != 0 && response.Status != http.StatusRequestTimeout && !response.IsSuccess() && !isTemporary(response) {
		p.findings.addViolation(unexpectedResponse, "%s got %s", action, response)
	}
	return response
}
