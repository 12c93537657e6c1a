// Package client tests the code that ../run generates into this package.
package client

import (
	"context"
	"net/http"
	"os"
	"testing"

	_ "github.com/oapi-codegen/runtime" // the generated code imports it, so go mod tidy must keep it
	"github.com/stretchr/testify/require"
)

func TestClient_ProvisionsEmitsListsAndErases(t *testing.T) {
	const site = "go"
	ctx := t.Context()
	c, err := NewClientWithResponses(os.Getenv("API_URL"), WithRequestEditorFn(func(_ context.Context, request *http.Request) error {
		request.Header.Set("Authorization", "Bearer "+os.Getenv("API_KEY"))
		return nil
	}))
	require.NoError(t, err)
	created, err := c.CreateSiteWithResponse(ctx, nil, SiteInput{Slug: site})
	require.NoError(t, err)
	require.NotNil(t, created.JSON201, "%s", created.Body)

	receiver, err := c.CreateReceiverWithResponse(ctx, site, nil, ReceiverInput{
		Url: new(os.Getenv("RECEIVER_URL")), Secret: new(os.Getenv("RECEIVER_SECRET")), Contract: new(ReceiverInputContractDeewan),
		Retry: &RetryInput{Preset: new(RetryInputPresetPatient), BaseSeconds: new(0.001)},
	})
	require.NoError(t, err)
	require.NotNil(t, receiver.JSON201, "%s", receiver.Body)
	require.Equal(t, new(0.001), receiver.JSON201.Retry.BaseSeconds)

	data := map[string]any{"user": map[string]any{"email": "ann@example.com"}}
	receipt, err := c.EmitWithResponse(ctx, site, &EmitParams{IdempotencyKey: new("user:1"), Wait: new(30.0)}, EventInput{Event: "user:created", Data: data})
	require.NoError(t, err)
	require.NotNil(t, receipt.JSON202, "%s", receipt.Body)
	require.Equal(t, new(1), receipt.JSON202.Delivered)
	listed, err := c.ListEventsWithResponse(ctx, site, &ListEventsParams{IdempotencyKey: new("user:1")})
	require.NoError(t, err)
	require.Len(t, listed.JSON200.Items, 1)
	eventID := listed.JSON200.Items[0].Id.String()
	event, err := c.GetEventWithResponse(ctx, site, eventID)
	require.NoError(t, err)
	require.Equal(t, data, event.JSON200.Data)

	count, err := c.StartErasureWithResponse(ctx, site, ErasureInput{DataField: "email", DataValue: "ann@example.com", DryRun: new(true)})
	require.NoError(t, err)
	require.Equal(t, int64(1), count.JSON200.Total)
	erased, err := c.EraseEventWithResponse(ctx, site, eventID)
	require.NoError(t, err)
	require.Equal(t, http.StatusNoContent, erased.StatusCode())
	resent, err := c.ResendDeliveryWithResponse(ctx, site, event.JSON200.Deliveries[0].Id, nil)
	require.NoError(t, err)
	require.Equal(t, "event_erased", resent.ApplicationproblemJSONDefault.Code)
}
