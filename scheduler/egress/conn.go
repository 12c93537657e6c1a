package egress

import (
	"errors"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	statusPrefixLength = len("HTTP/1.1 200")
	// maxFirstWriteDelay is how long bytes that arrive on a new connection are held for its
	// first request. After that they are unsolicited, and net/http closes the connection.
	maxFirstWriteDelay = 500 * time.Millisecond
)

// resetTolerantConn discards writes after the peer has reset the connection. net/http
// abandons a request on a write error, even if a response is already in the receive
// buffer. Read returns that response, or else reports that the connection has ended.
type resetTolerantConn struct{ net.Conn }

func (c resetTolerantConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if err != nil && isConnectionReset(err) {
		return len(p), nil
	}
	return n, err
}

func isConnectionReset(err error) bool {
	return errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

// http1Conn wraps the plaintext side of an HTTP/1 connection. It records the status of
// each response, which net/http does not report if it rejects the headers that follow.
type http1Conn struct {
	net.Conn
	awaitingStatus atomic.Bool
	status         atomic.Int32 // of the first response to the current request; 0 if unknown
	statusPrefix   []byte       // accessed only by Read

	firstWriteDone chan struct{}
	firstWriteOnce sync.Once
}

func newHTTP1Conn(conn net.Conn) *http1Conn {
	return &http1Conn{Conn: conn, statusPrefix: make([]byte, 0, statusPrefixLength), firstWriteDone: make(chan struct{})}
}

// expectResponse must be called before each request is written.
func (c *http1Conn) expectResponse() {
	c.status.Store(0)
	c.awaitingStatus.Store(true)
}

func (c *http1Conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.waitForFirstWrite()
		if c.awaitingStatus.Load() {
			c.recordStatus(p[:n])
		}
	}
	return n, err
}

func (c *http1Conn) Write(p []byte) (int, error) {
	defer c.releaseReader()
	return c.Conn.Write(p)
}

func (c *http1Conn) Close() error {
	defer c.releaseReader()
	return c.Conn.Close()
}

func (c *http1Conn) releaseReader() { c.firstWriteOnce.Do(func() { close(c.firstWriteDone) }) }

// waitForFirstWrite supports servers that respond as soon as they accept a connection.
func (c *http1Conn) waitForFirstWrite() {
	select {
	case <-c.firstWriteDone:
	default:
		select {
		case <-c.firstWriteDone:
		case <-time.After(maxFirstWriteDelay):
		}
	}
}

func (c *http1Conn) recordStatus(data []byte) {
	c.statusPrefix = append(c.statusPrefix, data[:min(len(data), statusPrefixLength-len(c.statusPrefix))]...)
	if len(c.statusPrefix) < statusPrefixLength {
		return
	}
	version, code, _ := strings.Cut(string(c.statusPrefix), " ")
	if status, err := strconv.ParseInt(code, 10, 16); err == nil && (version == "HTTP/1.1" || version == "HTTP/1.0") {
		c.status.Store(int32(status))
	}
	c.statusPrefix = c.statusPrefix[:0]
	c.awaitingStatus.Store(false)
}
