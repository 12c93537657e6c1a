package models

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"postern/models/message"

	"gorm.io/gorm"
)

// Limits on emitted events.
const (
	MaxDataBytes       = 1 << 20
	MaxDataDepth       = 1000
	MaxBatchEvents     = 1000
	MaxBatchBytes      = 16 << 20
	maxEventNameLength = 128
	MaxKeyLength       = 255
)

// Errors for input that exceeds those limits.
var (
	ErrDataTooLarge  = NewError(TooLarge, "data_too_large", "The data is over the limit of 1 MiB.").WithField("data")
	ErrDataTooDeep   = InvalidField("data", "data_too_deep", "The data is nested deeper than the limit of 1,000 levels.")
	ErrBatchTooLong  = NewError(TooLarge, "batch_too_long", "The batch is over the limit of 1,000 events.").WithField("events")
	ErrBatchTooLarge = NewError(TooLarge, "batch_too_large", "The batch is over the limit of 16 MiB.").WithField("events")
)

// ErrEventErased refuses to send an erased event.
var ErrEventErased = NewError(Conflict, "event_erased", "The event's data was erased, so it cannot be sent again.")

// DataSyntax is the grammar of RFC 8259, under which a name may repeat and an escape may be half a surrogate pair.
var DataSyntax = jsonv2.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// TestEvent is the name of the event that SendTestEvent makes.
const TestEvent = "postern.test"

// TestData is the data of TestEvent.
const TestData = `{"test":true}`

// EventNameRule describes IsEventName in error messages.
const EventNameRule message.Text = `1 to 128 letters, digits, ".", "_", "-", "/" or ":"`

// NewEvent is what an application emits. OccurredAt, JobID and TraceContext are optional.
type NewEvent struct {
	Name         string
	Data         []byte
	OccurredAt   *time.Time
	JobID        string
	TraceContext TraceContext
}

// Receipt is the response for one accepted event.
type Receipt struct {
	ID         ID  `json:"id"`
	Deliveries int `json:"deliveries"`
}

// Event is a stored event.
type Event struct {
	ID             ID         `json:"id"`
	Name           string     `json:"event"`
	OccurredAt     time.Time  `json:"occurred_at"`
	AcceptedAt     time.Time  `json:"accepted_at" gorm:"-"`
	JobID          string     `json:"job_id,omitempty"`
	IdempotencyKey string     `json:"idempotency_key,omitempty"`
	Test           bool       `json:"test"`
	ErasedAt       *time.Time `json:"erased_at,omitempty" jsonschema:"Set once the data is erased, and is then {}."`
	TraceContext   []byte     `json:"-"`
	// Data is the JSON object, byte for byte.
	Data string `json:"-"`
}

// AfterFind is GORM's hook.
func (e *Event) AfterFind(*gorm.DB) error {
	e.AcceptedAt = decodeTimestamp(e.ID)
	return nil
}

// IsEventName reports whether name satisfies EventNameRule.
func IsEventName(name string) bool {
	return name != "" && len(name) <= maxEventNameLength && !strings.ContainsFunc(name, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("._-/:", r)
	})
}

// NormalizeEventName trims a name and checks it.
func NormalizeEventName(name string) (string, error) {
	if name = strings.Trim(name, Whitespace); !IsEventName(name) {
		return name, InvalidField("event", "invalid_event_name", "The event name must be %s.", EventNameRule)
	}
	return name, nil
}

// Whitespace holds JSON's whitespace characters.
const Whitespace = " \t\r\n"

// CheckData returns an error unless data is a JSON object in UTF-8 within MaxDataBytes and MaxDataDepth.
func CheckData(data []byte) error {
	if len(data) > MaxDataBytes {
		return ErrDataTooLarge
	}
	return CheckDataSyntax(data)
}

// CheckDataSyntax is CheckData without the size limit.
func CheckDataSyntax(data []byte) error {
	if exceedsMaxDepth(data) {
		return ErrDataTooDeep
	}
	if !utf8.Valid(data) || !jsontext.Value(data).IsValid(DataSyntax) {
		syntaxErr, _ := errors.AsType[*jsontext.SyntacticError](jsonv2.Unmarshal(data, new(jsontext.Value), DataSyntax))
		err := NewJSONSyntaxError("data", data, syntaxErr)
		err.Kind, err.Field = Invalid, "data"
		return err
	}
	if !bytes.HasPrefix(bytes.TrimLeft(data, Whitespace), []byte("{")) {
		return InvalidField("data", "data_not_object", "The data must be a JSON object.")
	}
	return nil
}

// exceedsMaxDepth reports whether data nests objects and arrays deeper than MaxDataDepth. data need not be valid.
func exceedsMaxDepth(data []byte) bool {
	if bytes.Count(data, []byte("{"))+bytes.Count(data, []byte("[")) <= MaxDataDepth {
		return false
	}
	depth, inString := 0, false
	for i := 0; i < len(data) && depth <= MaxDataDepth; i++ {
		switch c := data[i]; {
		case c == '\\':
			i++
		case c == '"':
			inString = !inString
		case inString:
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
	}
	return depth > MaxDataDepth
}

// NormalizeAndValidate applies the same rules as the SQL function postern.emit. A test compares the two.
func (e *NewEvent) NormalizeAndValidate() (err error) {
	if e.Name, err = NormalizeEventName(e.Name); err != nil {
		return err
	}
	if IsSystemEvent(strings.ToLower(e.Name)) {
		return InvalidField("event", "reserved_event_name", "Only Postern itself emits %s. Choose another name.", e.Name)
	}
	if e.OccurredAt != nil {
		e.OccurredAt = new(e.OccurredAt.UTC().Truncate(time.Millisecond))
		if err := checkYear("occurred_at", *e.OccurredAt); err != nil {
			return err
		}
	}
	return cmp.Or(CheckData(e.Data), CheckText("job_id", e.JobID, MaxKeyLength))
}

// WrapBatchError prefixes the field and the text of err with "events[index]".
func WrapBatchError(index int, err error) error {
	known, ok := errors.AsType[*Error](err)
	if !ok {
		return err
	}
	path := fmt.Sprintf("events[%d]", index)
	located := known.WithField(strings.TrimSuffix(path+"."+known.Field, "."))
	located.Location = path
	return located
}
