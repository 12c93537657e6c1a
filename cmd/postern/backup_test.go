package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/localdb"
	"postern/models/modeltest"
)

// assertSendsSignedEvent asserts that a server starts, and can still read the receiver's secret.
func assertSendsSignedEvent(sh shell, target *verifyingReceiver) {
	sh.t.Helper()
	s := sh.startServerFor(target)
	s.emitEvent()
	target.waitForEvent()
	s.stop()
}

func TestRestore_RoundTripThroughPrivateAndExternalDatabases(t *testing.T) {
	t.Parallel()
	original, target := newShell(t), newHTTPReceiver(t)
	s := original.startServerFor(target, "--role", "web")
	s.addReceiver(target)
	s.emitEvent()
	dump := filepath.Join(original.home, "postern.dump")
	assert.Contains(t, original.mustRun("backup", dump), original.home+"/postern/secret-key")
	assert.Contains(t, original.mustFail("backup", dump), "already exists")
	assert.Contains(t, original.mustFail("restore", dump, "--overwrite"), "already using the data directory")
	s.stop()
	key := "POSTERN_SECRET_KEY=" + original.readFile("postern/secret-key")

	emptyHome := newShell(t)
	assert.Contains(t, emptyHome.mustFail("restore", dump), "put the original key in that file")
	assert.Contains(t, emptyHome.withEnv(key).mustFail("restore", dump), "--overwrite")
	assert.Contains(t, emptyHome.withEnv(key).mustRun("restore", dump, "--overwrite"), "The key is now stored in")
	restored := emptyHome.startServerFor(target)
	assert.Equal(t, "content.published", target.waitForEvent().Name, "the pending delivery is sent")
	restored.stop()

	external := newExternalDatabaseShell(t).withEnv(key)
	external.mustRun("restore", dump)
	external.startServerFor(target)
	target.waitForEvent()
	assert.Contains(t, external.mustFail("restore", dump, "--overwrite"), "stop every replica")
}

func TestSecretKeyChange_PrivateDatabaseSurvivesCrash(t *testing.T) {
	t.Parallel()
	sh, target := newShell(t), newHTTPReceiver(t)
	s := sh.startServerFor(target)
	s.addReceiver(target)
	assert.Contains(t, sh.mustFail("secret-key", "change"), "already using the data directory")
	s.stop()

	oldKey := sh.readFile("postern/secret-key")
	output := sh.mustRun("secret-key", "change")
	newKey := sh.readFile("postern/secret-key")
	assert.NotEqual(t, oldKey, newKey)
	assert.NotContains(t, output, newKey)
	oldKeyFiles, err := filepath.Glob(sh.home + "/postern/secret-key.until-*")
	require.NoError(t, err)
	require.Len(t, oldKeyFiles, 1)
	assert.Equal(t, oldKey, sh.readFile("postern/"+filepath.Base(oldKeyFiles[0])))

	// The state after a crash before the commit: the database still has the old key.
	nextKeyFile := sh.writeFile("postern/secret-key.next", []byte(localdb.NewSecretKey()))
	sh.mustRun("site", "create", "shop")
	assert.Equal(t, newKey, sh.readFile("postern/secret-key"))

	// The state after a crash after the commit: secret-key is not yet replaced.
	require.NoError(t, os.Rename(sh.home+"/postern/secret-key", nextKeyFile))
	sh.writeFile("postern/secret-key", []byte(oldKey))
	assertSendsSignedEvent(sh, target)
	assert.Equal(t, newKey, sh.readFile("postern/secret-key"))
	assert.NoFileExists(t, nextKeyFile)
}

func TestSecretKeyChange_ExternalDatabase(t *testing.T) {
	t.Parallel()
	sh, target := newExternalDatabaseShell(t), newHTTPReceiver(t)
	s := sh.startServerFor(target)
	s.addReceiver(target)
	s.stop()

	newKey := localdb.NewSecretKey()
	assert.Contains(t, sh.mustFail("secret-key", "change", "--new-secret-key", "too short"), "the new key must be")
	assert.Contains(t, sh.withEnv("POSTERN_NEW_SECRET_KEY="+newKey).mustRun("secret-key", "change"), "re-encrypted: 1.")
	message := sh.mustFail("serve", "--listen", "127.0.0.1:0")
	assert.Contains(t, message, "is not the key")
	assert.NotContains(t, message, modeltest.SecretKey)
	assertSendsSignedEvent(sh.withEnv("POSTERN_SECRET_KEY="+newKey), target)
}

func TestRestore_PrintsSkippedGrants(t *testing.T) {
	t.Parallel()
	source := modeltest.NewDatabase(t)
	source.Exec(`CREATE ROLE my_app; GRANT USAGE ON SCHEMA postern TO my_app; GRANT EXECUTE ON FUNCTION postern.emit TO my_app`)
	sh := newShell(t).withEnv("POSTERN_SECRET_KEY=" + modeltest.SecretKey)
	sh.mustRun("backup", "postern.dump", "--database-url", source.URL)

	restore := sh.start("restore", "postern.dump")
	require.Zero(t, restore.waitForExit())
	assert.Contains(t, restore.stderr.String(), `Skipped (role "my_app" does not exist): GRANT ALL ON FUNCTION postern.emit(`)
}
