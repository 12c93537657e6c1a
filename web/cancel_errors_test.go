package web_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/history"
	"postern/models/modeltest"
	"postern/models/redelivery"
	"postern/views/i18n"
)

func TestTranslateError_RepeatedCancelHasNoEnglishState(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	receiver := d.AddReceiver(models.ReceiverInput{})
	d.SendEvent("content.published", "{}")
	deliveryID := d.ListHistory(history.DeliveryFilter{})[0].ID
	require.NoError(t, d.Redelivery.CancelDelivery(t.Context(), d.Main, modeltest.Actor, deliveryID))
	deliveryErr := d.Redelivery.CancelDelivery(t.Context(), d.Main, modeltest.Actor, deliveryID)

	recovery, err := d.Redelivery.StartRecovery(t.Context(), d.Main, modeltest.Actor,
		redelivery.RecoveryInput{ReceiverID: receiver.ID, Kind: redelivery.RecoverResend, Since: receiver.CreatedAt})
	require.NoError(t, err)
	_, err = d.Redelivery.CancelRecovery(t.Context(), d.Main, modeltest.Actor, recovery.ID)
	require.NoError(t, err)
	_, recoveryErr := d.Redelivery.CancelRecovery(t.Context(), d.Main, modeltest.Actor, recovery.ID)

	thai, _ := i18n.FindLocale("th")
	for _, err := range []error{deliveryErr, recoveryErr} {
		require.True(t, models.IsKind(err, models.Conflict), err)
		assert.NotRegexp(t, `[a-z]`, thai.TranslateError(err))
	}
}
