package migrations

import (
	"context"
	"crypto/cipher"
	"database/sql"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
)

// incompatibleMarker is a line in a migration after which builds that lack the migration must not run.
// A migration without it must be additive: the previous release keeps running beside it.
const incompatibleMarker = "-- postern:incompatible\n"

// stepMarker starts a line that names a function of steps, which runs at that point of the file.
const stepMarker = "-- postern:step "

// steps are the parts of migrations that SQL cannot express.
var steps = map[string]func(context.Context, *sql.Tx, SecretKey) error{"encrypt_urls": encryptURLs}

// SecretKey is what a step needs of POSTERN_SECRET_KEY.
type SecretKey struct {
	Cipher      cipher.AEAD
	Fingerprint []byte
}

// migration is one numbered file.
type migration struct {
	version  int
	fileName string
	sql      string
}

// readMigrations returns the numbered files in ascending order.
func readMigrations(files fs.FS) ([]migration, error) {
	fileNames, err := fs.Glob(files, "*.sql")
	if err != nil {
		return nil, err
	}
	var migrations []migration
	for _, fileName := range fileNames {
		number, _, _ := strings.Cut(fileName, "_")
		version, err := strconv.Atoi(number)
		if err != nil {
			return nil, fmt.Errorf("the name of the migration %s does not start with its version", fileName)
		}
		text, err := fs.ReadFile(files, fileName)
		if err != nil {
			return nil, err
		}
		migrations = append(migrations, migration{version, fileName, string(text)})
	}
	return migrations, nil
}

func mustGetVersion(files fs.FS) int {
	migrations, err := readMigrations(files)
	if err != nil {
		panic(err)
	}
	return migrations[len(migrations)-1].version
}

func (m migration) isIncompatible() bool { return strings.Contains(m.sql, incompatibleMarker) }

func (m migration) apply(ctx context.Context, tx *sql.Tx, key SecretKey) error {
	for i, script := range strings.Split(m.sql, stepMarker) {
		if i > 0 {
			var name string
			if name, script, _ = strings.Cut(script, "\n"); steps[name] == nil {
				return fmt.Errorf("unknown step %q", name)
			}
			if err := steps[name](ctx, tx, key); err != nil {
				return err
			}
		}
		if _, err := tx.ExecContext(ctx, script); err != nil {
			return err
		}
	}
	_, err := tx.ExecContext(ctx, `INSERT INTO postern.migrations (version_id, is_applied) VALUES ($1, true)`, m.version)
	return err
}
