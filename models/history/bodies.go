package history

import (
	"cmp"
	"slices"

	"gorm.io/gorm"

	"postern/models"
	"postern/models/contract"
	"postern/models/receivers"
)

// bodyRenderer renders bodies again, since none is stored. Template secrets are masked.
type bodyRenderer struct {
	db          *gorm.DB
	contracts   map[templateKey]*contract.Contract
	batchBodies map[batchKey]string
}

type templateKey struct {
	receiverID models.ID
	version    int
}

type batchKey struct {
	id              models.ID
	templateVersion int
}

func newBodyRenderer(db *gorm.DB) bodyRenderer {
	return bodyRenderer{db, map[templateKey]*contract.Contract{}, map[batchKey]string{}}
}

func (r bodyRenderer) loadContract(receiver models.Receiver, templateVersion int) (c *contract.Contract, err error) {
	key := templateKey{receiver.ID, templateVersion}
	if r.contracts[key] == nil {
		r.contracts[key], err = receivers.LoadMaskedContract(r.db, receiver, templateVersion)
	}
	return r.contracts[key], err
}

// renderBody returns the body of message under a version of receiver's template, or "" if it is over the output limit.
func (r bodyRenderer) renderBody(receiver models.Receiver, templateVersion int, message contract.Message) (string, error) {
	c, err := r.loadContract(receiver, templateVersion)
	if err != nil {
		return "", err
	}
	body, _ := c.Render(message)
	return string(body), nil
}

// renderBatchBody is renderBody for a batch, which it loads once. It returns "" if the batch is incomplete.
func (r bodyRenderer) renderBatchBody(site models.Site, receiver models.Receiver, templateVersion int, batchID models.ID) (string, error) {
	key := batchKey{batchID, templateVersion}
	if body, found := r.batchBodies[key]; found {
		return body, nil
	}
	var body string
	batch, message, err := loadBatch(r.db, site, receiver.ID, batchID)
	if !batch.Incomplete {
		body, err = r.renderBody(receiver, templateVersion, message)
	}
	r.batchBodies[key] = body
	return body, err
}

// addBodies sets detail.Body to what the last attempt sent, or before any attempt to what the next one would.
// An attempt gets a Body of its own only if that differs.
func (detail *DeliveryDetail) addBodies(db *gorm.DB, site models.Site, singleMessage contract.Message) (err error) {
	renderer, receiver := newBodyRenderer(db), detail.Receiver
	render := func(version int, batchID *models.ID) (body string, message contract.Message, err error) {
		message, isComplete := singleMessage, true
		if batchID != nil {
			message, isComplete, err = detail.loadBatchMessage(db, site, *batchID)
		}
		if isComplete {
			body, err = renderer.renderBody(receiver, version, message)
		}
		return body, message, err
	}
	version, batchID := receiver.TemplateVersion, detail.BatchID
	if attemptCount := len(detail.AttemptLog); attemptCount > 0 {
		last := detail.AttemptLog[attemptCount-1]
		version, batchID = cmp.Or(last.TemplateVersion, version), last.BatchID
	}
	if detail.Body, detail.Message, err = render(version, batchID); err != nil {
		return err
	}
	body := detail.Body
	for i := range slices.Backward(detail.AttemptLog) {
		attempt := &detail.AttemptLog[i]
		if attempt.TemplateVersion == 0 {
			continue
		}
		c, err := renderer.loadContract(receiver, attempt.TemplateVersion)
		if err != nil {
			return err
		}
		attempt.Method, attempt.ContentType = c.Method, c.ContentType
		if attempt.TemplateVersion != version || !isSameBatch(attempt.BatchID, batchID) {
			version, batchID = attempt.TemplateVersion, attempt.BatchID
			if body, _, err = render(version, batchID); err != nil {
				return err
			}
		}
		if body != detail.Body {
			attempt.Body = new(body)
		}
	}
	return nil
}
