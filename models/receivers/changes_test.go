package receivers_test

import (
	"encoding/json/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/audit"
	"postern/models/modeltest"
)

func listAuditEntries(t *testing.T, d *modeltest.Database) []audit.AuditEntry {
	page, err := d.Audit.ListEntries(t.Context(), d.Main, models.Paging{})
	require.NoError(t, err)
	return page.Items
}

func TestUpdateReceiver_AuditsSwitchesByAction(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	receiver := d.AddReceiver(models.ReceiverInput{Description: new("Search index")})
	for _, test := range []struct {
		input  models.ReceiverInput
		action string
		change audit.AuditChange
	}{
		{models.ReceiverInput{Enabled: new(false)}, "receiver.disabled", audit.AuditChange{Field: "enabled", Old: "true", New: "false"}},
		{models.ReceiverInput{Enabled: new(true)}, "receiver.enabled", audit.AuditChange{Field: "enabled", Old: "false", New: "true"}},
		{models.ReceiverInput{Paused: new(true)}, "receiver.paused", audit.AuditChange{Field: "paused", Old: "false", New: "true"}},
		{models.ReceiverInput{Paused: new(false)}, "receiver.resumed", audit.AuditChange{Field: "paused", Old: "true", New: "false"}},
		{models.ReceiverInput{Retry: &models.RetryInput{Attempts: new(3)}}, "receiver.updated", audit.AuditChange{Field: "retry", Old: "default", New: "default, attempts 3"}},
	} {
		saved := d.ChangeReceiver(receiver, test.input)
		entries := listAuditEntries(t, d)
		assert.Equal(t, test.action, entries[0].Action)
		assert.Equal(t, "Search index", entries[0].SubjectName)
		assert.Equal(t, []audit.AuditChange{test.change}, entries[0].Changes)

		assert.Equal(t, saved.Version, d.ChangeReceiver(receiver, test.input).Version, "a repeat changes nothing")
		assert.Equal(t, entries, listAuditEntries(t, d))
	}
}

func TestUpdateReceiver_AuditsNoCredential(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	newInput := func(marker string) models.ReceiverInput {
		return models.ReceiverInput{
			URL: new("https://hooks.example:8443/" + marker + "?token=" + marker), Secret: new(marker + " of sufficient length"),
			Headers: &map[string]string{"Authorization": marker},
		}
	}
	d.ChangeReceiver(d.AddReceiver(newInput("MARKER1")), newInput("MARKER2"))

	entries := listAuditEntries(t, d)
	assert.Equal(t, []audit.AuditChange{
		{Field: "url", Old: "https://hooks.example:8443", New: "https://hooks.example:8443"},
		{Field: "secret", Old: models.Masked, New: models.Masked},
		{Field: "headers", Old: "Authorization", New: "Authorization"},
	}, entries[0].Changes)
	encoded, err := json.Marshal(entries)
	require.NoError(t, err)
	assert.NotContains(t, string(encoded), "MARKER")
}

func TestFinishRotation_ActivatesOnlyTheSecretThatTheCallerSaw(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	ctx, id := t.Context(), d.AddReceiver(models.ReceiverInput{}).ID
	first, _, err := d.Receivers.RotateSecret(ctx, d.Main, "first@example.com", id, 0)
	require.NoError(t, err)
	second, _, err := d.Receivers.RotateSecret(ctx, d.Main, "second@example.com", id, 0)
	require.NoError(t, err)

	for _, secretVersion := range []int{first.SecretVersion, 0} {
		_, err = d.Receivers.FinishRotation(ctx, d.Main, "first@example.com", id, secretVersion)
		assert.True(t, models.HasFieldError(err, "secret_version"), err)
		_, err = d.Receivers.DiscardStagedSecret(ctx, d.Main, "first@example.com", id, secretVersion)
		assert.True(t, models.HasFieldError(err, "secret_version"), err)
	}
	activated, err := d.Receivers.FinishRotation(ctx, d.Main, "first@example.com", id, second.SecretVersion)
	require.NoError(t, err)
	assert.False(t, activated.SecretStaged)

	_, _, err = d.Receivers.RotateSecret(ctx, d.Main, "second@example.com", id, 0)
	require.NoError(t, err)
	_, err = d.Receivers.FinishRotation(ctx, d.Main, "first@example.com", id, 0)
	require.NoError(t, err, "no secret of the caller was replaced")
}
