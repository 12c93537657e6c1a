package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"postern/cmd/internal/harness"
)

const (
	// residentLimit is the maximum resident size of an overloaded replica.
	residentLimit  = 256 << 20
	maxConcurrency = 1600
)

// overload sends one replica events of the maximum size, and doubles the concurrency until it rejects some.
func (s *suite) overload(ctx context.Context, random *rand.Rand) error {
	target := chooseRandom(random, s.replicas...)
	var others errgroup.Group
	overloadCtx, stop := context.WithCancel(ctx)
	others.Go(func() error { return s.watchMemory(overloadCtx, target) })
	others.Go(func() error { return s.sendOversize(ctx, target) })

	var rejected atomic.Bool
	for concurrency := maxConcurrency / 4; concurrency <= maxConcurrency && !rejected.Load(); concurrency *= 2 {
		var senders sync.WaitGroup
		for range concurrency {
			senders.Go(func() {
				response := s.emitValid(ctx, target, s.tracker.newRequest(singleReceiverTopic, 1, maxPadding), harness.Request{})
				if isTemporary(response) {
					rejected.Store(true)
				} else if response.Status == 0 {
					s.findings.addViolation(unexpectedResponse, "a large event got no response")
				}
			})
		}
		senders.Wait()
	}
	// Delivering them also uses memory.
	err := harness.WaitForZero(ctx, "the large events to be sent", func() (int, error) {
		return queryOne[int](ctx, s.databaseURL, `SELECT count(*) FROM postern.queue WHERE data_bytes > $1`, maxPadding)
	})
	stop()
	if !rejected.Load() {
		s.findings.addViolation(unexpectedResponse, "%d events of 1 MiB at once got no 429 or 503", maxConcurrency)
	}
	return errors.Join(err, others.Wait())
}

func (s *suite) watchMemory(ctx context.Context, target *replica) error {
	for ; ctx.Err() == nil; sleep(ctx, 250*time.Millisecond) {
		u, err := s.readUsage(context.WithoutCancel(ctx), target)
		if err != nil {
			return err
		}
		s.peakResident = max(s.peakResident, u.resident)
	}
	return nil
}

// sendOversize exceeds a limit at every entry point. The tracker checks that none of these events arrives.
func (s *suite) sendOversize(ctx context.Context, target *replica) error {
	for _, c := range []struct {
		limit               string
		count, paddingBytes int
		chunked             bool
	}{
		{"1 MiB", 1, oversizePadding, false},
		{"1 MiB", 1, oversizePadding, true},
		{"1 MiB", 2, oversizePadding, false},
		{"16 MiB", 100, maxPadding, false},
		{"16 MiB", 100, maxPadding, true},
		{"1,000", 1001, 0, false},
	} {
		var response harness.Response
		r := s.tracker.newRequest(singleReceiverTopic, c.count, c.paddingBytes)
		err := waitUntil(ctx, "a response to oversize input", func() bool {
			response = s.emit(ctx, target, r, harness.Request{Chunked: c.chunked})
			return response.Status != 0 && !isTemporary(response)
		})
		if err != nil {
			return err
		}
		isRejected := response.Status == http.StatusRequestEntityTooLarge || response.Status == http.StatusUnprocessableEntity
		if !isRejected || !bytes.Contains(response.Body, []byte(c.limit)) {
			s.findings.addViolation(unexpectedResponse, "a request past the limit of %s got %s", c.limit, response)
		}
	}

	s.expectTooLarge("postern.emit", withConn(ctx, s.databaseURL, func(conn *pgx.Conn) error {
		return s.emitInTransaction(ctx, conn, s.tracker.newRequest(singleReceiverTopic, 1, oversizePadding), true)
	}))
	cmd := s.newCommand(ctx, "emit", "--site=main", singleReceiverTopic.name)
	cmd.Stdin = new(buildData(s.tracker.newRequest(singleReceiverTopic, 1, oversizePadding).first, oversizePadding))
	_, err := harness.RunCommand(cmd)
	s.expectTooLarge("postern emit", err)
	return nil
}

func (s *suite) expectTooLarge(entryPoint string, err error) {
	if !strings.Contains(fmt.Sprint(err), "1 MiB") {
		s.findings.addViolation(unexpectedResponse, "oversize data through %s: %v", entryPoint, err)
	}
}

func (s *suite) checkPeakMemory() {
	if s.peakResident == 0 {
		return
	}
	s.findings.addNote("Most memory in an overload: %.0f MiB (limit %d)", s.peakResident/(1<<20), residentLimit>>20)
	if s.peakResident > residentLimit {
		s.findings.addViolation(memoryLimitExceeded, "%.0f MiB", s.peakResident/(1<<20))
	}
}
