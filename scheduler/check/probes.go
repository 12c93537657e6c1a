package check

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"time"

	"postern/models"
	"postern/models/contract"
	"postern/models/message"
)

// probe is one request and its expected outcome.
type probe struct {
	name message.Text
	// build receives the message of the first probe.
	build func(t Target, validMessage contract.Message) request
	// valid requests should be acknowledged, and all others rejected.
	valid bool
	// advice is reported if the receiver does the opposite.
	advice message.Text
	// appliesTo, if set, selects contracts; notApplicableReason is reported for the others.
	appliesTo           func(c *contract.Contract) bool
	notApplicableReason message.Text
}

const noTimestamp message.Text = "This contract has no timestamp header."

var validEventProbe = probe{
	name:  "Valid event",
	build: buildValidEvent,
	valid: true,
	advice: "Check the URL, and that the receiver has this secret, contract and site, supports this event, " +
		"and verifies the raw bytes of the body.",
}

var remainingProbes = []probe{
	{
		name:   "Wrong signature",
		build:  buildWrongSignature,
		advice: "Anyone can send this receiver events. Verify the signature first, and respond 401 if it differs.",
	},
	{
		name:  "Changed bytes",
		build: buildChangedBytes,
		advice: "A space was added to the body after signing. Verify the signature over the raw bytes, " +
			"not over JSON that was parsed and re-encoded.",
	},
	{
		name:                "Another site",
		build:               buildOtherSite,
		advice:              "Compare the site in the body with the receiver's own, and respond 403 if it differs.",
		appliesTo:           hasSiteField,
		notApplicableReason: "This contract's bodies have no site field.",
	},
	{
		name:   "Unsupported event",
		build:  buildUnsupportedEvent,
		advice: "List the events that the receiver supports, and respond 422 to any other.",
	},
	{
		name:                "Stale timestamp",
		build:               buildStaleTimestamp,
		advice:              "A request signed a day ago can be replayed. Reject a timestamp more than 300 s from now.",
		appliesTo:           hasTimestamp,
		notApplicableReason: noTimestamp,
	},
	{
		name:                "Tampered timestamp",
		build:               buildTamperedTimestamp,
		advice:              "The timestamp header was changed after signing. Verify the signature over that header's value.",
		appliesTo:           hasTimestamp,
		notApplicableReason: noTimestamp,
	},
	{
		name:   "Same id again",
		build:  buildValidEvent,
		valid:  true,
		advice: "A duplicate follows a lost acknowledgement. Respond with a 2xx and apply no effect, or the delivery fails.",
	},
	{
		name:   "New id",
		build:  buildNewID,
		valid:  true,
		advice: "Deduplicate on the signed id alone: not on the data, nor on a header that holds the receiver's id.",
	},
}

func buildValidEvent(t Target, validMessage contract.Message) request {
	return t.sign(validMessage, models.GetDatabaseTime())
}

func buildNewID(t Target, _ contract.Message) request {
	return t.sign(t.newMessage(), models.GetDatabaseTime())
}

func buildWrongSignature(t Target, validMessage contract.Message) request {
	t.Key = generateRandomBytes(32)
	return buildNewID(t, validMessage)
}

// buildChangedBytes adds insignificant whitespace, which only verification of the raw bytes detects.
func buildChangedBytes(t Target, validMessage contract.Message) request {
	r := buildNewID(t, validMessage)
	r.body = slices.Insert(r.body, 1, ' ')
	return r
}

func buildOtherSite(t Target, validMessage contract.Message) request {
	t.Site = "not-" + t.Site
	return buildNewID(t, validMessage)
}

func buildUnsupportedEvent(t Target, validMessage contract.Message) request {
	t.Event = "postern.check.unsupported"
	return buildNewID(t, validMessage)
}

func buildStaleTimestamp(t Target, _ contract.Message) request {
	m := t.newMessage()
	m.OccurredAt = m.OccurredAt.Add(-24 * time.Hour)
	return t.sign(m, m.OccurredAt)
}

// buildTamperedTimestamp stays within any window, so only signature verification detects it.
func buildTamperedTimestamp(t Target, _ contract.Message) request {
	m := t.newMessage()
	r := t.sign(m, m.OccurredAt)
	r.headers[findTimestampIndex(t.Contract)].Value = strconv.FormatInt(m.OccurredAt.Unix()-1, 10)
	return r
}

func hasSiteField(c *contract.Contract) bool {
	return !bytes.Equal(c.Body(contract.Message{Site: "one"}), c.Body(contract.Message{Site: "another"}))
}

func hasTimestamp(c *contract.Contract) bool { return findTimestampIndex(c) >= 0 }

func findTimestampIndex(c *contract.Contract) int {
	return slices.IndexFunc(c.HeaderNames(), func(name string) bool {
		return strings.HasSuffix(strings.ToLower(name), "-timestamp")
	})
}
