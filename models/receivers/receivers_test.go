package receivers_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/modeltest"
	"postern/models/stores"
)

func TestCreateReceiver_ValidatesFields(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	headers := func(name, value string) models.ReceiverInput {
		return models.ReceiverInput{Headers: &map[string]string{name: value}}
	}
	for field, inputs := range map[string][]models.ReceiverInput{
		"url":               {{URL: new("")}},
		"contract":          {{Contract: new("soap")}},
		"description":       {{Description: new(strings.Repeat("ก", 501))}, {Description: new("a\x00b")}},
		"events":            {{Events: &[]string{"two words"}}, {Events: &[]string{"postern.*"}}, {Events: &[]string{" "}}},
		"secret":            {{Contract: new("standard"), Secret: new("hunter2")}},
		"timeout_seconds":   {{TimeoutSeconds: new(-1.0)}, {TimeoutSeconds: new(math.NaN())}},
		"max_in_flight":     {{MaxInFlight: new(1001)}},
		"retry.preset":      {{Retry: &models.RetryInput{Preset: new("eager")}}},
		"retry.cap_seconds": {{Retry: &models.RetryInput{BaseSeconds: new(10.0), CapSeconds: new(5.0)}}},
		"headers": {
			headers("x-deewan-signature", "hunter2"), headers("Host", "hunter2"), headers("Authorization: hunter2", "x"),
			headers("X-Token", "hunter2\r\nX-More: 1"), headers("X-Token", models.Masked),
		},
		"filter": {
			{Filter: new(`locale == "th"`)},
			{Filter: new(`$.locale`)},
			{Filter: new(`$.a == $.b`)},
			{Filter: new(`$.**.a == 1`)},
			{Filter: new(`$.a like_regex "(a*)*b"`)},
			{Filter: new(`$.a == $variable`)},
			{Filter: new(`$[0,0][0,0][0,0].a == 1`)},
			{Filter: new(`$.n / 7e9999 == 1`)},
			{Filter: new(`$.n*2 == 1`)},
			{Filter: new(`$.n % 2 == 1`)},
		},
	} {
		for i, input := range inputs {
			if input.URL == nil {
				input.URL = new("https://receiver.example")
			}
			_, _, err := d.Receivers.CreateReceiver(t.Context(), d.Main, modeltest.Actor, input)
			require.Error(t, err, "%s %d", field, i)
			assert.Equal(t, field, models.ToPublicError(err).Field, err)
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
	assert.Zero(t, d.CountRows("receivers"))
}

func TestUpdateReceiver_RejectsStaleVersion(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	receiver := d.AddReceiver(models.ReceiverInput{Contract: new(" NextPDF "), Description: new("first")})
	assert.InDelta(t, 15, receiver.TimeoutSeconds, 0)
	_, err := d.Receivers.UpdateReceiver(t.Context(), d.Main, "other@example.com", receiver.ID, 1, models.ReceiverInput{Description: new("theirs")})
	require.NoError(t, err)

	mine := models.ReceiverInput{Description: new("mine"), URL: new(" " + modeltest.GetFullURL(receiver.URL))}
	_, err = d.Receivers.UpdateReceiver(t.Context(), d.Main, modeltest.Actor, receiver.ID, 1, mine)
	assert.True(t, models.IsKind(err, models.Conflict))
	assert.ErrorContains(t, err, "other@example.com")
	fields, err := d.Receivers.ListChangedFields(t.Context(), d.Main, receiver.ID, mine)
	require.NoError(t, err)
	assert.Equal(t, []string{"description"}, fields)

	_, err = d.Receivers.UpdateReceiver(t.Context(), d.Main, modeltest.Actor, receiver.ID, 2, models.ReceiverInput{Contract: new("deewan")})
	assert.ErrorContains(t, err, "cannot be changed")
}

// copyReceiver copies the only receiver until there are totalCount.
func copyReceiver(d *modeltest.Database, totalCount int) {
	d.Exec(fmt.Sprintf(`DO $$ BEGIN EXECUTE (
		SELECT format('INSERT INTO postern.receivers (id, %%1$s) SELECT gen_random_uuid(), %%1$s FROM postern.receivers, generate_series(2, %d)', string_agg(attname, ','))
		FROM pg_attribute WHERE attrelid = 'postern.receivers'::regclass AND attnum > 1 AND NOT attisdropped AND attgenerated = ''); END $$`, totalCount))
}

func TestCreateReceiver_EnforcesMaxReceivers(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	first := d.AddReceiver(models.ReceiverInput{})
	copyReceiver(d, 1000)
	_, _, err := d.Receivers.CreateReceiver(t.Context(), d.Main, modeltest.Actor, models.ReceiverInput{URL: new(modeltest.GetFullURL(first.URL))})
	require.ErrorContains(t, err, "limit on receivers, which is 1000")
	assert.Equal(t, 1000, d.SendEvent("a", `{}`).Deliveries)
	require.NoError(t, d.Receivers.DeleteReceiver(t.Context(), d.Main, modeltest.Actor, first.ID))
	d.AddReceiver(models.ReceiverInput{})
}

func TestEvaluateFilter_UsesSubscribedEvents(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	d.SendEvent("content.created", `{"locale":"th"}`)
	d.SendEvent("content.created", `{"locale":"en"}`)
	d.SendEvent("media.created", `{"locale":"th"}`)
	results, err := d.Receivers.EvaluateFilter(t.Context(), d.Main, []string{"content.*"}, `$.locale == "th" || $.note == "a ? b && $"`)
	require.NoError(t, err)
	require.Len(t, results, 2)
	assert.False(t, results[0].Passes)
	assert.True(t, results[1].Passes)
}

func TestChangeSecretKey_KeepsSecrets(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	const secret = "a secret of some length"
	receiver := d.AddReceiver(models.ReceiverInput{Secret: new(secret)})
	assert.Zero(t, d.CountRows("receivers WHERE position('"+secret+"' IN encrypted_credentials) > 0"))
	count, err := d.Receivers.ChangeSecretKey(t.Context(), modeltest.OtherSecretKey)
	require.NoError(t, err)
	assert.Equal(t, 1, count)

	require.ErrorIs(t, d.DB.CheckReady(t.Context()), models.ErrWrongSecretKey)
	_, _, err = d.Receivers.CreateReceiver(t.Context(), d.Main, modeltest.Actor, models.ReceiverInput{URL: new(modeltest.GetFullURL(receiver.URL))})
	require.ErrorIs(t, err, models.ErrWrongSecretKey, "the old key writes nothing more")

	store, _ := modeltest.Open(t, stores.Config{DatabaseURL: d.URL, SecretKey: modeltest.OtherSecretKey})
	targets, _, err := store.Receivers.ListTargets(t.Context(), []models.ID{receiver.ID})
	require.NoError(t, err)
	assert.Equal(t, secret, string(targets[0].Keys(receiver.CreatedAt)[0]))
}

func TestListChangedFields_IgnoresUnknownContract(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	receiver := d.AddReceiver(models.ReceiverInput{})
	fields, err := d.Receivers.ListChangedFields(t.Context(), d.Main, receiver.ID, models.ReceiverInput{Contract: new("soap"), Paused: new(true)})
	require.NoError(t, err)
	assert.Equal(t, []string{"paused"}, fields)
}

func TestMask_RedactsEncodedSecrets(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	receiver := d.AddReceiver(models.ReceiverInput{Headers: &map[string]string{"Authorization": "Bearer c2Vj/cmV0+dG9rZW4="}})
	target, err := d.Receivers.GetTarget(t.Context(), d.Main, receiver.ID)
	require.NoError(t, err)
	for echo, expected := range map[string]string{
		`{"token":"c2Vj\/cmV0+dG9rZW4="}`:       `{"token":"****"}`,
		`/login?token=c2Vj%2FcmV0%2BdG9rZW4%3D`: `/login?token=****`,
		`cut short at c2Vj/cmV0+dG9r`:           `cut short at ****`,
		`nothing to see, etc`:                   `nothing to see, etc`,
	} {
		assert.Equal(t, expected, target.Mask(echo))
	}
}

func TestFanOut_ParsesDataOnceForAllFilters(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	for _, locale := range []string{"th", "th", "vi"} {
		d.AddReceiver(models.ReceiverInput{Events: &[]string{"a"}, Filter: new(`$.locale == "` + locale + `"`)})
	}
	d.Exec(`CREATE SEQUENCE postern.parses;
		CREATE OR REPLACE FUNCTION postern.try_parse_jsonb(data text) RETURNS jsonb LANGUAGE plpgsql IMMUTABLE AS $$
		BEGIN PERFORM nextval('postern.parses'); RETURN data::jsonb; END $$`)
	receipts, _, err := d.Ingest.EmitBatch(t.Context(), d.Main, "",
		[]models.NewEvent{modeltest.NewEvent("a", `{"locale":"vi"}`), modeltest.NewEvent("unheard", `{}`), modeltest.NewEvent("a", `{"locale":"th"}`)})
	require.NoError(t, err)
	assert.Equal(t, []int{1, 0, 2}, []int{receipts[0].Deliveries, receipts[1].Deliveries, receipts[2].Deliveries})
	assert.Equal(t, 1, d.CountRows("parses WHERE last_value = 2"))
}

func TestCheckFilter_ExplainsCommonSyntaxErrors(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	for filter, expected := range map[string]string{
		`$.locale == “th”`:          "straight double quotes",
		`$.locale == 'th'`:          "straight double quotes",
		`$.a == "it's" AND $.b > 1`: "&& or ||",
	} {
		_, err := d.Receivers.EvaluateFilter(t.Context(), d.Main, nil, filter)
		assert.ErrorContains(t, err, expected, filter)
	}
}
