package localdb

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
)

const (
	superuser  = "postern"
	port       = "5432" // only names the socket: nothing listens on TCP
	socketFile = ".s.PGSQL." + port

	maxSocketPath = 103 // on macOS; Linux allows 107
)

// socket locates the server's Unix socket, which is in the cluster directory.
type socket struct {
	dir   string
	alias *os.File // a private directory with a link to the real one, if needed
}

// findSocket creates a short alias for a directory that a connection string
// cannot name: too long for a socket address, or with a comma, which separates hosts.
func findSocket(dir string) (socket, error) {
	if len(filepath.Join(dir, socketFile)) <= maxSocketPath && !strings.Contains(dir, ",") {
		return socket{dir: dir}, nil
	}
	// Not TMPDIR, which can be as long as dir.
	path, err := os.MkdirTemp("/tmp", "postern-socket-")
	if err != nil {
		return socket{}, fmt.Errorf("%s cannot be a socket address and no alias can be made (%w): choose a shorter --data-dir", dir, err)
	}
	alias, err := os.Open(path)
	if err != nil {
		return socket{}, err
	}
	s := socket{dir: filepath.Join(path, "data"), alias: alias}
	// systemd-tmpfiles leaves a locked directory alone, however old.
	if err := errors.Join(flock(alias, shared), os.Symlink(dir, s.dir)); err != nil {
		s.close()
		return socket{}, err
	}
	return s, nil
}

func (s socket) formatURL() string {
	// libpq does not read "+" as a space.
	host := strings.ReplaceAll(url.QueryEscape(s.dir), "+", "%20")
	return "postgres://" + superuser + "@/postgres?host=" + host + "&port=" + port + "&sslmode=disable"
}

func (s socket) close() {
	if s.alias != nil {
		_ = s.alias.Close()
		_ = os.Remove(s.dir)
		_ = os.Remove(s.alias.Name())
	}
}
