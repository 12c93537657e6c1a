package egress

import (
	"crypto/sha256"
	"crypto/tls"
	"sync"
)

const (
	// maxIdentityPools and maxIdleConnsPerIdentity bound the idle connections that have a client certificate.
	maxIdentityPools        = 128
	maxIdleConnsPerIdentity = 32
	// identitySessionCacheSize covers the receiver's host and its token endpoint.
	identitySessionCacheSize = 2
)

// Identity is a TLS client certificate and its owner. Connections and TLS sessions that were established under an
// Identity serve only requests with the same site, owner and chain, because a server authenticates both.
type Identity struct {
	Owner       string
	Certificate *tls.Certificate
}

type identityKey struct {
	site, owner string
	chainDigest [sha256.Size]byte
}

type identityPool struct {
	pool
	lastUseSequence uint64
}

// identityPools holds the pools of the most recently used identities.
type identityPools struct {
	mu          sync.Mutex
	pools       map[identityKey]*identityPool
	useSequence uint64
}

// getIdentityPool returns the pool of identity, and creates it if necessary.
func (c *Client) getIdentityPool(site string, identity *Identity) pool {
	key, digest := identityKey{site: site, owner: identity.Owner}, sha256.New()
	for _, certificate := range identity.Certificate.Certificate {
		digest.Write(certificate)
	}
	digest.Sum(key.chainDigest[:0])

	p := &c.identityPools
	p.mu.Lock()
	defer p.mu.Unlock()
	entry := p.pools[key]
	if entry == nil {
		if len(p.pools) == maxIdentityPools {
			p.evictLeastRecentlyUsed()
		}
		entry = &identityPool{pool: c.newPool(maxIdleConnsPerIdentity, newIdentityTLSConfig(c.tlsConfig, identity.Certificate))}
		p.pools[key] = entry
	}
	p.useSequence++
	entry.lastUseSequence = p.useSequence
	return entry.pool
}

func newIdentityTLSConfig(base *tls.Config, certificate *tls.Certificate) *tls.Config {
	config := base.Clone()
	config.ClientSessionCache = tls.NewLRUClientSessionCache(identitySessionCacheSize)
	// Config.Certificates would withhold a certificate whose issuer the server does not list. curl sends it.
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return certificate, nil }
	return config
}

// evictLeastRecentlyUsed does not interrupt requests in flight. The caller holds p.mu.
func (p *identityPools) evictLeastRecentlyUsed() {
	var oldestKey identityKey
	oldestSequence := p.useSequence
	for key, entry := range p.pools {
		if entry.lastUseSequence <= oldestSequence {
			oldestKey, oldestSequence = key, entry.lastUseSequence
		}
	}
	go p.pools[oldestKey].close() // closing a TLS connection writes to it
	delete(p.pools, oldestKey)
}

func (p *identityPools) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, entry := range p.pools {
		entry.close()
	}
}
