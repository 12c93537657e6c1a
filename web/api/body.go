package api

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"postern/models"
	"postern/models/sitelimit"
)

// bodyLimit is the maximum size of a request body.
type bodyLimit struct {
	bytes       int64
	tooLargeErr error
}

// The limits for events include the JSON envelope. Package models checks the limit on the data itself.
var (
	defaultBodyLimit = bodyLimit{256 << 10, models.NewError(models.TooLarge, "body_too_large", "The body is over the limit of 256 KiB.")}
	eventLimit       = bodyLimit{models.MaxDataBytes + 64<<10, models.ErrDataTooLarge}
	batchLimit       = bodyLimit{models.MaxBatchBytes + 1<<20, models.ErrBatchTooLarge}
)

const (
	smallBodyBytes = 16 << 10
	// acquireTimeout is how long a body waits for memory.
	acquireTimeout = 2 * time.Second
	// A body with reserved memory must arrive within uploadGrace plus one second for each minUploadRate bytes.
	uploadGrace   = 10 * time.Second
	minUploadRate = 256 << 10
)

var errBodyMemoryExhausted = models.NewError(models.ResourceExhausted, "body_memory_exhausted", "The memory limit for request bodies of this size is reached. Try again in a moment.")

// bodyLimiter bounds the memory of the bodies that are being read or stored. Each size class has its own limit,
// so that large bodies never delay smaller ones, and one site may hold only half of each.
type bodyLimiter []sizeClass

type sizeClass struct {
	maxBytes int64
	memory   *sitelimit.Semaphore
}

func newBodyLimiter() bodyLimiter {
	newClass := func(maxBytes, siteLimit int64) sizeClass {
		return sizeClass{maxBytes, sitelimit.New(2*siteLimit, siteLimit)}
	}
	return bodyLimiter{
		newClass(smallBodyBytes, 4<<20),
		newClass(128<<10, 4<<20),
		newClass(eventLimit.bytes, 8<<20),
		newClass(batchLimit.bytes, batchLimit.bytes),
	}
}

func (s sizeClass) acquire(c requestContext, bytes int64) (sitelimit.Permit, error) {
	permit, err := s.memory.Acquire(c.ctx, c.Site.ID, bytes, acquireTimeout)
	if err != nil {
		return permit, errBodyMemoryExhausted
	}
	return permit, nil
}

// readBody returns a request's body, and the permit for its memory. The caller releases that, also after an error.
func (l bodyLimiter) readBody(c requestContext, limit bodyLimit) (body []byte, permit sitelimit.Permit, err error) {
	request := c.Request()
	if request.ContentLength > limit.bytes {
		return nil, permit, limit.tooLargeErr
	}
	if coding := request.Header.Get(echo.HeaderContentEncoding); coding != "" && !strings.EqualFold(coding, "identity") {
		return nil, permit, echo.NewHTTPError(http.StatusUnsupportedMediaType, "Send the body uncompressed, without Content-Encoding.")
	}
	// A body of unknown length moves to the next size class each time it exceeds one.
	for _, class := range l {
		if request.ContentLength > class.maxBytes {
			continue
		}
		size := min(class.maxBytes, limit.bytes)
		if request.ContentLength >= 0 {
			size = request.ContentLength
		}
		if size > smallBodyBytes {
			permit.Release()
			if permit, err = class.acquire(c, size); err != nil {
				return nil, permit, err
			}
			deadline := time.Now().Add(uploadGrace + time.Duration(size/minUploadRate)*time.Second)
			_ = http.NewResponseController(c.Response()).SetReadDeadline(deadline)
		}
		if body, err = continueReading(request, body, size); err != nil {
			return nil, permit, toReadError(err)
		}
		switch length := int64(len(body)); {
		case length > limit.bytes:
			return nil, permit, limit.tooLargeErr
		case length <= smallBodyBytes:
			// A small body costs no more than its connection, so it acquires memory only once it is complete.
			permit, err = class.acquire(c, length)
			return body, permit, err
		case length <= size:
			permit.Shrink(length)
			_ = http.NewResponseController(c.Response()).SetReadDeadline(time.Time{}) // the deadline must not end a later ?wait
			return body, permit, nil
		}
	}
	return nil, permit, limit.tooLargeErr
}

// continueReading reads all of a body of known length. For an unknown length, it appends to start up to size+1 bytes in
// total.
func continueReading(request *http.Request, start []byte, size int64) ([]byte, error) {
	if request.ContentLength < 0 {
		return io.ReadAll(io.LimitReader(io.MultiReader(bytes.NewReader(start), request.Body), size+1))
	}
	body := make([]byte, size)
	_, err := io.ReadFull(request.Body, body)
	return body, err
}

func toReadError(err error) error {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return echo.NewHTTPError(http.StatusRequestTimeout, "Reading the request body timed out.")
	}
	return models.NewError(models.Malformed, "body_truncated", "The request body is truncated.")
}
