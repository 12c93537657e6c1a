package models

// Actor identifies the author of a change in the audit log: an email address, a display name, or an API key.
type Actor string

// Actors that are not people.
const (
	CommandLine Actor = "command line"
	Automatic   Actor = "Postern"
)
