package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

// costlyFilter scans the array five times and matches no event. Each receiver replaces {n} with its own number,
// because Postern evaluates identical filters once.
const costlyFilter = `$.items[*].sku == "a{n}" || $.items[*].sku == "b{n}" || $.items[*].sku == "c{n}" || $.items[*].sku == "d{n}" || $.items[*].sku == "e{n}"`

// benchmarkFilters saves the filters through the API, and then by SQL, as a database of 0.1.0 may hold them.
func benchmarkFilters(ctx context.Context, env *environment, t *table) error {
	filterCount := env.scaleCount(1000)
	savedErr := env.withIsolationRun(ctx, func(r *isolationRun) error {
		acceptedCount, err := r.createNeighborReceivers(ctx, filterCount, costlyFilter)
		if err != nil {
			return err
		}
		t.add(row{measure: fmt.Sprintf("saved by API: filters accepted, of %d", filterCount), postern: float64(acceptedCount)})
		return r.measureFilters(ctx, t, "saved by API, ", exactlyZero)
	})
	seededErr := env.withIsolationRun(ctx, func(r *isolationRun) error {
		if _, err := r.createNeighborReceivers(ctx, filterCount, ""); err != nil {
			return err
		}
		if err := r.seedWhileStopped(ctx, func() error { return r.seed(ctx, filterCount, "filters") }); err != nil {
			return err
		}
		return r.measureFilters(ctx, t, fmt.Sprintf("%d seeded by SQL, ", filterCount), target{})
	})
	return errors.Join(savedErr, seededErr)
}

// createNeighborReceivers creates up to maxCount receivers. It stops at a 422 for filter, unless that is the first response.
func (r *isolationRun) createNeighborReceivers(ctx context.Context, maxCount int, filter string) (createdCount int, _ error) {
	input, err := r.pool.open(newCountingHandler(&r.arrivalCount))
	if err != nil {
		return 0, err
	}
	for index := range maxCount {
		input.Filter = strings.ReplaceAll(filter, "{n}", strconv.Itoa(index))
		body, err := json.Marshal(input)
		if err != nil {
			return index, err
		}
		response, err := r.getSiteClient(neighborSite).SendChecked(ctx, newPost("/receivers", body))
		if filter != "" && index > 0 && response.Status == http.StatusUnprocessableEntity && bytes.Contains(response.Body, []byte("filter")) {
			return index, nil
		}
		if err != nil {
			return index, err
		}
	}
	return maxCount, nil
}

func (r *isolationRun) measureFilters(ctx context.Context, t *table, prefix string, neighborRefusals target) error {
	healthy, err := r.addHealthyTraffic(ctx, kilobyte)
	if err != nil {
		return err
	}
	neighbor := newRequestTraffic(newRateProfile(1), r.getSiteClient(neighborSite), newEventRequest(buildOrderData(95*kilobyte)))
	if err := runTogether(ctx, r.env.scaleDuration(isolationDuration), healthy, neighbor); err != nil {
		return err
	}
	t.addDeliveryRows(prefix+"healthy site: ", healthy, target{}, under(100))
	t.addRefusalRow(prefix+"filtering site: ", neighbor, neighborRefusals)
	return nil
}

// buildOrderData returns about size bytes of JSON, all of it short elements of "items".
func buildOrderData(size int) []byte {
	data := []byte(`{"items":[`)
	for index := 0; len(data) < size; index++ {
		data = fmt.Appendf(data, `{"sku":"s%05d"},`, index)
	}
	return append(data[:len(data)-1], "]}"...)
}
