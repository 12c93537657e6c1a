package models

import (
	"bytes"
	"database/sql/driver"
	"encoding/binary"
	"encoding/hex"
	"time"
)

// DeliveryID is its event's id with a number in the last 16 bits. It is written as 32 hex digits,
// which is how the nextpdf contract sends it.
type DeliveryID ID

// FirstBackfill is the lowest number of a backfilled delivery. Lower numbers are assigned when the event is inserted.
const FirstBackfill = 1 << 10

// ParseDeliveryID is ParseID for a delivery or its dead letter.
func ParseDeliveryID(text string) (DeliveryID, error) {
	id, err := ParseID("delivery", text)
	return DeliveryID(id), err
}

func (id DeliveryID) String() string { return hex.EncodeToString(id[:]) }

// EventID is the id of the event that is being delivered.
func (id DeliveryID) EventID() ID { return ID(NewDeliveryID(ID(id), 0)) }

// AcceptedAt is when its event was accepted.
func (id DeliveryID) AcceptedAt() time.Time { return decodeTimestamp(ID(id)) }

// MarshalText implements encoding.TextMarshaler.
func (id DeliveryID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (id *DeliveryID) UnmarshalText(text []byte) (err error) {
	*id, err = ParseDeliveryID(string(text))
	return err
}

// Value implements driver.Valuer.
func (id DeliveryID) Value() (driver.Value, error) { return ID(id).Value() }

// Scan implements sql.Scanner.
func (id *DeliveryID) Scan(source any) error { return (*ID)(id).Scan(source) }

// NewDeliveryID returns eventID with number in its last 16 bits.
func NewDeliveryID(eventID ID, number uint16) DeliveryID {
	binary.BigEndian.PutUint16(eventID[14:], number)
	return DeliveryID(eventID)
}

// MaxDeliveryID returns the highest possible ID of a delivery of eventID.
func MaxDeliveryID(eventID ID) DeliveryID { return NewDeliveryID(eventID, 0xffff) }

// decodeTimestamp returns the time that postern.new_event_id encoded in id.
func decodeTimestamp(id ID) time.Time {
	stamp := binary.BigEndian.Uint64(id[:8])
	return time.UnixMicro(int64((stamp>>16)*1000 + (stamp&0xfff)>>2)).UTC()
}

// FirstIDAt returns an ID that sorts after those of all events accepted before t, and before the rest.
func FirstIDAt(t time.Time) ID {
	var id ID
	micros := max(t.UnixMicro(), 0)
	binary.BigEndian.PutUint64(id[:8], uint64(micros/1000<<16|0x7000|micros%1000<<2))
	return id
}

// IDRange is the half-open interval [From, To).
type IDRange struct{ From, To ID }

// NewIDRange returns the range of the IDs of events accepted in [since, until). A zero until means no upper bound.
func NewIDRange(since, until time.Time) IDRange {
	ids := IDRange{From: FirstIDAt(since), To: maxID}
	if !until.IsZero() {
		ids.To = FirstIDAt(until)
	}
	return ids
}

// Below returns r with To lowered to id, if id is less.
func (r IDRange) Below(id ID) IDRange {
	if bytes.Compare(id[:], r.To[:]) < 0 {
		r.To = id
	}
	return r
}

// AtLeast returns r with From raised to id, if id is greater.
func (r IDRange) AtLeast(id ID) IDRange {
	if bytes.Compare(id[:], r.From[:]) > 0 {
		r.From = id
	}
	return r
}
