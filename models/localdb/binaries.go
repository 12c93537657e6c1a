package localdb

import (
	"context"
	"fmt"
	"log/slog"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"syscall"

	embeddedpostgres "github.com/fergusstrange/embedded-postgres/v2"
)

const (
	oldestMajor = 15
	newestMajor = 18
)

// packageDirs are where packages keep PostgreSQL's programs, mostly off the PATH.
var packageDirs = []string{
	"/usr/lib/postgresql/*/bin",         // Debian, Ubuntu
	"/usr/pgsql-*/bin",                  // Red Hat family
	"/usr/libexec/postgresql*",          // Alpine
	"/usr/lib/postgresql*/bin",          // SUSE
	"/usr/local/pgsql/bin",              // built from source
	"/opt/homebrew/opt/postgresql*/bin", // Homebrew
	"/usr/local/opt/postgresql*/bin",
	"/Applications/Postgres.app/Contents/Versions/*/bin",
}

var versionPattern = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

// finder locates or downloads PostgreSQL's programs.
type finder struct {
	dirs     []string // glob patterns
	cache    string   // the directory for downloads
	provider embeddedpostgres.BinaryProvider
}

// installation is a directory of PostgreSQL's programs.
type installation struct {
	dir   string
	major int
}

func newSystemFinder() *finder {
	f := &finder{dirs: packageDirs, cache: getCacheDir()}
	for _, program := range []string{"pg_dump", "initdb"} {
		if path, err := exec.LookPath(program); err == nil {
			// A link leads to the whole installation, unless it is to a wrapper such as Debian's.
			if target, err := filepath.EvalSymlinks(path); err == nil && filepath.Base(target) == program {
				path = target
			}
			f.dirs = append([]string{filepath.Dir(path)}, f.dirs...)
		}
	}
	f.provider = embeddedpostgres.DownloadProvider{CacheDir: f.cache}
	return f
}

// FindBinDir returns the directory of the newest PostgreSQL server's programs on this machine.
func FindBinDir() (string, error) {
	runAs, err := GetUnprivilegedCredential()
	if err != nil {
		return "", err
	}
	found := newSystemFinder().listInstallations(context.Background(), "postgres", runAs)
	if len(found) == 0 {
		return "", fmt.Errorf("PostgreSQL %d or later is not installed: %s", oldestMajor, formatInstallHint(noCluster))
	}
	return found[0].dir, nil
}

// listInstallations returns the supported installations whose program runs for the user, newest first.
func (f *finder) listInstallations(ctx context.Context, program string, runAs *syscall.Credential) []installation {
	patterns := f.dirs
	if f.cache != "" {
		patterns = append(slices.Clip(patterns), filepath.Join(f.cache, "postgresql-*/*/bin"))
	}
	var found []installation
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(filepath.Join(pattern, program))
		for _, path := range paths {
			if major, err := readMajorVersion(ctx, path, runAs); err == nil && major >= oldestMajor {
				found = append(found, installation{filepath.Dir(path), major})
			}
		}
	}
	slices.SortStableFunc(found, func(a, b installation) int { return b.major - a.major })
	return found
}

func readMajorVersion(ctx context.Context, program string, runAs *syscall.Credential) (int, error) {
	cmd := exec.CommandContext(ctx, program, "--version")
	cmd.Dir = "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: runAs}
	output, err := cmd.CombinedOutput()
	if err != nil {
		return 0, fmt.Errorf("%s does not run (%w): %s", program, err, output)
	}
	version := versionPattern.FindSubmatch(output)
	if version == nil {
		return 0, fmt.Errorf("%s --version names no PostgreSQL version", program)
	}
	return strconv.Atoi(string(version[1]))
}

// findServerBinDir returns the programs for data of the given major version, or the newest for noCluster.
func (f *finder) findServerBinDir(ctx context.Context, major int, runAs *syscall.Credential, log *slog.Logger) (string, error) {
	found := f.listInstallations(ctx, "postgres", runAs)
	for _, candidate := range found {
		if major == noCluster || candidate.major == major {
			return candidate.dir, nil
		}
	}
	if err := ctx.Err(); err != nil {
		return "", err
	}
	if len(found) > 0 {
		return "", fmt.Errorf("the data directory was written by PostgreSQL %d, and this machine has PostgreSQL %d. The data is unchanged. "+
			"To use it, get version %[1]d: %[3]s. To move it to another version after that, run `postern backup`, "+
			"then `postern restore` with a new --data-dir", major, found[0].major, formatInstallHint(major))
	}
	log.Info("PostgreSQL is not installed; downloading it", "dir", f.cache)
	dir, err := f.download(ctx, major, runAs)
	if err != nil {
		return "", fmt.Errorf("PostgreSQL %d or later is not installed: %s, or pass --database-url. Downloading it failed: %w",
			oldestMajor, formatInstallHint(major), err)
	}
	return dir, nil
}

func formatInstallHint(major int) string {
	apt, brew := "postgresql", "postgresql@18"
	if major != noCluster {
		apt, brew = fmt.Sprint("postgresql-", major), fmt.Sprint("postgresql@", major)
	}
	if runtime.GOOS == "darwin" {
		return "install it with `brew install " + brew + "`"
	}
	return "install it with `sudo apt-get install " + apt + "` (Debian, Ubuntu) or `sudo dnf install postgresql-server` (Fedora)"
}
