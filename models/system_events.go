package models

import (
	"slices"

	"postern/models/contract"
)

// The names of system events. Only receivers that subscribe to them by name get them, and never about themselves.
const (
	SystemEventFailing        = "postern.receiver.failing"
	SystemEventDisabled       = "postern.receiver.disabled"
	SystemEventRecovered      = "postern.receiver.recovered"
	SystemEventDeliveryFailed = "postern.delivery.failed"
)

const systemEventExamplePrefix = `{"receiver_id":"7c9e6679-7425-40de-944b-e07fc1f90ae7","url":"https://example.com"`

// SystemEvents is the catalogue of system events.
var SystemEvents = []contract.EventType{
	{Name: SystemEventFailing, Description: "Five attempts in a row failed for a receiver. At most one in 15 minutes.", Example: systemEventExamplePrefix + `,"reason":"The receiver answered 503 Service Unavailable."}`},
	{Name: SystemEventRecovered, Description: "A receiver that was reported failing has succeeded again.", Example: systemEventExamplePrefix + `}`},
	{Name: SystemEventDisabled, Description: "Postern disabled a receiver.", Example: systemEventExamplePrefix + `,"reason":"The receiver answered 410 Gone."}`},
	{Name: SystemEventDeliveryFailed, Description: "Deliveries to a receiver failed permanently. At most one in 5 minutes, with their count.", Example: systemEventExamplePrefix + `,"delivery_id":"01a3f0c2d4e57000b1c2d3e4f5a60001","count":3}`},
}

// IsSystemEvent reports whether an event is one of Postern's own.
func IsSystemEvent(event string) bool {
	return slices.ContainsFunc(SystemEvents, func(systemEvent contract.EventType) bool { return systemEvent.Name == event })
}
