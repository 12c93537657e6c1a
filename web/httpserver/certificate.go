package httpserver

import (
	"crypto/tls"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"
)

// Certificate is a key pair in two PEM files, which is read again when either file changes.
type Certificate struct {
	paths [2]string
	log   *slog.Logger

	mu       sync.Mutex
	keyPair  *tls.Certificate
	modTimes [2]time.Time
}

// LoadCertificate reads the key pair for the first time.
func LoadCertificate(certificatePath, keyPath string, log *slog.Logger) (*Certificate, error) {
	c := &Certificate{paths: [2]string{certificatePath, keyPath}, log: log}
	return c, c.loadKeyPair(c.readModTimes())
}

// readModTimes follows symbolic links, which certbot and Kubernetes replace. A missing file has the zero time.
func (c *Certificate) readModTimes() (modTimes [2]time.Time) {
	for i, path := range c.paths {
		if info, err := os.Stat(path); err == nil {
			modTimes[i] = info.ModTime()
		}
	}
	return modTimes
}

func (c *Certificate) loadKeyPair(modTimes [2]time.Time) error {
	c.modTimes = modTimes
	keyPair, err := tls.LoadX509KeyPair(c.paths[0], c.paths[1])
	if err == nil {
		c.keyPair = &keyPair
	}
	return err
}

// getKeyPair serves each handshake. While only one of the files is renewed, it returns the previous key pair.
func (c *Certificate) getKeyPair(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if modTimes := c.readModTimes(); !slices.EqualFunc(modTimes[:], c.modTimes[:], time.Time.Equal) {
		if err := c.loadKeyPair(modTimes); err != nil {
			c.log.Warn("the TLS certificate changed but cannot be loaded, so the previous one is served", "error", err)
		} else {
			c.log.Info("loaded the renewed TLS certificate", "expires", c.keyPair.Leaf.NotAfter)
		}
	}
	return c.keyPair, nil
}
