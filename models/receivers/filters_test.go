package receivers_test

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/modeltest"
	"postern/models/redelivery"
)

type outcome string

const (
	passes      outcome = "passes"
	excluded    outcome = "excluded"
	filterError outcome = "filter error"
)

func getQueuedOutcome(d *modeltest.Database, receiver models.Receiver) outcome {
	ofReceiver := fmt.Sprintf("queue WHERE receiver_id = '%s'", receiver.ID)
	switch {
	case d.CountRows(ofReceiver) == 0:
		return excluded
	case d.CountRows(ofReceiver+" AND filter_failed") > 0:
		return filterError
	}
	return passes
}

func TestFilter_AgreesInEmitPreviewAndBackfill(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	for i, c := range []struct {
		filter, data string
		expected     outcome
	}{
		{`$.locale == "th"`, `{"locale":"en","n":1e999999}`, filterError},
		{`$.n.ceiling() > 0`, `{"n":` + strings.Repeat("9", 131072) + `.5}`, filterError},
		{`$.tags[*] == "a, b / c"`, `{"tags":["a, b / c"]}`, passes},
		{`(-$.a).abs() == 1`, `{"a":1}`, passes},

		{`$.a == 1`, `{}`, excluded},
		{`$.a != 1`, `{}`, excluded},
		{`!($.a == 1)`, `{}`, passes},
		{`$.a == null`, `{}`, excluded},
		{`$.a == null`, `{"a":null}`, passes},
		{`$.a == 1`, `{"a":null}`, excluded},
		{`$.a != 1`, `{"a":null}`, passes},
		{`!($.a == 1)`, `{"a":null}`, passes},
		{`$.a == 1`, `{"a":"1"}`, excluded},
		{`$.a != 1`, `{"a":"1"}`, excluded},
		{`!($.a == 1)`, `{"a":"1"}`, excluded},
		{`$.a == 1 || $.a == "1"`, `{"a":"1"}`, passes},
		{`$.a == 1`, `{"a":["x",1.0]}`, passes},

		{"$.caf\u00e9 == \"\u00e9\"", "{\"cafe\u0301\":\"e\u0301\"}", passes},
		{"$.cafe\u0301 == \"e\u0301\"", "{\"caf\u00e9\":\"\u00e9\"}", passes},
		{`$."caf\u00e9" == "e\u{301}"`, `{"cafe\u0301":"\u00e9"}`, passes},
		{"$.a == \"\ud55c\"", `{"a":"\u1112\u1161\u11ab"}`, passes},
		{`$.a starts with "e"`, `{"a":"e\u0301"}`, excluded},
		{`$.a == "\n\u0303\"\\u0041"`, "{\"a\":\"\\n\u0303\\u0022\\\\u0041\"}", passes},
		{`$.a == "😀"`, `{"a":"\ud83d\ude00","b":"\ud83d \ude00 \u0000"}`, passes},
		{`$.a == 1`, `{"a":1,"b":"` + strings.Repeat("\u0301\u0323", 50_000) + `"}`, passes},
	} {
		name, label := fmt.Sprint("case", i), fmt.Sprintf("%s on %.60s", c.filter, c.data)
		input := models.ReceiverInput{Events: &[]string{name}, Filter: &c.filter}
		receiver := d.AddReceiver(input)
		d.Exec(`SELECT postern.emit('main', $1, $2)`, name, c.data)
		assert.Equal(t, c.expected, getQueuedOutcome(d, receiver), "emit: "+label)

		results, err := d.Receivers.EvaluateFilter(t.Context(), d.Main, []string{name}, c.filter)
		require.NoError(t, err)
		require.Len(t, results, 1)
		assert.Equal(t, []bool{c.expected == passes, c.expected == filterError}, []bool{results[0].Passes, results[0].FilterError}, "preview: "+label)

		receiver = d.AddReceiver(input)
		_, err = d.Redelivery.StartRecovery(t.Context(), d.Main, modeltest.Actor, redelivery.RecoveryInput{Kind: redelivery.RecoverBackfill, ReceiverID: receiver.ID})
		require.NoError(t, err)
		_, _, err = d.Redelivery.AdvanceRecoveries(t.Context())
		require.NoError(t, err)
		assert.Equal(t, c.expected, getQueuedOutcome(d, receiver), "backfill: "+label)
	}
}

func TestEvaluateSiteFilters_SharedEqualityAgreesWithMatchesFilter(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	for _, field := range []string{"$.a", "$.a[*]", "$.a.b"} {
		for _, value := range []string{`1`, `-1.5`, `"1"`, `"x\""`, `"e\u0301"`, `true`, `false`, `null`} {
			d.AddReceiver(models.ReceiverInput{Filter: new(field + " == " + value)})
		}
	}
	require.Equal(t, 24, d.CountRows("receivers WHERE filter_equality IS NOT NULL"))
	for _, value := range []string{`1.0`, `"\u00e9"`, `null`, `[]`, `[true,"x\"",-1.50]`, `[[1],[[false]]]`, `{"b":[1,"1"]}`, `[{"b":1},[{"b":null}],2]`} {
		data := `'{"a":` + value + `}'`
		assert.Equal(t, 24, d.CountRows(`receivers WHERE (postern.evaluate_site_filters(site_id, 'a', `+data+`) ->> filter)::boolean
			= postern.matches_filter(compiled_filter, postern.try_parse_jsonb(`+data+`))`), value)
	}
}

func TestCheckFilter_AllowsOnlyListedMethods(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	for _, method := range []string{"type", "size", "double", "ceiling", "floor", "abs"} {
		d.AddReceiver(models.ReceiverInput{Filter: new("$.date." + method + "() == 1")})
	}
	for _, method := range []string{"date", "datetime", "time_tz", "timestamp", "keyvalue", "string", "decimal", "bigint", "boolean"} {
		_, err := d.Receivers.EvaluateFilter(t.Context(), d.Main, nil, "$.at."+method+"() == 1")
		require.Error(t, err, method)
		// PostgreSQL 15 does not know most of them.
		assert.Contains(t, []string{"filter_unsupported_method", "filter_syntax"}, models.ToPublicError(err).Code, method)
	}
}

func TestStoredFilter_IsFlaggedAndFailsClosedIfNotAllowed(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	receiver := d.AddReceiver(models.ReceiverInput{})
	d.Exec(`UPDATE postern.receivers SET filter = '$.at.date() == "2027-01-01".date()'`)
	receiver = d.ChangeReceiver(receiver, models.ReceiverInput{Description: new("other fields can still be edited")})
	assert.NotEmpty(t, receiver.FilterProblem)
	d.SendEvent("a", `{"at":"2027-01-01"}`)
	assert.Equal(t, filterError, getQueuedOutcome(d, receiver))

	assert.Empty(t, d.ChangeReceiver(receiver, models.ReceiverInput{Filter: new(`$.at == "2027-01-01"`)}).FilterProblem)
}

func buildCostlyFilter(index int) *string {
	return new(strings.Repeat(`$.items[*].sku == "a" || `, 4) + fmt.Sprintf(`$.items.sku == "%d"`, index))
}

func TestCreateReceiver_ConcurrentSavesRespectFilterCostLimit(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	var savedCount atomic.Int32
	var saves sync.WaitGroup
	for i := range 40 {
		saves.Go(func() {
			input := models.ReceiverInput{URL: new("https://receiver.example"), Filter: buildCostlyFilter(i)}
			if _, _, err := d.Receivers.CreateReceiver(t.Context(), d.Main, modeltest.Actor, input); err == nil {
				savedCount.Add(1)
			} else {
				assert.ErrorContains(t, err, "over the limit of 600000")
			}
		})
	}
	saves.Wait()
	assert.EqualValues(t, 25, savedCount.Load())
	assert.Equal(t, 1, d.CountRows("sites WHERE filter_cost = 600000"))
}

func TestUpdateReceiver_SiteOverFilterCostLimitCanOnlyReduceIt(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	var receivers []models.Receiver
	for range 30 {
		receivers = append(receivers, d.AddReceiver(models.ReceiverInput{}))
	}
	d.Exec(`UPDATE postern.receivers SET filter = replace($1, '"0"', '"' || id || '"')`, *buildCostlyFilter(0))
	assert.Equal(t, 30, d.SendEvent("a", `{"items":[{"sku":"a"}]}`).Deliveries)

	sameCost := d.ChangeReceiver(receivers[0], models.ReceiverInput{Filter: buildCostlyFilter(1)})
	site, err := d.Sites.GetSite(t.Context(), "main")
	require.NoError(t, err)
	assert.True(t, site.FilterCostExceeded)
	_, err = d.Receivers.UpdateReceiver(t.Context(), d.Main, modeltest.Actor, sameCost.ID, sameCost.Version,
		models.ReceiverInput{Filter: new(sameCost.Filter + " || $.a == 1")})
	require.ErrorContains(t, err, "over the limit")

	for _, receiver := range receivers {
		require.NoError(t, d.Receivers.DeleteReceiver(t.Context(), d.Main, modeltest.Actor, receiver.ID))
	}
	assert.Equal(t, 1, d.CountRows("sites WHERE slug = 'main' AND filter_cost = 0"))
}

func TestGetSiteFilterCost_AllowsThousandSimpleFilters(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	d.AddReceiver(models.ReceiverInput{})
	copyReceiver(d, 1000)
	for _, format := range []string{`$.tenant == "%s"`, `$.customer.id == "%s"`, `$.slug starts with "%s"`} {
		d.Exec(`UPDATE postern.receivers SET filter = format($1, id)`, format)
		assert.Equal(t, 1, d.CountRows(fmt.Sprint("sites WHERE postern.get_site_filter_cost(id) BETWEEN 1 AND ", models.MaxFilterCost)), format)
	}
}

func TestSubscribesTo_AgreesWithSQL(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	for _, subscriptions := range [][]string{{}, {"Content.*"}, {"*"}, {"a_b"}, {"*.Updated", "x"}, {"Postern.Receiver.Failing"}} {
		receiver := d.AddReceiver(models.ReceiverInput{Events: &subscriptions})
		for _, event := range []string{"content.updated", "CONTENT.a.b", "content", "A_b", "a-b", models.SystemEventFailing} {
			matchCount := d.CountRows(fmt.Sprintf("receivers WHERE id = '%s' AND postern.matches_subscription(patterns, '%s')", receiver.ID, event))
			assert.Equal(t, matchCount == 1, receiver.SubscribesTo(event), "%v and %s", subscriptions, event)
		}
	}
}
