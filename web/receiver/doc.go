// Package receiver verifies and deduplicates Postern's webhooks. It supports all
// three contracts and depends on the standard library alone.
//
// A [Verifier] checks a request's signature, freshness, site and event name.
// An [Inbox] stores an event's id in the same transaction as its effect, so a
// duplicate has no effect. Together they form an [net/http.Handler]:
//
//	http.Handle("/webhooks", verifier.Handler(inbox.Once(apply)))
//
// A Verifier also works alone, with no database.
package receiver
