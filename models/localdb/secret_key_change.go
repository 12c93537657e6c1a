package localdb

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"
	"time"
)

// nextKeyFile holds a new key from before the database commits it until it replaces secretKeyFile.
// After a crash at any point, one of the two files matches the database.
const nextKeyFile = secretKeyFile + ".next"

// SecretKeyPath returns the path of the file that holds the key.
func (db *DB) SecretKeyPath() string { return db.dir.join(secretKeyFile) }

// UseSecretKey calls try with the key. If that fails and a ReplaceSecretKey was interrupted, it tries
// the new key, and on success finishes the replacement.
func (db *DB) UseSecretKey(try func(key string) error) error {
	key, err := db.LoadSecretKey()
	if err != nil {
		return err
	}
	if err = try(key); err == nil {
		return nil
	}
	next, readErr := os.ReadFile(db.dir.join(nextKeyFile))
	if readErr != nil || try(string(bytes.TrimSpace(next))) != nil {
		return err
	}
	return db.promoteNextKey()
}

// ReplaceSecretKey stores key in the data directory once change has committed it to the database.
// The old key is kept in another file, for earlier backups. The DB must be Exclusive.
func (db *DB) ReplaceSecretKey(key string, change func() error) error {
	if err := db.dir.writeSecretKey(nextKeyFile, strings.TrimSpace(key)); err != nil {
		return err
	}
	// After an error the file stays, since the commit may have succeeded without an acknowledgement.
	if err := change(); err != nil {
		return err
	}
	return db.promoteNextKey()
}

func (db *DB) promoteNextKey() error {
	return db.dir.withControlLock(context.Background(), func() error {
		next, err := os.ReadFile(db.dir.join(nextKeyFile))
		if errors.Is(err, fs.ErrNotExist) {
			return nil // another process has promoted it
		} else if err != nil {
			return err
		}
		old, err := os.ReadFile(db.SecretKeyPath())
		if err == nil && !bytes.Equal(old, next) {
			oldKeyFile := secretKeyFile + ".until-" + time.Now().UTC().Format("20060102T150405.000Z")
			err = db.dir.writeSecretKey(oldKeyFile, string(bytes.TrimSpace(old)))
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return renameDurably(db.dir.join(nextKeyFile), db.SecretKeyPath())
	})
}
