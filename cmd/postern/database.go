package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"postern/models"
	"postern/models/localdb"
	"postern/models/stores"
)

// databaseFlags are shared by every command that uses the database. Secrets are plain strings, because the
// parser quotes a value that it fails to read.
type databaseFlags struct {
	DataDir     string `env:"POSTERN_DATA_DIR" type:"path" placeholder:"DIR" help:"Where the private database and its secret key are stored. Default: ~/.local/share/postern, or ~/Library/Application Support/postern on macOS."`
	DatabaseURL string `env:"POSTERN_DATABASE_URL" placeholder:"URL" help:"Use this PostgreSQL (15 or later) instead of the private one."`
	SecretKey   string `env:"POSTERN_SECRET_KEY" placeholder:"KEY" help:"Encrypts receivers' secrets: 32 bytes in base64. Needed with --database-url. Prefer the variable, as other users can read a command line."`
}

var errNoSecretKey = errors.New("--database-url needs POSTERN_SECRET_KEY, which encrypts receivers' secrets. " +
	"For a new database, generate one with `openssl rand -base64 32`, keep it, and give the same one to every replica")

// database is the PostgreSQL that the flags name.
type database struct {
	url string
	// configuredKey is empty where the data directory's key is to be used.
	configuredKey string
	// private is nil with --database-url.
	private *localdb.DB
}

// open starts or joins the private PostgreSQL, unless the flags name another.
func (f databaseFlags) open(ctx context.Context, options localdb.Options) (_ database, err error) {
	db := database{url: strings.TrimSpace(f.DatabaseURL), configuredKey: strings.TrimSpace(f.SecretKey)}
	if db.url != "" {
		return db, nil
	}
	if options.Dir = f.DataDir; options.Dir == "" {
		if options.Dir, err = getDefaultDataDir(); err != nil {
			return db, fmt.Errorf("%w: name a directory with --data-dir", err)
		}
	}
	if db.private, err = localdb.Open(ctx, options); err != nil {
		return db, err
	}
	db.url = db.private.URL()
	return db, nil
}

func getDefaultDataDir() (string, error) {
	if base := os.Getenv("XDG_DATA_HOME"); filepath.IsAbs(base) {
		return filepath.Join(base, "postern"), nil
	}
	home, err := os.UserHomeDir()
	if runtime.GOOS == "darwin" {
		return filepath.Join(home, "Library", "Application Support", "postern"), err
	}
	return filepath.Join(home, ".local", "share", "postern"), err
}

func (db database) close() error {
	if db.private == nil {
		return nil
	}
	return db.private.Close()
}

func (db database) usesKeyFile() bool { return db.private != nil && db.configuredKey == "" }

// openStore migrates the database and checks the secret key. checkDestination may be nil.
func (db database) openStore(ctx context.Context, checkDestination func(string, *url.URL) error) (*stores.Stores, error) {
	var store *stores.Stores
	openWith := func(key string) (err error) {
		store, err = stores.Open(ctx, stores.Config{DatabaseURL: db.url, SecretKey: key, CheckDestination: checkDestination})
		return err
	}
	var err error
	switch {
	case db.configuredKey != "":
		err = openWith(db.configuredKey)
	case db.private == nil:
		err = errNoSecretKey
	default:
		if err = db.private.UseSecretKey(openWith); errors.Is(err, models.ErrWrongSecretKey) {
			err = fmt.Errorf("%s is not the key that this database's secrets are encrypted under: "+
				"put the original key in that file, or give it as POSTERN_SECRET_KEY", db.private.SecretKeyPath())
		}
	}
	if err != nil && store != nil {
		store.Close()
	}
	return store, err
}

func (f databaseFlags) withDatabase(ctx context.Context, options localdb.Options, work func(database) error) error {
	if options.Log == nil {
		options.Log = slog.New(slog.NewTextHandler(os.Stderr, nil))
	}
	db, err := f.open(ctx, options)
	if err != nil {
		return err
	}
	return errors.Join(work(db), db.close())
}

func (f databaseFlags) withStore(ctx context.Context, work func(*stores.Stores) error) error {
	return f.withDatabase(ctx, localdb.Options{}, func(db database) error {
		store, err := db.openStore(ctx, nil)
		if err != nil {
			return err
		}
		defer store.Close()
		return work(store)
	})
}

func (f databaseFlags) withSite(ctx context.Context, slug string, work func(*stores.Stores, models.Site) error) error {
	return f.withStore(ctx, func(store *stores.Stores) error {
		site, err := store.Sites.GetSite(ctx, slug)
		if err != nil {
			return err
		}
		return work(store, site)
	})
}
