package receiver

import (
	"cmp"
	"crypto/fips140"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// AnySite, as [Config.Site], accepts the events of every site.
const AnySite = "*"

// minFIPSKeyBytes is the length below which crypto/hmac panics under fips140=only.
const minFIPSKeyBytes = 14

// Config defines which requests a [Verifier] accepts.
type Config struct {
	// Contract defaults to Deewan.
	Contract Contract
	// Secrets holds the receiver's secret, and during a rotation the old one too.
	Secrets []string
	// Site is the site that this receiver belongs to.
	Site string
	// Events lists the supported event names. Empty means every event.
	Events []string
	// Window is how far a timestamp header may be from now: 5 minutes by
	// default. Deewan has no such header, so there it is the maximum age of
	// occurred_at, and must cover retries and resends: 30 days by default.
	Window time.Duration
	// Now defaults to time.Now.
	Now func() time.Time
}

// Verifier checks requests. It is safe for concurrent use.
type Verifier struct {
	format format
	keys   [][]byte
	site   string
	events []string
	window time.Duration
	now    func() time.Time
}

// NewVerifier returns a Verifier, or an error if config is invalid.
func NewVerifier(config Config) (*Verifier, error) {
	f, known := formats[cmp.Or(config.Contract, Deewan)]
	switch {
	case !known:
		return nil, fmt.Errorf("unknown contract %q: use deewan, nextpdf, standard or custom", config.Contract)
	case len(config.Secrets) == 0:
		return nil, errors.New("a secret is required")
	case config.Site == "":
		return nil, errors.New("a site is required")
	case config.Window < 0:
		return nil, errors.New("the window cannot be negative")
	}
	v := &Verifier{
		format: f,
		site:   config.Site,
		events: slices.Clone(config.Events),
		window: cmp.Or(config.Window, f.window),
		now:    config.Now,
	}
	if v.now == nil {
		v.now = time.Now
	}
	for i, secret := range config.Secrets {
		key, err := parseSigningKey(f, secret)
		if err != nil {
			return nil, fmt.Errorf("secret %d: %w", i+1, err)
		}
		v.keys = append(v.keys, key)
	}
	return v, nil
}

func parseSigningKey(f format, secret string) ([]byte, error) {
	// A secret read from a file often ends in a newline.
	secret = strings.TrimSpace(secret)
	if secret == "" {
		return nil, errors.New("the value is empty")
	}
	key, err := f.parseKey(secret)
	if err == nil && fips140.Enforced() && len(key) < minFIPSKeyBytes {
		return nil, fmt.Errorf("FIPS 140-only mode needs at least %d bytes", minFIPSKeyBytes)
	}
	return key, err
}

// Verify checks the signature over the raw body, and only then the timestamp,
// the site and the event name. [Status] converts its error to an HTTP status.
func (v *Verifier) Verify(header http.Header, body []byte) (Event, error) {
	if err := v.checkSignature(header, body); err != nil {
		return Event{}, err
	}
	event, err := v.parse(header, body)
	if err != nil {
		return Event{}, err
	}
	if err := v.checkFreshness(header, event); err != nil {
		return Event{}, err
	}
	if v.site != AnySite && event.Site != v.site {
		return Event{}, fmt.Errorf("%w: %q", ErrOtherSite, event.Site)
	}
	if len(v.events) > 0 && !slices.Contains(v.events, event.Name) {
		return Event{}, fmt.Errorf("%w: %q", ErrUnsupported, event.Name)
	}
	return event, nil
}

func (v *Verifier) checkSignature(header http.Header, body []byte) error {
	signatures := header.Get(v.format.signatureHeader)
	if signatures == "" {
		return fmt.Errorf("%w: the %s header is missing", ErrSignature, v.format.signatureHeader)
	}
	prefix := []byte(v.format.buildSignedPrefix(header))
	for _, key := range v.keys {
		mac := hmac.New(sha256.New, key)
		mac.Write(prefix)
		mac.Write(body)
		expected := []byte(v.format.encode(mac.Sum(nil)))
		for signature := range strings.FieldsSeq(signatures) {
			if hmac.Equal([]byte(signature), expected) {
				return nil
			}
		}
	}
	return fmt.Errorf("%w: the secret differs, or the request was modified in transit", ErrSignature)
}

func (v *Verifier) parse(header http.Header, body []byte) (Event, error) {
	event, err := v.format.parse(body)
	if err != nil {
		return Event{}, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	if v.format.idHeader != "" {
		event.ID = header.Get(v.format.idHeader)
	}
	if !v.format.hasSiteField && v.site != AnySite {
		event.Site = v.site
	}
	if event.ID == "" || event.Name == "" && !v.format.hasOpaqueBody {
		return Event{}, fmt.Errorf("%w: it has no id or no event name", ErrMalformed)
	}
	return event, nil
}

func (v *Verifier) checkFreshness(header http.Header, event Event) error {
	name := v.format.timestampHeader
	if name == "" {
		// The application chooses occurred_at, so one in the future does not indicate a replay.
		if v.now().Sub(event.OccurredAt) > v.window {
			return fmt.Errorf("%w: occurred_at is more than %s ago", ErrStale, v.window)
		}
		return nil
	}
	seconds, err := strconv.ParseInt(header.Get(name), 10, 64)
	if err != nil {
		return fmt.Errorf("%w: %s is not in Unix seconds", ErrMalformed, name)
	}
	if v.now().Sub(time.Unix(seconds, 0)).Abs() > v.window {
		return fmt.Errorf("%w: %s is more than %s from the current time", ErrStale, name, v.window)
	}
	return nil
}
