package receivers_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/history"
	"postern/models/localdb"
	"postern/models/modeltest"
	"postern/models/stores"
)

const (
	testOrigin = "https://receiver.example:8443"
	firstURL   = testOrigin + "/hooks/Kq7Zr9Xw4Lb8?sig=3Hs6"
	secondURL  = testOrigin + "/hooks/Pm2Vt5Yc8Nd1"
)

func TestGetURLAccess_OnlyAdminsReadTheFullURL(t *testing.T) {
	t.Parallel()
	d := modeltest.NewDatabase(t)
	receiver := d.AddReceiver(models.ReceiverInput{URL: new(firstURL)})
	for role, expected := range map[models.Role]string{"": testOrigin, models.Viewer: testOrigin, models.Operator: testOrigin, models.Admin: firstURL} {
		assert.Equal(t, expected, d.Receivers.GetURLAccess(role).Format(receiver.URL), role)
	}
	encoded, err := json.Marshal(receiver)
	require.NoError(t, err)
	assert.Contains(t, string(encoded), `"url":"`+testOrigin+`"`)
	assert.NotContains(t, fmt.Sprintf("%v %#[1]v", receiver), "Kq7Zr9Xw4Lb8")
}

func TestUpdateReceiver_EarlierURLMakesItsDeliveriesResendable(t *testing.T) {
	t.Parallel()
	d := modeltest.NewDatabase(t)
	receiver := d.AddReceiver(models.ReceiverInput{URL: new(firstURL)})
	d.SendEvent("created", "{}")
	deliveryID := d.ListHistory(history.DeliveryFilter{})[0].ID

	d.ChangeReceiver(receiver, models.ReceiverInput{URL: new(secondURL)})
	assert.ErrorContains(t, d.Redelivery.ResendDelivery(t.Context(), d.Main, modeltest.Actor, deliveryID), "URL has changed")
	assert.Equal(t, firstURL, modeltest.GetFullURL(d.GetDelivery(deliveryID).URL))

	d.ChangeReceiver(receiver, models.ReceiverInput{URL: new(firstURL)})
	assert.NoError(t, d.Redelivery.ResendDelivery(t.Context(), d.Main, modeltest.Actor, deliveryID))
	assert.Equal(t, 2, d.CountRows("receiver_urls"))
}

func TestGetTarget_RejectsAnotherReceiversURL(t *testing.T) {
	t.Parallel()
	d := modeltest.NewDatabase(t)
	first, second := d.AddReceiver(models.ReceiverInput{URL: new(firstURL)}), d.AddReceiver(models.ReceiverInput{URL: new(secondURL)})
	d.Exec(`UPDATE postern.receivers SET url_id = $1 WHERE id = $2`, first.URL.ID, second.ID)
	_, err := d.Receivers.GetTarget(t.Context(), d.Main, second.ID)
	assert.ErrorContains(t, err, "decrypt the URL")
}

func TestChangeSecretKey_CoversEveryCiphertext(t *testing.T) {
	t.Parallel()
	const receiverCount = 205 // more than one batch
	d := modeltest.NewDatabase(t)
	deleted := d.AddReceiver(models.ReceiverInput{URL: new(firstURL)})
	d.SendEvent("created", "{}")
	d.ChangeReceiver(deleted, models.ReceiverInput{URL: new(secondURL)})
	require.NoError(t, d.Receivers.DeleteReceiver(t.Context(), d.Main, modeltest.Actor, deleted.ID))
	expectedURLs := map[models.ID]string{}
	for i := range receiverCount {
		url := fmt.Sprint(secondURL, i)
		expectedURLs[d.AddReceiver(models.ReceiverInput{URL: &url}).ID] = url
	}

	newKey := localdb.NewSecretKey()
	changedCount, err := d.Receivers.ChangeSecretKey(t.Context(), newKey)
	require.NoError(t, err)
	assert.Equal(t, receiverCount, changedCount)

	store, site := modeltest.Open(t, stores.Config{DatabaseURL: d.URL, SecretKey: newKey})
	for id, expected := range expectedURLs {
		target, err := store.Receivers.GetTarget(t.Context(), site, id)
		require.NoError(t, err)
		assert.Equal(t, expected, target.Address.String())
	}
	access := store.Receivers.GetURLAccess(models.Admin)
	detail := d.GetDelivery(d.ListHistory(history.DeliveryFilter{})[0].ID)
	assert.Equal(t, firstURL, access.Format(detail.URL))
	assert.Equal(t, secondURL, access.Format(detail.Receiver.URL))
}
