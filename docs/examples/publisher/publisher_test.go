package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/dbtest"
	"postern/models/history"
	"postern/models/modeltest"
)

func TestMain(m *testing.M) { dbtest.Main(m) }

func TestPublish_EnqueuesOnlyOnCommit(t *testing.T) {
	postern := modeltest.NewDatabase(t)
	postern.AddReceiver(models.ReceiverInput{})
	db, err := openDatabase(postern.URL)
	require.NoError(t, err)

	eventIDs, err := publish(db, "First")
	require.NoError(t, err)
	_, err = publish(db, "Second", "First")
	require.ErrorContains(t, err, "duplicate key")

	deliveries := postern.ListHistory(history.DeliveryFilter{})
	require.Len(t, deliveries, 1)
	assert.Equal(t, eventIDs, []string{deliveries[0].EventID.String()})
	assert.Contains(t, postern.GetDelivery(deliveries[0].ID).Body, `"data":{"instance_id":"1"}`)
}
