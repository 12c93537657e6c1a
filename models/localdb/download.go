package localdb

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	embeddedpostgres "github.com/fergusstrange/embedded-postgres/v2"
)

// downloadVersions are builds whose checksums the library pins. Only its downloader is used:
// its supervisor is a second download, and cannot share a server between processes.
var downloadVersions = map[int]embeddedpostgres.PostgresVersion{
	noCluster: embeddedpostgres.V18,
	15:        embeddedpostgres.V15,
	16:        embeddedpostgres.V16,
	17:        embeddedpostgres.V17,
	18:        embeddedpostgres.V18,
}

// getCacheDir returns "" for a user without a home directory. Root's cache is outside
// its home, which the account that runs PostgreSQL cannot enter.
func getCacheDir() string {
	switch {
	case isRoot() && runtime.GOOS == "darwin":
		return "/Library/Caches/postern"
	case isRoot():
		return "/var/cache/postern"
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "postern")
}

func (f *finder) download(ctx context.Context, major int, runAs *syscall.Credential) (string, error) {
	version, ok := downloadVersions[major]
	if !ok {
		return "", fmt.Errorf("there is no download of PostgreSQL %d, which wrote the data", major)
	}
	if f.cache == "" {
		return "", errors.New("there is no cache directory, because HOME is not set")
	}
	acquired, err := f.provider.Acquire(ctx, embeddedpostgres.BinaryRequest{Version: version, GOOS: runtime.GOOS, GOARCH: runtime.GOARCH})
	if err != nil {
		return "", err
	}
	// The lease only guards against the library's pruning, which Postern never asks for.
	if err := acquired.Release(); err != nil {
		return "", err
	}
	if runAs != nil {
		if err := makeReadable(f.cache); err != nil {
			return "", err
		}
	}
	dir := filepath.Join(acquired.Dir, "bin")
	_, err = readMajorVersion(ctx, filepath.Join(dir, "postgres"), runAs) // shared libraries may be missing
	return dir, err
}

// makeReadable is chmod -R go+rX: the library unpacks for the downloading user alone.
func makeReadable(dir string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type() == fs.ModeSymlink {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if info.Mode()&0o100 != 0 {
			return os.Chmod(path, 0o755)
		}
		return os.Chmod(path, 0o644)
	})
}
