package catalog

import (
	"time"
	"uuid"

	"postern/models"
	"postern/models/contract"
)

// Sample is the request that a contract would send for an example.
type Sample struct {
	Contract *contract.Contract
	Headers  []contract.Header
	Body     string
}

// SampleSecret signs every Sample. It is public, and valid under every contract.
const SampleSecret = "whsec_ZXhhbXBsZS1zZWNyZXQtZm9yLXNhbXBsZXM="

// BuildSamples returns the example's request under each of contracts that has a fixed body, with placeholder ids.
func (t EventType) BuildSamples(site models.Site, contracts []*contract.Contract, now time.Time) ([]Sample, error) {
	receiverID := models.ID(uuid.MustParse("7c9e6679-7425-40de-944b-e07fc1f90ae7"))
	deliveryID := models.NewDeliveryID(models.ID(uuid.MustParse("01a3f0c2-d4e5-7000-b1c2-d3e4f5a60000")), 1)
	message := models.NewMessage(site.Slug, receiverID, deliveryID, t.Name, now, "", []byte(t.Example))
	var samples []Sample
	for _, c := range contracts {
		if c.Kind != contract.KindFixed {
			continue
		}
		key, err := c.Key(SampleSecret)
		if err != nil {
			return nil, err
		}
		body := c.Body(message)
		samples = append(samples, Sample{Contract: c, Headers: c.Headers(message, body, [][]byte{key}, now), Body: string(body)})
	}
	return samples, nil
}
