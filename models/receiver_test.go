package models_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"postern/models"
)

func TestChooseCheckEvent_MatchesSubscription(t *testing.T) {
	t.Parallel()
	for subscriptions, expected := range map[string]string{
		"":                          "",
		"content.deleted content.*": "content.updated",
		"order.paid media.*":        "media.created",
		"order.paid":                "order.paid",
		"invoice.*":                 "invoice.check",
	} {
		receiver := models.Receiver{Contract: "deewan", Events: strings.Fields(subscriptions)}
		assert.Equal(t, expected, receiver.ChooseCheckEvent(), subscriptions)
	}
}
