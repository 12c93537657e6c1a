package receivers

import (
	"cmp"

	"postern/models"
	"postern/models/contract"
	"postern/models/settings"
)

// newDraft returns a receiver with the defaults of the contract that input names. If that is unknown,
// it returns an error and a draft under the default contract, on which the other fields can be validated.
func newDraft(site models.Site, input models.ReceiverInput) (d draft, err error) {
	d.Receiver = models.Receiver{ID: models.NewID(), SiteID: site.ID, Enabled: true, SecretVersion: 1, Contract: contract.Default}
	d.applyInput(models.ReceiverInput{Contract: input.Contract})
	var found bool
	if d.protocol, found = contract.Lookup(d.Contract); !found {
		err = settings.NewContractError("contract", contract.All())
		d.Contract = contract.Default
		d.protocol, _ = contract.Lookup(d.Contract)
	}
	d.Secret = d.protocol.NewSecret()
	return d, err
}

// applyInput copies the non-nil fields of input, without validation.
func (d *draft) applyInput(input models.ReceiverInput) {
	models.SetIfGiven(&d.ExternalID, input.ExternalID)
	models.SetIfGiven(&d.fullURL, input.URL)
	models.SetIfGiven(&d.Description, input.Description)
	models.SetIfGiven(&d.Events, input.Events)
	models.SetIfGiven(&d.Filter, input.Filter)
	models.SetIfGiven(&d.Enabled, input.Enabled)
	models.SetIfGiven(&d.Paused, input.Paused)
	models.SetIfGiven(&d.Ordered, input.Ordered)
	models.SetIfGiven(&d.RatePerSecond, input.RatePerSecond)
	models.SetIfGiven(&d.DisableAfterDays, input.DisableAfterDays)
	models.SetIfGiven(&d.TimeoutSeconds, input.TimeoutSeconds)
	models.SetIfGiven(&d.MaxInFlight, input.MaxInFlight)
	d.applyTransportInput(input)
	d.applyTemplateInput(input)
	if input.Contract != nil {
		d.Contract = cmp.Or(models.NormalizeEnum(*input.Contract), d.Contract)
	}
	if input.Secret != nil && models.TrimInvisible(*input.Secret) != "" && models.TrimInvisible(*input.Secret) != d.Secret {
		d.Secret = models.TrimInvisible(*input.Secret)
		d.PreviousSecrets, d.Staged, d.OverlapUntil = nil, "", nil
	}
	if retry := input.Retry; retry != nil {
		if retry.Preset != nil {
			d.Retry = models.Retry{Preset: models.NormalizeEnum(*retry.Preset)}
		}
		models.SetIfGiven(&d.Retry.Attempts, retry.Attempts)
		models.SetIfGiven(&d.Retry.BaseSeconds, retry.BaseSeconds)
		models.SetIfGiven(&d.Retry.CapSeconds, retry.CapSeconds)
	}
	d.applyAuthInput(input)
	if input.Headers != nil {
		d.HeaderValues = mergeHeaders(d.HeaderValues, *input.Headers)
	}
	d.releaseCredentials(input)
}

// normalizeAndValidate normalises every field, and returns an error for every invalid one.
func (d *draft) normalizeAndValidate() error {
	d.Description, d.Filter = models.TrimInvisible(d.Description), models.TrimInvisible(d.Filter)
	d.ExternalID = models.TrimInvisible(d.ExternalID)
	d.TimeoutSeconds = cmp.Or(d.TimeoutSeconds, d.protocol.Timeout.Seconds())
	d.MaxInFlight = cmp.Or(d.MaxInFlight, models.DefaultMaxInFlight)
	d.Retry.Preset = cmp.Or(d.Retry.Preset, contract.PresetDefault)
	if d.Enabled {
		d.DisabledReason = ""
	}
	d.normalizeTemplateFields()
	var eventsErr error
	d.Events, eventsErr = normalizeSubscriptions(d.Events)
	return models.JoinErrors(
		d.normalizeTransport(),
		d.normalizeBatch(),
		models.CheckText("description", d.Description, 500),
		eventsErr,
		models.CheckText("filter", d.Filter, 1000),
		d.checkTemplateFields(),
		checkSecret(d.protocol, d.Secret),
		checkHeaders(d.protocol, d.HeaderValues),
		d.normalizeAndValidateAuth(),
		models.CheckRange("timeout_seconds", d.TimeoutSeconds, 0.01, 120),
		models.CheckRange("max_in_flight", d.MaxInFlight, 1, 1000),
		models.CheckRange("rate_per_second", d.RatePerSecond, 0.001, 100_000),
		models.CheckRange("disable_after_days", d.DisableAfterDays, 1, 365),
		d.Retry.Check(),
	)
}
