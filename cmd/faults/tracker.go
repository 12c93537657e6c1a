package main

import (
	"hash/crc32"
	"slices"
	"sync"
	"uuid"
)

// emitResult is what the emitter knows about a request. Over several attempts, the highest value counts.
type emitResult int

const (
	refused    emitResult = iota // the response was a 4xx
	rolledBack                   // its transaction did not commit
	inDoubt                      // no response, or a 503: it may have been stored
	accepted
	emitResultCount
)

// request is a group of events that are stored atomically. Their serial numbers start at first.
type request struct {
	topic                      *topic
	first, count, paddingBytes int
	emitResult                 emitResult
}

type event struct {
	request    *request
	id         uuid.UUID
	deliveries [receiverCount]deliveryRecord
}

// deliveryRecord is the state of one event at one receiver.
type deliveryRecord struct {
	checksum                   uint32
	requestCount, acknowledged uint16
	failed                     bool
}

// deliveryTracker records every event as the emitters and the receivers observe it.
type deliveryTracker struct {
	findings *findings

	mu       sync.Mutex
	events   []*event
	accepted int
}

func (tracker *deliveryTracker) newRequest(topic *topic, count, paddingBytes int) *request {
	tracker.mu.Lock()
	defer tracker.mu.Unlock()
	r := &request{topic: topic, first: len(tracker.events), count: count, paddingBytes: paddingBytes}
	for range count {
		tracker.events = append(tracker.events, &event{request: r})
	}
	return r
}

// recordResult records one attempt of r. For an accepted one, ids are its events' ids.
func (tracker *deliveryTracker) recordResult(r *request, emitResult emitResult, ids ...uuid.UUID) {
	tracker.mu.Lock()
	defer tracker.mu.Unlock()
	if emitResult == accepted && r.emitResult != accepted {
		tracker.accepted += r.count
	}
	r.emitResult = max(r.emitResult, emitResult)
	for i, id := range ids {
		tracker.recordEventID(r.first+i, id)
	}
}

func (tracker *deliveryTracker) recordEventID(serial int, id uuid.UUID) {
	e := tracker.events[serial]
	if e.id != uuid.Nil() && e.id != id {
		tracker.findings.addViolation(changedID, "event %d is %s and %s", serial, e.id, id)
	}
	e.id = id
}

func (tracker *deliveryTracker) getEventID(serial int) string {
	tracker.mu.Lock()
	defer tracker.mu.Unlock()
	return tracker.events[serial].id.String()
}

func (tracker *deliveryTracker) wasReceived(serial, receiver int) bool {
	tracker.mu.Lock()
	defer tracker.mu.Unlock()
	return tracker.events[serial].deliveries[receiver].requestCount > 0
}

func (tracker *deliveryTracker) countAccepted() int {
	tracker.mu.Lock()
	defer tracker.mu.Unlock()
	return tracker.accepted
}

// recordArrival records a request at a receiver. id is nil under a contract that does not send the event's id.
func (tracker *deliveryTracker) recordArrival(receiver int, id uuid.UUID, body []byte, acknowledged bool) {
	checksum := crc32.ChecksumIEEE(body)
	serial, rest, found := parseSerial(body)
	tracker.mu.Lock()
	defer tracker.mu.Unlock()
	if !found || serial < 0 || serial >= len(tracker.events) || !slices.Contains(tracker.events[serial].request.topic.receiverIndexes, receiver) {
		tracker.findings.addViolation(unexpectedEvent, "receiver %d got %.200q", receiver, body)
		return
	}
	e := tracker.events[serial]
	t := &e.deliveries[receiver]
	if !hasPrefixParts(rest, buildData(serial, e.request.paddingBytes)) || t.requestCount > 0 && t.checksum != checksum {
		tracker.findings.addViolation(changedBody, "event %d at receiver %d: %.200q", serial, receiver, body)
	}
	if id != uuid.Nil() {
		tracker.recordEventID(serial, id)
	}
	t.checksum = checksum
	t.requestCount++
	if acknowledged {
		t.acknowledged++
	}
}

// recordDeadLetter marks a delivery as failed if reason is not empty.
func (tracker *deliveryTracker) recordDeadLetter(receiver, serial int, reason string) {
	tracker.mu.Lock()
	defer tracker.mu.Unlock()
	tracker.events[serial].deliveries[receiver].failed = reason != ""
}

type totals struct {
	events                          [emitResultCount]int
	arrived, failed, lost, repeated int
}

// reconcile checks every request. Call it once no delivery is pending.
func (tracker *deliveryTracker) reconcile() (sum totals) {
	tracker.mu.Lock()
	defer tracker.mu.Unlock()
	for serial := 0; serial < len(tracker.events); {
		r := tracker.events[serial].request
		serial += r.count
		sum.events[r.emitResult] += r.count
		stored, missingCount := tracker.countDeliveries(r, &sum)
		switch {
		case r.emitResult == accepted && missingCount > 0:
			sum.lost += missingCount
			tracker.findings.addViolation(lostEvent, "event %d and the %d sent with it: %d deliveries are missing", r.first, r.count-1, missingCount)
		case r.emitResult == inDoubt && stored && missingCount > 0:
			tracker.findings.addViolation(partialWrite, "event %d and the %d sent with it: %d deliveries are missing", r.first, r.count-1, missingCount)
		case r.emitResult < inDoubt && stored:
			tracker.findings.addViolation(uncommittedEvent, "event %d or one of the %d sent with it", r.first, r.count-1)
		}
	}
	return sum
}

// countDeliveries adds r to sum. It reports whether any of r was stored, and how many deliveries neither arrived nor failed.
func (tracker *deliveryTracker) countDeliveries(r *request, sum *totals) (stored bool, missingCount int) {
	for _, e := range tracker.events[r.first : r.first+r.count] {
		for _, receiver := range r.topic.receiverIndexes {
			t := e.deliveries[receiver]
			stored = stored || t.requestCount > 0 || t.failed
			switch {
			case t.acknowledged > 0:
				sum.arrived++
			case t.failed:
				sum.failed++
			default:
				missingCount++
			}
			if t.acknowledged > 1 {
				sum.repeated++
			}
		}
	}
	return stored, missingCount
}
