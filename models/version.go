package models

// CheckVersion implements optimistic locking. It returns a Conflict unless submittedVersion, which the
// caller read before editing, is still storedVersion. resourceName is "receiver" or "event type".
func CheckVersion(resourceName string, updatedBy Actor, storedVersion, submittedVersion int) error {
	switch {
	case storedVersion == submittedVersion:
		return nil
	case resourceName == "event type":
		return NewError(Conflict, "event_type_version_conflict", "%s saved this event type first: it is at version %d, not %d. Nothing was overwritten.",
			updatedBy, storedVersion, submittedVersion).WithField("version")
	}
	return NewError(Conflict, "version_conflict", "%s saved this receiver first: it is at version %d, not %d. Nothing was overwritten.",
		updatedBy, storedVersion, submittedVersion).WithField("version")
}
