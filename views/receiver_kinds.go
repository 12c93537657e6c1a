package views

import (
	"cmp"
	"slices"

	"postern/models"
	"postern/models/catalog"
	"postern/models/contract"
	"postern/models/message"
)

// receiverKind is an option of the form's first question. It selects the transport and narrows the contracts.
type receiverKind struct {
	name, icon     string
	title, summary message.Text
	// contractLegend labels the choice among its contracts.
	contractLegend message.Text
	contractKinds  []contract.Kind
	transport      models.Transport
}

var receiverKinds = []receiverKind{
	{"endpoint", "send", "Your own endpoint", "Signed events for your code", "Contract", []contract.Kind{contract.KindFixed}, models.TransportPush},
	{"chat", "chat", "A chat channel", "A message for each event", "Service", []contract.Kind{contract.KindChat}, models.TransportPush},
	{"api", "bolt", "Another service's API", "A request in its own format", "Contract", []contract.Kind{contract.KindCustom}, models.TransportPush},
	{"poll", "inbox", "Polling", "For a laptop, or behind a firewall", "Contract", []contract.Kind{contract.KindFixed, contract.KindCustom}, models.TransportPoll},
}

// ReceiverFormData is the data of the receiver form. An unsaved Receiver has version 0.
type ReceiverFormData struct {
	Receiver   models.Receiver
	EventTypes []catalog.EventType
	// Offered are the contracts that a new receiver may have, the default first.
	Offered []*contract.Contract

	// kind and preset are set only for an unsaved receiver.
	kind   receiverKind
	preset contract.TemplatePreset
}

// GetTransport returns the transport of the kind that the form submitted.
func GetTransport(kindName string) models.Transport {
	return receiverKinds[max(0, slices.IndexFunc(receiverKinds, func(k receiverKind) bool { return k.name == kindName }))].transport
}

// ApplyChoices returns d as the form of an unsaved receiver. A name that is empty, or does not fit the choices
// before it, selects the default. d.Offered must not be empty.
func (d ReceiverFormData) ApplyChoices(kindName, contractName, presetName string) ReceiverFormData {
	kinds := d.listKinds()
	index := slices.IndexFunc(kinds, func(k receiverKind) bool { return k.name == kindName })
	if index < 0 {
		index = slices.IndexFunc(kinds, func(k receiverKind) bool { return slices.Contains(k.contractKinds, d.Offered[0].Kind) })
	}
	d.kind = kinds[index]
	contracts := d.listContracts(d.kind)
	chosen := contracts[max(0, slices.IndexFunc(contracts, func(c *contract.Contract) bool { return c.Name == contractName }))]
	for _, preset := range contract.ListTemplatePresets() {
		if preset.Name == presetName && d.offersPresets() {
			d.preset = preset
		}
	}
	d.Receiver = models.Receiver{
		Contract: chosen.Name, Transport: d.kind.transport, Retry: models.Retry{Preset: contract.PresetDefault},
		Method: d.preset.Method, ContentType: d.preset.ContentType, Template: d.preset.Template, Headers: map[string]string{},
	}
	for _, header := range d.preset.Headers {
		d.Receiver.Headers[header.Name] = header.Value
	}
	return d
}

func (d ReceiverFormData) listKinds() []receiverKind {
	return slices.DeleteFunc(slices.Clone(receiverKinds), func(k receiverKind) bool { return len(d.listContracts(k)) == 0 })
}

func (d ReceiverFormData) listContracts(kind receiverKind) []*contract.Contract {
	contracts := slices.DeleteFunc(slices.Clone(d.Offered), func(c *contract.Contract) bool { return !slices.Contains(kind.contractKinds, c.Kind) })
	// Slack is the chat service to start from, unless another is the default.
	if index := slices.Index(contracts, contract.Slack); index > 0 && contracts[0] != d.Offered[0] {
		contracts = slices.Insert(slices.Delete(contracts, index, index+1), 0, contract.Slack)
	}
	return contracts
}

func (d ReceiverFormData) isNew() bool { return d.Receiver.Version == 0 }

func (d ReceiverFormData) offersPresets() bool { return d.kind.name == "api" }

// hasTokenField reports whether the Authorization header is required, and so has a field of its own.
func (d ReceiverFormData) hasTokenField() bool {
	return getContract(d.Receiver).Authorization == contract.AuthorizationBearerRequired || slices.Contains(d.preset.Headers, contract.Header{Name: "Authorization"})
}

// getContract returns the contract of r, or a placeholder with only a title if this version does not know it.
func getContract(r models.Receiver) *contract.Contract {
	if c, err := r.LookupContract(); err == nil {
		return c
	}
	return &contract.Contract{Title: r.Contract}
}

// addressGuide says where to find the URL, and the recipient if there is one.
type addressGuide struct {
	label, hint   message.Text
	placeholder   string
	recipientHint message.Text
}

var chatGuides = map[string]addressGuide{
	"slack": {
		label: "Webhook URL", placeholder: "https://hooks.slack.com/services/…",
		hint: "At api.slack.com/apps, open or create an app, turn on Incoming Webhooks, and add a webhook for the channel.",
	},
	"discord": {
		label: "Webhook URL", placeholder: "https://discord.com/api/webhooks/…",
		hint: "In the channel's settings, open Integrations, then Webhooks, and copy the URL of a new webhook.",
	},
	"teams": {
		label: "Webhook URL", placeholder: "https://…/workflows/…",
		hint: "In the channel's menu, open Workflows, choose the template for webhook alerts, and copy its URL.",
	},
	"google_chat": {
		label: "Webhook URL", placeholder: "https://chat.googleapis.com/v1/spaces/…",
		hint: "In the space's menu, open Apps & integrations, add a webhook, and copy its link.",
	},
	"telegram": {
		label: "Bot token or URL", placeholder: "123456789:AA…",
		hint:          "Send /newbot to @BotFather in Telegram. It replies with the token.",
		recipientHint: "The chat's ID, or a public channel's @name. Add the bot and write to it: api.telegram.org/botTOKEN/getUpdates then shows the ID.",
	},
	"line": {
		label: "URL", hint: "Change it only to send through a gateway.",
		recipientHint: "The ID of a user or a group. Your own is under Basic settings in the LINE Developers Console.",
	},
}

func (d ReceiverFormData) getAddressGuide() addressGuide {
	if guide, found := chatGuides[d.Receiver.Contract]; found {
		return guide
	}
	if getContract(d.Receiver).Kind == contract.KindFixed {
		return addressGuide{label: "URL", placeholder: "https://example.com/webhooks", hint: "The address at which your code receives the events."}
	}
	return addressGuide{
		label: "URL", placeholder: cmp.Or(d.preset.URLExample, "https://api.example.com/v1/…"),
		hint: "Copy it from the service's hook settings, or from its API reference.",
	}
}
