package localdb

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
)

const lowestPriority = 19 // nice value

// Backup writes one consistent snapshot of the schema postern, from a private or an external database,
// to a new file in pg_dump's custom format. Postern may be running.
// The file holds receiver secrets encrypted, and not the secret key.
func Backup(ctx context.Context, databaseURL, path string) error {
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("%s already exists: choose another name, or remove it first", path)
	}
	c, err := connectDirect(ctx, databaseURL)
	if err != nil {
		return err
	}
	defer c.close(ctx)
	if !c.hasSchema {
		return errors.New("this database holds no Postern data: check --data-dir or --database-url")
	}
	programs, err := findDumpPrograms(ctx, c.serverMajor)
	if err != nil {
		return err
	}

	// The rename ensures that path never names an incomplete backup.
	tempFile, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".partial-")
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	defer os.Remove(tempFile.Name())
	// gzip is the one method that every pg_restore reads, and level 1 is its cheapest.
	dump := c.newCommand(ctx, programs, "pg_dump", "--format=custom", "--compress=1", "--schema=postern")
	dump.Stdout = tempFile
	if err := errors.Join(dump.wrapError(dump.runAtLowestPriority()), tempFile.Sync(), tempFile.Close()); err != nil {
		return err
	}
	// O_EXCL fails if a concurrent backup has created path since the check above.
	placeholder, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(placeholder.Close(), renameDurably(tempFile.Name(), path))
}

// findDumpPrograms returns the oldest pg_dump that accepts the server, whose archive the most versions can read.
func findDumpPrograms(ctx context.Context, serverMajor int) (installation, error) {
	for _, programs := range slices.Backward(newSystemFinder().listInstallations(ctx, "pg_dump", nil)) {
		if programs.major >= serverMajor {
			return programs, nil
		}
	}
	return installation{}, fmt.Errorf("this database needs pg_dump from PostgreSQL %d or later: %s", serverMajor, formatInstallHint(serverMajor))
}

// runAtLowestPriority leaves the CPU to delivery. Where the system refuses that, the program runs at normal priority.
func (c *clientCommand) runAtLowestPriority() error {
	// Linux can schedule each session as one group (autogroup), which has a nice value of its own.
	c.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := c.Start(); err != nil {
		return err
	}
	_ = syscall.Setpriority(syscall.PRIO_PROCESS, c.Process.Pid, lowestPriority)
	_ = os.WriteFile(fmt.Sprintf("/proc/%d/autogroup", c.Process.Pid), []byte(strconv.Itoa(lowestPriority)), 0)
	return c.Wait()
}
