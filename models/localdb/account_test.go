package localdb_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/localdb"
)

// otherUser is daemon on Linux and macOS alike.
var otherUser = &syscall.Credential{Uid: 1, Gid: 1}

func requireRoot(t *testing.T) {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("only root can act as several users")
	}
}

func TestOpen_DeniesOtherUsers(t *testing.T) {
	t.Parallel()
	requireRoot(t)
	db := openDB(t, localdb.Options{Dir: createPublicTempDir(t)})
	binDir, err := localdb.FindBinDir()
	require.NoError(t, err)
	connectAs := func(user *syscall.Credential) string {
		psql := exec.Command(filepath.Join(binDir, "psql"), "-X", "-c", "SELECT 'got' || ' in'", db.URL())
		psql.Dir, psql.Env = "/", []string{"LC_ALL=C"}
		psql.SysProcAttr = &syscall.SysProcAttr{Credential: user}
		output, _ := psql.CombinedOutput()
		return string(output)
	}
	assert.Contains(t, connectAs(nil), "got in")
	assert.Contains(t, connectAs(otherUser), "Permission denied")
}

func TestOpen_AsRootKeepsFileOwnership(t *testing.T) {
	t.Parallel()
	requireRoot(t)
	home := createPublicTempDir(t)
	program, dir := filepath.Join(home, "holder"), filepath.Join(home, "data")
	// Copied by another process: one forked here while the copy was open would cause ETXTBSY.
	require.NoError(t, exec.Command("install", "-m", "755", getTestExecutable(t), program).Run())
	require.NoError(t, os.Chown(home, int(otherUser.Uid), int(otherUser.Gid)))

	serve := startServeProcess(t, program, dir, otherUser)
	execSQL(t, serve.url, insertNoteSQL)
	serve.stop(t)

	sudo := openDB(t, localdb.Options{Dir: dir})
	_, err := sudo.LoadSecretKey()
	require.NoError(t, err)
	require.NoError(t, sudo.Close())
	rootOwnedFiles, err := exec.Command("find", dir, "-user", "root").Output()
	require.NoError(t, err)
	assert.Empty(t, string(rootOwnedFiles))

	serve = startServeProcess(t, program, dir, otherUser)
	assert.Equal(t, "kept", queryText(t, serve.url, selectNoteSQL))
	serve.stop(t)
}

func TestOpen_CopiedDataDirectory(t *testing.T) {
	t.Parallel()
	original, copied := t.TempDir(), filepath.Join(t.TempDir(), "copy")
	db := openDB(t, localdb.Options{Dir: original})
	execSQL(t, db.URL(), insertNoteSQL)
	require.NoError(t, db.Close())

	require.NoError(t, exec.Command("cp", "-R", original, copied).Run())
	assert.Equal(t, "kept", queryText(t, openDB(t, localdb.Options{Dir: copied}).URL(), selectNoteSQL))
}
