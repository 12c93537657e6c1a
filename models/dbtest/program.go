package dbtest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Program returns the path of a program that the test needs. Where it is
// missing the test is skipped with the hint, or fails under CI=true.
func Program(t testing.TB, name, installHint string) string {
	t.Helper()
	for _, candidate := range []string{name, filepath.Join("/usr/sbin", name)} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	skipMissing(t, name, installHint)
	return ""
}

// FindBinDir returns the directory of the programs of one major version of PostgreSQL, which
// TEST_POSTGRES_<major>_BIN can name. If they are missing, it acts as Program does.
func FindBinDir(t testing.TB, major int) string {
	t.Helper()
	variable := fmt.Sprintf("TEST_POSTGRES_%d_BIN", major)
	candidates := []string{os.Getenv(variable)}
	for _, format := range []string{"/usr/lib/postgresql/%d/bin", "/opt/postgresql-%d/bin", "/opt/homebrew/opt/postgresql@%d/bin"} {
		candidates = append(candidates, fmt.Sprintf(format, major))
	}
	for _, dir := range candidates {
		if _, err := exec.LookPath(dir + "/postgres"); err == nil {
			return dir
		}
	}
	skipMissing(t, fmt.Sprint("PostgreSQL ", major),
		fmt.Sprintf("micromamba create -p /opt/postgresql-%d -c conda-forge postgresql=%[1]d, or set %s", major, variable))
	return ""
}

func skipMissing(t testing.TB, name, installHint string) {
	t.Helper()
	stop := t.Skipf
	if os.Getenv("CI") == "true" {
		stop = t.Fatalf
	}
	stop("%s is not installed: %s", name, installHint)
}
