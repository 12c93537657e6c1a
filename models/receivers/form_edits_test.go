package receivers_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/modeltest"
)

func TestSaveSettings_ConflictsOnlyWithChangedSettings(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	opened := d.AddReceiver(models.ReceiverInput{})
	save := func(by models.Actor, version int) (models.Receiver, error) {
		return d.Receivers.SaveSettings(t.Context(), d.Main, by, opened.ID, version, models.ReceiverInput{Description: new(string(by))})
	}
	d.ChangeReceiver(opened, models.ReceiverInput{Paused: new(true), Enabled: new(false)})
	_, _, err := d.Receivers.RotateSecret(t.Context(), d.Main, modeltest.Actor, opened.ID, 0)
	require.NoError(t, err)

	saved, err := save("first", opened.Version)
	require.NoError(t, err)
	assert.True(t, saved.Paused && !saved.Enabled && saved.SecretStaged)

	d.ChangeReceiver(opened, models.ReceiverInput{Paused: new(false)})
	for _, version := range []int{0, opened.Version, saved.Version - 1, saved.Version + 2} {
		_, err = save("second", version)
		assert.ErrorContains(t, err, "first saved this receiver first", version)
	}
	_, err = save("second", saved.Version)
	assert.NoError(t, err)
}

func TestValidateReceiver_SavesNothing(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	receiver := d.AddReceiver(models.ReceiverInput{})
	for _, id := range []models.ID{{}, receiver.ID} {
		assert.NoError(t, d.Receivers.ValidateReceiver(t.Context(), d.Main, id, models.ReceiverInput{URL: new("https://other.example"), Filter: new("$.a == 1")}))
		err := d.Receivers.ValidateReceiver(t.Context(), d.Main, id, models.ReceiverInput{URL: new(""), MaxInFlight: new(-1)})
		assert.Equal(t, []string{"url url_required", "max_in_flight out_of_range"}, listFieldErrors(err))
	}
	assert.Equal(t, 1, d.CountRows("receivers WHERE version = 1 AND filter = ''"))
	assert.Equal(t, 1, d.CountRows("receivers"))
}
