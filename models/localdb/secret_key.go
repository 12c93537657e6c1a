package localdb

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
)

const secretKeyBytes = 32

// LoadSecretKey returns the data directory's key for receiver secrets, in base64.
// The first call generates it.
func (db *DB) LoadSecretKey() (key string, err error) {
	path := db.dir.join(secretKeyFile)
	err = db.dir.withControlLock(context.Background(), func() error {
		text, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			key = NewSecretKey()
			return db.dir.writeSecretKey(secretKeyFile, key)
		}
		key = strings.TrimSpace(string(text))
		return err
	})
	if err != nil {
		return "", fmt.Errorf("secret key: %w", err)
	}
	if !IsSecretKey(key) {
		return "", fmt.Errorf("%s does not hold %d bytes in base64: restore the original file, without which receiver secrets cannot be read", path, secretKeyBytes)
	}
	return key, nil
}

// IsSecretKey reports whether text has the form of a key.
func IsSecretKey(text string) bool {
	raw, err := base64.StdEncoding.DecodeString(text)
	return err == nil && len(raw) == secretKeyBytes
}

// NewSecretKey generates a random key, in base64.
func NewSecretKey() string {
	raw := make([]byte, secretKeyBytes)
	_, _ = rand.Read(raw) // never fails
	return base64.StdEncoding.EncodeToString(raw)
}

func (d dataDir) writeSecretKey(name, key string) error {
	tempFile, err := d.openFile(name+".draft", os.O_WRONLY|os.O_TRUNC)
	if err != nil {
		return err
	}
	_, err = tempFile.WriteString(key + "\n")
	if err := errors.Join(err, tempFile.Sync(), tempFile.Close()); err != nil {
		return err
	}
	return renameDurably(tempFile.Name(), d.join(name))
}
