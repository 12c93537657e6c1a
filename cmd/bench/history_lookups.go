package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"postern/cmd/internal/harness"
)

const webhookPage = "/sites/" + mainSite + "/settings/integrations/webhooks"

// In these paths {failing} and {healthy} are receiver ids. {delivery} failed halfway through the history, {event} is its
// event, and {cursor} and {moment} point near it. Of the event names, release.applied is rare and unknown.event is absent.
var (
	apiLookups = []string{
		"/receivers", "/receivers?enabled=true", "/receivers/{failing}", "/receivers/{failing}/health",
		"/events/{event}", "/deliveries/{delivery}",
		"/deliveries", "/deliveries?limit=500", "/deliveries?cursor={cursor}", "/deliveries?until={moment}",
		"/deliveries?receiver_id={healthy}", "/deliveries?event_id={event}",
		"/deliveries?event=content.updated", "/deliveries?event=release.applied", "/deliveries?event=unknown.event",
		"/deliveries?state=pending", "/deliveries?state=delivered", "/deliveries?state=failed",
		"/deliveries?receiver_id={healthy}&state=failed", "/deliveries?receiver_id={healthy}&event=release.applied",
		"/deliveries?event=release.applied&state=failed", "/deliveries?event=content.updated&state=failed",
		"/deliveries?receiver_id={healthy}&event=media.created&state=failed&until={moment}",
		"/dead-letters", "/dead-letters/{delivery}", "/dead-letters?receiver_id={healthy}", "/dead-letters?until={moment}",
		"/dead-letters?event=unknown.event", "/dead-letters?cause=blocked", "/dead-letters?replayed=true",
		"/recoveries", "/audit", "/usage", "/overview",
		"/events", "/events?event=release.applied", "/events?idempotency_key=absent", "/events?until={moment}",
		// Every event has the first value, and only the oldest has the second.
		"/deliveries?data_field=locale&data_value=en",
		"/deliveries?data_field=entry&data_value=e1&since={yesterday}",
		"/deliveries?data_field=entry&data_value=e1",
	}
	// These paths are relative to webhookPage.
	sitePages = []string{
		"", "/receivers", "/receiver-choices", "/editor?edit={failing}", "/receivers/{failing}/controls",
		"/history", "/history?cursor={cursor}", "/history?until={moment}", "/history?receiver={healthy}",
		"/history?state=failed", "/history?event=release.applied", "/history?id={event}", "/delivery?delivery={delivery}",
		"/dead-letters", "/dead-letters?receiver={healthy}", "/dead-letters?event=unknown.event",
		"/dead-letters?cause=blocked", "/dead-letters?replayed=true", "/dead-letters/replays",
		"/receivers/{failing}/recover", "/events", "/audit", "/keys", "/members",
		"/event-log", "/event-log?event=release.applied", "/event-log/{event}", "/usage", "/erasure", "/overview",
	}
	ownerPages = []string{"/sites", "/site-choices", "/trouble", "/account", "/overview", "/usage", "/erasure", "/catalog", "/settings", "/owners"}
)

type deliveryPage struct {
	Items []struct {
		ID      string `json:"id"`
		EventID string `json:"event_id"`
	} `json:"items"`
	Next string `json:"next"`
}

func (h historyClient) measureLookups(ctx context.Context) error {
	timestamp := formatTimeAgo(historySpan / 2)
	result, err := fetchJSON[deliveryPage](ctx, h.api, harness.Request{Path: "/deliveries?limit=1&state=failed&until=" + timestamp})
	if err != nil {
		return err
	}
	if len(result.Items) == 0 {
		return errors.New("the seeded history shows no failed delivery")
	}
	placeholders := strings.NewReplacer(
		"{failing}", h.receiverIDs[0], "{healthy}", h.receiverIDs[1], "{delivery}", result.Items[0].ID,
		"{event}", result.Items[0].EventID, "{cursor}", result.Next, "{moment}", timestamp, "{yesterday}", formatTimeAgo(24*time.Hour))

	var failures []error
	measureAll := func(label string, c *harness.Client, base string, paths []string) {
		for _, path := range paths {
			measure := fmt.Sprintf("%s `%s`, ms", label, path)
			if path == "" {
				measure = "webhook page, ms"
			}
			failures = append(failures, h.measureRequest(ctx, measure, under(50), c, harness.Request{Path: base + placeholders.Replace(path)}))
		}
	}
	measureAll("API", h.api, "", apiLookups)
	measureAll("page", h.pages, webhookPage, sitePages)
	measureAll("page", h.pages, "", ownerPages)
	return errors.Join(failures...)
}

func (h historyClient) measureRequest(ctx context.Context, measure string, expected target, c *harness.Client, request harness.Request) error {
	return h.reportMedian(measure, expected, func(int) (float64, error) {
		startedAt := time.Now()
		err := sendAndDiscard(ctx, c, request)
		return toMilliseconds(time.Since(startedAt)), err
	})
}
