package contract

import (
	"time"
	"unicode/utf8"
)

// isoMillis is ISO 8601 as JavaScript's toISOString writes it.
const isoMillis = "2006-01-02T15:04:05.000Z"

// objectBuilder builds a JSON object member by member. encoding/json would rewrite
// the event's data, and its choice of escapes has changed between Go releases,
// while a resend after an upgrade must carry the same bytes.
type objectBuilder []byte

// newObjectBuilder has capacity for any contract's body of m, so that it allocates once.
func newObjectBuilder(m Message) objectBuilder {
	const envelopeBytes = 192
	size := envelopeBytes + len(m.Site) + len(m.Event) + len(m.JobID) + len(m.Data)
	return append(make(objectBuilder, 0, size), '{')
}

func (o objectBuilder) appendName(name string) objectBuilder {
	if len(o) > 1 {
		o = append(o, ',')
	}
	o = append(o, '"')
	o = append(o, name...)
	return append(o, '"', ':')
}

// appendString escapes only what JSON requires: quotes, backslashes and control characters.
func (o objectBuilder) appendString(name, value string) objectBuilder {
	const hexDigits = "0123456789abcdef"
	o = append(o.appendName(name), '"')
	for _, r := range value {
		switch {
		case r == '"' || r == '\\':
			o = append(o, '\\', byte(r))
		case r < ' ':
			o = append(o, '\\', 'u', '0', '0', hexDigits[r>>4], hexDigits[r&0xf])
		default:
			o = utf8.AppendRune(o, r)
		}
	}
	return append(o, '"')
}

func (o objectBuilder) appendTime(name string, value time.Time, layout string) objectBuilder {
	o = append(o.appendName(name), '"')
	return append(value.UTC().AppendFormat(o, layout), '"')
}

func (o objectBuilder) appendRaw(name string, value []byte) objectBuilder {
	return append(o.appendName(name), value...)
}

func (o objectBuilder) finish() []byte { return append(o, '}') }
