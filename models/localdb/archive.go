package localdb

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
)

// The patterns match lines of `pg_restore --list`: "ID; CATALOG OID TYPE SCHEMA NAME OWNER".
var (
	schemaEntryPattern    = regexp.MustCompile(`(?m)^\d+; \d+ \d+ (COMMENT - SCHEMA|SCHEMA -) postern .*$`)
	privilegeEntryPattern = regexp.MustCompile(`(?m)^\d+; \d+ \d+ (DEFAULT )?ACL .*$`)
)

// archive is a backup file, with the programs that read it.
type archive struct {
	path            string
	programs        installation
	tableOfContents string
}

// openArchive uses the newest pg_restore, which reads the archives of all earlier versions.
func openArchive(ctx context.Context, path string) (archive, error) {
	if _, err := os.Stat(path); err != nil {
		return archive{}, err
	}
	installations := newSystemFinder().listInstallations(ctx, "pg_restore", nil)
	if len(installations) == 0 {
		return archive{}, fmt.Errorf("restoring needs pg_restore and psql: %s", formatInstallHint(noCluster))
	}
	programs := installations[0]
	list := programs.newCommand(ctx, "pg_restore", "--list", "--", path)
	list.Env = append(os.Environ(), "LC_ALL=C") // for the message matched below
	contents, err := list.Output()
	switch {
	case strings.Contains(list.stderr.String(), "unsupported version"):
		return archive{}, fmt.Errorf("%s was written by a newer pg_dump than this machine's pg_restore %d reads. "+
			"Restoring it needs the newer programs, whatever the version of the server: %s",
			path, programs.major, formatInstallHint(max(newestMajor, programs.major+1)))
	case err != nil:
		return archive{}, fmt.Errorf("%s cannot be read as a backup: %w", path, list.wrapError(err))
	case !schemaEntryPattern.Match(contents):
		return archive{}, fmt.Errorf("%s is not a Postern backup: it has no schema postern", path)
	}
	return archive{path, programs, string(contents)}, nil
}

// writeObjects writes the SQL that creates and fills everything inside the schema, without privileges.
func (a archive) writeObjects(ctx context.Context, w io.Writer) error {
	return a.writeEntries(ctx, w, privilegeEntryPattern.ReplaceAllString(schemaEntryPattern.ReplaceAllString(a.tableOfContents, ""), ""))
}

// readPrivileges returns the SQL that sets privileges and default privileges.
func (a archive) readPrivileges(ctx context.Context) (string, error) {
	var script strings.Builder
	err := a.writeEntries(ctx, &script, strings.Join(privilegeEntryPattern.FindAllString(a.tableOfContents, -1), "\n"))
	return script.String(), err
}

// writeEntries writes the SQL of entries, which are lines of the table of contents.
func (a archive) writeEntries(ctx context.Context, w io.Writer, entries string) error {
	listFile, err := os.CreateTemp("", "postern-restore-")
	if err != nil {
		return err
	}
	defer os.Remove(listFile.Name())
	_, err = listFile.WriteString(entries + "\n")
	if err := errors.Join(err, listFile.Close()); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	cmd := a.programs.newCommand(ctx, "pg_restore", "--no-owner", "--no-tablespaces", "--no-publications",
		"--use-list", listFile.Name(), "--file=-", "--", a.path)
	script, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	if err := copyPortableScript(w, script); err != nil {
		cancel()
		_ = cmd.Wait()
		return err
	}
	return cmd.wrapError(cmd.Wait())
}

// copyPortableScript omits the header's transaction_timeout, which servers before 17 reject. It stops
// filtering at the first entry, so it cannot alter data.
func copyPortableScript(w io.Writer, script io.Reader) error {
	reader := bufio.NewReader(script)
	for line := ""; !strings.HasPrefix(line, "-- Name: "); {
		var readErr error
		line, readErr = reader.ReadString('\n')
		if line != "SET transaction_timeout = 0;\n" {
			if _, err := io.WriteString(w, line); err != nil {
				return err
			}
		}
		if errors.Is(readErr, io.EOF) {
			return nil
		} else if readErr != nil {
			return readErr
		}
	}
	_, err := io.Copy(w, reader)
	return err
}
