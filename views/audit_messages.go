package views

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strings"

	"postern/models"
	"postern/models/audit"
	"postern/models/message"
	"postern/models/redelivery"
	"postern/views/i18n"
)

var auditActionTitles = map[string]message.Text{
	"site.created": "Site created", "site.updated": "Site updated", "poll_token.replaced": "Poll token replaced",

	"receiver.created": "Receiver created", "receiver.updated": "Receiver updated", "receiver.deleted": "Receiver deleted",
	"receiver.enabled": "Receiver enabled", "receiver.disabled": "Receiver disabled",
	"receiver.paused": "Receiver paused", "receiver.resumed": "Receiver resumed", "receiver.tested": "Receiver tested",

	"secret.staged": "Secret staged", "secret.rotated": "Secret rotated", "secret.activated": "Secret activated", "secret.discarded": "Secret discarded",

	"delivery.resent": "Delivery resent", "delivery.cancelled": "Delivery cancelled",
	"dead_letters.replayed": "Dead letters replayed", "dead_letters.marked": "Dead letters marked", "dead_letters.cleared": "Dead letters cleared",
	"resend.started": "Resend started", "resend.cancelled": "Resend cancelled", "retry.started": "Retry started", "retry.cancelled": "Retry cancelled",
	"backfill.started": "Backfill started", "backfill.cancelled": "Backfill cancelled", "replay.cancelled": "Replay cancelled",

	"event.erased": "Event data erased", "erasure.started": "Erasure started",
	"event_type.updated": "Event type updated", "event_type.reset": "Event type reset",
	"catalog.created": "Event type added", "catalog.updated": "Event type updated", "catalog.deleted": "Event type removed",
	"settings.updated": "Settings updated",

	"key.created": "Key created", "key.revoked": "Key revoked", "key.kept": "Key kept",
	"key.reduced": "Key reduced to the scope emit", "key.restored": "Key restored to the scope manage",
	"member.added": "Member added", "member.updated": "Member updated", "member.removed": "Member removed",
	"invitation.created": "Invitation created", "invitation.revoked": "Invitation revoked",
	"portal_link.created": "Portal link created", "sign_in.revoked": "Guest signed out",
}

// auditResourceOptions are the prefixes of the actions.
var auditResourceOptions = []optionText{
	{"", "Any"},
	{"receiver", "Receivers"},
	{"secret", "Secrets"},
	{"poll_token", "Poll tokens"},
	{"delivery", "Deliveries"},
	{"dead_letters", "Dead letters"},
	{"resend", "Bulk resends"},
	{"retry", "Bulk retries"},
	{"backfill", "Backfills"},
	{"replay", "Replays"},
	{"event_type", "Event types"},
	{"event", "Erased events"},
	{"erasure", "Bulk erasures"},
	{"site", "The site"},
	{"key", "API keys"},
	{"member", "Members"},
	{"invitation", "Invitations"},
	{"portal_link", "Portal links"},
	{"sign_in", "Guests"},
}

// installationResourceOptions are the prefixes of the actions that only the reserved site's audit has.
var installationResourceOptions = []optionText{{"catalog", "Event catalog"}, {"settings", "Settings"}}

const roleDetailFormat, roleChangeFormat message.Text = "as %s", "from %s to %s"

var recoveryDetailFormats = []message.Text{
	"after %s of %s", "%s to %s, including delivered, including cancelled", "%s to %s, including delivered", "%s to %s, including cancelled", "%s to %s",
}

// auditDetailFormats maps a resource to the formats of its entries' stored English details.
var auditDetailFormats = map[string][]message.Text{
	"secret":       {"overlap %s", "secret version %s"},
	"dead_letters": {"%s in all"},
	"key":          {"scope %s", "created by %s"},
	"member":       {roleDetailFormat, roleChangeFormat},
	"invitation":   {roleDetailFormat},
	"portal_link":  {roleDetailFormat},
	"resend":       recoveryDetailFormats, "retry": recoveryDetailFormats, "backfill": recoveryDetailFormats, "replay": recoveryDetailFormats,
}

func getAuditResource(entry audit.AuditEntry) string {
	resource, _, _ := strings.Cut(entry.Action, ".")
	return resource
}

// describeAuditAction returns the action itself if a newer release has stored it.
func describeAuditAction(ctx context.Context, action string) string {
	if title, found := auditActionTitles[action]; found {
		return tr(ctx, title)
	}
	return action
}

// describeAuditDetail returns the stored detail if it is data, such as an event's name.
func describeAuditDetail(ctx context.Context, entry audit.AuditEntry) string {
	if entry.Action == "receiver.disabled" && entry.Actor == models.Automatic {
		return describeFailure(ctx, "", entry.Detail)
	}
	parsed, isMatch := i18n.ParseMessage(entry.Detail, auditDetailFormats[getAuditResource(entry)]...)
	if !isMatch {
		return entry.Detail
	}
	if parsed.Text == roleDetailFormat || parsed.Text == roleChangeFormat {
		for i, arg := range parsed.Args {
			parsed.Args[i] = models.Role(fmt.Sprint(arg))
		}
	}
	return tr(ctx, parsed.Text, parsed.Args...)
}

// getAuditSubjectPath returns the page that shows the entry's subject, or "" if the reader has none.
func getAuditSubjectPath(ctx context.Context, entry audit.AuditEntry) string {
	switch resource := getAuditResource(entry); {
	case resource == "receiver" || resource == "secret" || resource == "poll_token":
		return sitePath(ctx, "?edit="+url.QueryEscape(entry.Subject))
	case resource == "delivery":
		return sitePath(ctx, "?delivery="+url.QueryEscape(entry.Subject))
	case resource == "event":
		return sitePath(ctx, "?id="+url.QueryEscape(entry.Subject))
	case resource == "catalog":
		return catalogSection.href(ctx)
	case resource == "settings":
		return settingsSection.href(ctx)
	case resource == "dead_letters":
		return sitePath(ctx, deadLettersSection.path)
	case resource == "event_type":
		return sitePath(ctx, eventsSection.path)
	case recoveryKinds[redelivery.RecoveryKind(resource)] != "":
		if id, err := models.ParseID("receiver", entry.Subject); err == nil {
			return sitePath(ctx, RecoveryPath(id))
		}
	case audit.IsAccessResource(resource) && getLayoutData(ctx).Site.IsOperator():
		return ownersSection.href(ctx)
	case resource == "key" && hasRole(ctx, keysSection.minRole):
		return sitePath(ctx, keysSection.path)
	case audit.IsAccessResource(resource) && hasRole(ctx, membersSection.minRole):
		return sitePath(ctx, membersSection.path)
	}
	return ""
}

// getAuditSubjectName returns the title of the resource's page if the entry has no subject.
func getAuditSubjectName(ctx context.Context, entry audit.AuditEntry) string {
	name := cmp.Or(entry.SubjectName, entry.Subject)
	switch getAuditResource(entry) {
	case "settings":
		return tr(ctx, settingsSection.title)
	case "dead_letters":
		return cmp.Or(name, tr(ctx, deadLettersSection.title))
	}
	return name
}

var auditFieldLabels = map[string]message.Text{
	"enabled": "Enabled", "paused": "Paused", "role": "Role", "example": "Example", "secret_version": "Secret version", "name": "Name",
}

// getAuditFieldLabel returns the API's name for a field that no form labels.
func getAuditFieldLabel(field string) message.Text {
	return cmp.Or(auditFieldLabels[field], receiverLabels[field], message.Text(field))
}
