package oauth

import (
	"context"
	"maps"
	"reflect"
	"sync"
	"time"

	"postern/models"
	"postern/scheduler/egress"
)

// maxExpiryMargin is how long before its expiry a token is replaced, unless that exceeds a tenth of its lifetime.
const maxExpiryMargin = time.Minute

// Cache holds one token for each receiver, in memory only. It is safe for concurrent use.
type Cache struct {
	client  egress.Poster
	mu      sync.Mutex
	entries map[models.ID]*entry
}

// entry is a token request, in flight or finished. The fields after done are set before it is closed.
type entry struct {
	grant Grant
	done  chan struct{}

	token   string
	renewAt time.Time
	err     *Error
}

// NewCache returns an empty Cache that requests tokens through client.
func NewCache(client egress.Poster) *Cache {
	return &Cache{client: client, entries: map[models.ID]*entry{}}
}

// GetToken returns a token for grant. Concurrent callers share one request, and its failure. rejectedToken, if not
// empty, received a 401: it is replaced, unless another caller has already replaced it.
func (c *Cache) GetToken(ctx context.Context, grant Grant, rejectedToken string) (string, *Error) {
	c.mu.Lock()
	e := c.entries[grant.ReceiverID]
	if e == nil || !isSameGrant(e.grant, grant) || e.isFinished() && (e.isExpired() || e.token == rejectedToken) {
		e = &entry{grant: grant, done: make(chan struct{})}
		c.entries[grant.ReceiverID] = e
		go e.fetch(context.WithoutCancel(ctx), c.client)
	}
	c.mu.Unlock()
	select {
	case <-e.done:
		return e.token, e.err
	case <-ctx.Done():
		return "", grant.newError(egress.Timeout, CodeEndpointUnreachable, "Timed out: no response within "+grant.Timeout.String())
	}
}

// EvictExpired releases the tokens that would not be used again.
func (c *Cache) EvictExpired() {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.entries, func(_ models.ID, e *entry) bool { return e.isFinished() && e.isExpired() })
}

// isSameGrant includes the certificate, because a token may be bound to it.
func isSameGrant(a, b Grant) bool {
	return reflect.DeepEqual(a.Auth, b.Auth) && (a.Identity == nil) == (b.Identity == nil) &&
		(a.Identity == nil || a.Identity.Certificate.Leaf.Equal(b.Identity.Certificate.Leaf))
}

func (e *entry) fetch(ctx context.Context, client egress.Poster) {
	defer close(e.done)
	ctx, cancel := context.WithTimeout(ctx, e.grant.Timeout)
	defer cancel()
	requestedAt := time.Now()
	fetched, err := fetchToken(ctx, client, e.grant)
	e.token, e.err = fetched.value, err
	e.renewAt = requestedAt.Add(fetched.lifetime - min(fetched.lifetime/10, maxExpiryMargin))
}

func (e *entry) isFinished() bool {
	select {
	case <-e.done:
		return true
	default:
		return false
	}
}

// isExpired is also true after a failure, whose lifetime is zero.
func (e *entry) isExpired() bool { return !time.Now().Before(e.renewAt) }
