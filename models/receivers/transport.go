package receivers

import (
	"cmp"

	"postern/models"
	"postern/models/contract"
)

// applyTransportInput is the part of applyInput for transport and batch.
func (d *draft) applyTransportInput(input models.ReceiverInput) {
	if input.Transport != nil {
		d.Transport = cmp.Or(models.Transport(models.NormalizeEnum(string(*input.Transport))), d.Transport)
	}
	if input.Batch.IsGiven {
		d.Batch = input.Batch.Value
	}
}

// normalizeTransport normalises and validates the transport, and the URL that it requires or forbids.
func (d *draft) normalizeTransport() (err error) {
	switch d.Transport = cmp.Or(d.Transport, models.TransportPush); d.Transport {
	case models.TransportPush:
		d.fullURL, err = models.NormalizeURL(d.fullURL)
		return err
	case models.TransportPoll:
		d.DisableAfterDays = cmp.Or(d.DisableAfterDays, models.DefaultDaysWithoutPoll)
		if d.fullURL = models.TrimInvisible(d.fullURL); d.fullURL != "" {
			return models.InvalidField("url", "url_with_polling", "A polling receiver has no URL: it fetches its deliveries.")
		}
		return nil
	}
	return models.InvalidField("transport", "invalid_transport", "The transport must be push or poll.")
}

// checkTransportUnchanged compares d with the stored receiver, if there is one.
func (d *draft) checkTransportUnchanged(before draft) error {
	if before.Version > 0 && d.Transport != before.Transport {
		return models.InvalidField("transport", "transport_immutable", "A receiver's transport cannot be changed. Add a new receiver instead.")
	}
	return nil
}

func (d *draft) normalizeBatch() error {
	if d.Batch == nil {
		return nil
	}
	if d.protocol.Kind == contract.KindFixed {
		return models.InvalidField("batch", "batch_unsupported", "Under the contract %s, a request carries one event. Batching needs custom or a chat contract.", d.Contract)
	}
	batch, err := d.Batch.ApplyDefaults()
	d.Batch = &batch
	return err
}
