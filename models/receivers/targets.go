package receivers

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"gorm.io/gorm"

	"postern/models"
	"postern/models/contract"
	"postern/models/database"
	"postern/models/redact"
)

// Target is a receiver prepared for sending, with its credentials and URL decrypted.
type Target struct {
	models.Receiver
	Site         string
	Protocol     *contract.Contract
	Address      *url.URL
	Policy       contract.Policy
	Timeout      time.Duration
	ExtraHeaders []contract.Header
	// OAuth2 and TLSCertificate are nil unless the receiver uses them.
	OAuth2         *models.ReceiverAuth
	TLSCertificate *tls.Certificate
	// StagedKeys has the staged secret's key. It is nil if no secret is staged.
	StagedKeys [][]byte

	keys     [][]byte
	redactor redact.Redactor
}

// Keys returns the signing keys that are valid at now, the newest first.
func (t *Target) Keys(now time.Time) [][]byte {
	if t.OverlapUntil != nil && now.Before(*t.OverlapUntil) {
		return t.keys
	}
	return t.keys[:1]
}

// Mask redacts the receiver's credentials and URL in text that it returned.
func (t *Target) Mask(text string) string { return t.redactor.Redact(text) }

// GetTarget prepares one of a site's receivers.
func (s *Store) GetTarget(ctx context.Context, site models.Site, id models.ID) (*Target, error) {
	receiver, err := s.GetReceiver(ctx, site, id)
	if err != nil {
		return nil, err
	}
	return s.buildTarget(receiver, site.Slug)
}

// ListTargets prepares receivers for the scheduler, deleted ones included. It leaves out those that cannot be
// used, such as one with an unknown contract, and returns an error for each in skipped.
func (s *Store) ListTargets(ctx context.Context, ids []models.ID) (targets []*Target, skipped []error, err error) {
	var (
		receivers []models.Receiver
		sites     []models.Site
	)
	err = s.db.RunJobTransaction(ctx, func(tx *gorm.DB) error {
		const ofReceivers = "id = ANY (ARRAY(SELECT site_id FROM postern.receivers WHERE id = ANY (?)))"
		if err := tx.Unscoped().Find(&receivers, "id = ANY (?)", database.IDArray[models.ID](ids)).Error; err != nil {
			return err
		}
		return cmp.Or(
			database.LoadReceiverURLs(tx, receivers),
			tx.Unscoped().Find(&sites, ofReceivers, database.IDArray[models.ID](ids)).Error)
	})
	if err != nil {
		return nil, nil, err
	}
	slugs := make(map[int64]string, len(sites))
	for _, site := range sites {
		slugs[site.ID] = site.Slug
	}
	for _, receiver := range receivers {
		if !receiver.Enabled { // its deliveries are only failed, which needs no contract or credentials
			targets = append(targets, &Target{Receiver: receiver, Site: slugs[receiver.SiteID]})
		} else if target, err := s.buildTarget(receiver, slugs[receiver.SiteID]); err != nil {
			skipped = append(skipped, err)
		} else {
			targets = append(targets, target)
		}
	}
	return targets, skipped, nil
}

func (s *Store) buildTarget(r models.Receiver, site string) (*Target, error) {
	protocol, err := r.LookupContract()
	t := &Target{Receiver: r, Site: site, Protocol: protocol, Timeout: models.SecondsToDuration(r.TimeoutSeconds)}
	if err != nil {
		return nil, fmt.Errorf("receiver %s: %w", r.ID, err)
	}
	decrypted, err := decryptCredentials(s.db.SecretCipher, r)
	if err != nil {
		return nil, err
	}
	fullURL, err := r.URL.Decrypt(s.db.SecretCipher, r.ID)
	if err != nil {
		return nil, err
	}
	if t.Address, err = url.Parse(fullURL); err != nil {
		return nil, fmt.Errorf("receiver %s has a URL that cannot be parsed", r.ID)
	}
	if t.Protocol, err = protocol.Configure(r.GetContractSettings(decrypted.TemplateSecretValues)); err != nil {
		return nil, fmt.Errorf("receiver %s: %w", r.ID, err)
	}
	t.Address = t.Protocol.GetRequestURL(t.Address)
	t.Policy = r.Retry.Policy(t.Protocol)
	for _, secret := range append([]string{decrypted.Secret}, decrypted.PreviousSecrets...) {
		key, err := t.Protocol.Key(secret)
		if err != nil {
			return nil, fmt.Errorf("receiver %s: %w", r.ID, toSecretError(err))
		}
		t.keys = append(t.keys, key)
	}
	if decrypted.Staged != "" {
		key, err := t.Protocol.Key(decrypted.Staged)
		if err != nil {
			return nil, fmt.Errorf("receiver %s: staged secret: %w", r.ID, err)
		}
		t.StagedKeys = [][]byte{key}
	}
	for _, name := range slices.Sorted(maps.Keys(decrypted.HeaderValues)) {
		t.ExtraHeaders = append(t.ExtraHeaders, contract.Header{Name: name, Value: decrypted.HeaderValues[name]})
	}
	if err := t.setAuthentication(decrypted); err != nil {
		return nil, fmt.Errorf("receiver %s: %w", r.ID, err)
	}
	t.redactor = redact.New(append(decrypted.listValues(), redact.ListURLValues(fullURL)...)...)
	return t, nil
}

// listValues returns each credential, and the part of it that a receiver may return without its prefix.
func (c credentials) listValues() (values []string) {
	for _, secret := range append([]string{c.Secret, c.Staged}, c.PreviousSecrets...) {
		values = append(values, secret, strings.TrimPrefix(secret, "whsec_"))
	}
	for _, value := range c.HeaderValues {
		_, token, _ := strings.Cut(value, " ") // what follows "Bearer"
		values = append(values, value, token)
	}
	values = slices.AppendSeq(values, maps.Values(c.TemplateSecretValues))
	return append(values, listAuthValues(c.AuthValues)...)
}

// Render is Protocol.Render with a public error, which quotes nothing from the event.
func (t *Target) Render(m contract.Message) ([]byte, error) {
	body, err := t.Protocol.Render(m)
	if err != nil {
		return nil, toTemplateError(err)
	}
	return body, nil
}
