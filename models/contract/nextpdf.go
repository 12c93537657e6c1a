package contract

import (
	"cmp"
	"net/http"
	"strconv"
	"time"
)

// NextPDF is the contract of NextPDF 3.1.0 and later.
var NextPDF = register(&Contract{
	Name:              "nextpdf",
	Title:             "NextPDF",
	Summary:           "For receivers written for NextPDF 3.1.0 or later. Signs a timestamp and the body.",
	Timeout:           15 * time.Second,
	BlocksUnknownHost: true,
	Events: []EventType{
		{"progress", "A job has moved forward.", `{"percent":40,"pages_done":8,"pages_total":20}`},
		{"completed", "A job has finished and its result is ready.", `{"document_id":"d1","pages":20}`},
		{"failed", "A job has stopped with an error.", `{"error":"The template could not be read."}`},
		{"cancelled", "A job was cancelled before it finished.", `{"reason":"requested"}`},
	},

	buildBody:      buildNextPDFBody,
	buildHeaders:   buildNextPDFHeaders,
	parseKey:       parsePlainKey,
	newSecret:      newPlainSecret,
	classifyStatus: classifyNextPDFStatus,
	policy:         Policy{Attempts: 5, Base: time.Second, Cap: 300 * time.Second},
})

func buildNextPDFBody(m Message) []byte {
	return newObjectBuilder(m).
		appendString("delivery_id", m.DeliveryID).
		appendString("job_id", cmp.Or(m.JobID, m.EventID)).
		appendString("event_type", m.Event).
		appendRaw("data", m.Data).
		appendTime("timestamp", m.OccurredAt, "2006-01-02T15:04:05.000-07:00").
		appendString("tenant_id", m.Site).
		finish()
}

func buildNextPDFHeaders(m Message, body []byte, keys [][]byte, now time.Time) []Header {
	timestamp := strconv.FormatInt(computeNextPDFTimestamp(m.OccurredAt, now), 10)
	return []Header{
		{"X-NextPDF-Event", m.Event},
		{"X-NextPDF-Delivery-Id", m.DeliveryID},
		{"X-NextPDF-Timestamp", timestamp},
		{"X-NextPDF-Signature", encodeHexSignature(sign(keys[0], timestamp+".", body))},
	}
}

// computeNextPDFTimestamp is the event's time, moved towards now in whole steps. Quick
// retries thus repeat one signature, and a late send, or an event dated in the
// future, still falls inside a receiver's usual window of 300 s.
func computeNextPDFTimestamp(occurredAt, now time.Time) int64 {
	const stepSeconds = 240
	start := max(occurredAt.Unix(), 0)
	age := now.Unix() - start
	return start + age - age%stepSeconds
}

func classifyNextPDFStatus(status int) Verdict {
	if status/100 == 4 && status != http.StatusTooManyRequests {
		return Final
	}
	return Retry
}
