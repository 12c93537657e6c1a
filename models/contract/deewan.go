package contract

import (
	"net/http"
	"time"
)

// Deewan is the contract of Deewan CMS.
var Deewan = register(&Contract{
	Name:    Default,
	Title:   "Deewan",
	Summary: "For receivers written for Deewan CMS. Signs the body.",
	Timeout: 5 * time.Second,
	Events:  deewanEvents,

	buildBody:      buildDeewanBody,
	buildHeaders:   buildDeewanHeaders,
	parseKey:       parsePlainKey,
	newSecret:      newPlainSecret,
	classifyStatus: classifyDeewanStatus,
	policy:         Policy{Attempts: 5, Base: time.Minute, Cap: time.Hour, jitter: 0.5},
})

func buildDeewanBody(m Message) []byte {
	return newObjectBuilder(m).
		appendString("id", m.EventID).
		appendString("event", m.Event).
		appendString("site_id", m.Site).
		appendTime("occurred_at", m.OccurredAt, isoMillis).
		appendRaw("data", m.Data).
		finish()
}

func buildDeewanHeaders(m Message, body []byte, keys [][]byte, _ time.Time) []Header {
	return []Header{
		{"X-Deewan-Event", m.Event},
		{"X-Deewan-Delivery", m.ReceiverID}, // despite its name
		{"X-Deewan-Signature", encodeHexSignature(sign(keys[0], "", body))},
	}
}

func classifyDeewanStatus(status int) Verdict {
	if status == http.StatusRequestTimeout || status == http.StatusTooManyRequests || status/100 == 5 {
		return Retry
	}
	return Final
}

// The examples identify what changed and omit its content: receivers read
// that from the CMS.
var deewanEvents = []EventType{
	{
		"content.created", "An entry was created.",
		`{"instance_id":"a1","model":"article","version":1,"revision":1,"locale":"en"}`,
	},
	{
		"content.updated", "An entry was saved with changes.",
		`{"instance_id":"a1","model":"article","version":2,"revision":7,"locale":"en"}`,
	},
	{
		"content.trashed", "An entry was moved to the trash.",
		`{"instance_id":"a1","model":"article","version":2,"revision":8,"locale":"en"}`,
	},
	{
		"content.restored", "An entry was restored from the trash.",
		`{"instance_id":"a1","model":"article","version":2,"revision":9,"locale":"en"}`,
	},
	{
		"content.deleted", "An entry was permanently deleted and can no longer be read.",
		`{"instance_id":"a1","model":"article","version":2,"revision":9,"locale":"en"}`,
	},
	{
		"content.published", "A version of an entry became public.",
		`{"instance_id":"a1","model":"article","state":"published","version":2,"revision":7,"locale":"en"}`,
	},
	{
		"content.unpublished", "An entry is no longer public.",
		`{"instance_id":"a1","model":"article","state":"unpublished","version":2,"revision":7,"locale":"en"}`,
	},
	{
		"workflow.transitioned", "An entry moved to another step of its workflow.",
		`{"instance_id":"a1","model":"article","from":"draft","to":"review","version":2,"revision":7,"locale":"en"}`,
	},
	{
		"release.applied", "A release took effect, with all of its entries.",
		`{"release_id":"r1","version":1,"instance_ids":["a1","a2"]}`,
	},
	{"media.created", "A media file was uploaded.", `{"media_id":"m1","version":1}`},
	{"media.updated", "A media file or its details changed.", `{"media_id":"m1","version":2}`},
	{"media.deleted", "A media file was deleted.", `{"media_id":"m1","version":2}`},
	{"model.applied", "A change to a content model took effect.", `{"model":"article","version":3}`},
}
