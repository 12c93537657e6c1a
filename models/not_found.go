package models

// notFoundErrors has a code and a whole sentence for each resource name, so that each can be translated.
var notFoundErrors = map[string]*Error{
	"contract":    NewError(NotFound, "contract_not_found", "There is no such contract."),
	"dead letter": NewError(NotFound, "dead_letter_not_found", "There is no such dead letter."),
	"delivery":    NewError(NotFound, "delivery_not_found", "There is no such delivery."),
	"erasure":     NewError(NotFound, "erasure_not_found", "There is no such erasure."),
	"event":       NewError(NotFound, "event_not_found", "There is no such event."),
	"event name":  NewError(NotFound, "event_name_not_found", "There is no such event name."),
	"invitation":  NewError(NotFound, "invitation_not_found", "There is no such invitation."),
	"member":      NewError(NotFound, "member_not_found", "There is no such member."),
	"receiver":    NewError(NotFound, "receiver_not_found", "There is no such receiver."),
	"recovery":    NewError(NotFound, "recovery_not_found", "There is no such recovery."),
	"session":     NewError(NotFound, "session_not_found", "There is no such session."),
	"site":        NewError(NotFound, "site_not_found", "There is no such site."),
	"user":        NewError(NotFound, "user_not_found", "There is no such user."),
}

// NewNotFoundError returns the Error for a missing resource. resourceName is a key of notFoundErrors, such as "receiver".
func NewNotFoundError(resourceName string) *Error {
	if err, found := notFoundErrors[resourceName]; found {
		return new(*err)
	}
	return NewError(NotFound, "not_found", "There is no such resource.")
}
