package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/errgroup"

	"postern/cmd/internal/harness"
)

func (s *suite) restartDatabase(ctx context.Context, _ *rand.Rand) error {
	if err := s.cluster.primary.server.Stop(syscall.SIGINT); err != nil {
		return err
	}
	return s.checkOutage(ctx, s.cluster.primary.start)
}

func (s *suite) killDatabase(ctx context.Context, _ *rand.Rand) error {
	if err := s.cluster.primary.kill(ctx); err != nil {
		return err
	}
	return s.checkOutage(ctx, s.cluster.primary.start)
}

func (s *suite) refuseConnections(ctx context.Context, _ *rand.Rand) error {
	return s.disconnectDatabase(ctx, harness.Refusing)
}

func (s *suite) dropDatabaseTraffic(ctx context.Context, _ *rand.Rand) error {
	return s.disconnectDatabase(ctx, harness.Dropping)
}

func (s *suite) disconnectDatabase(ctx context.Context, mode harness.ProxyMode) error {
	clientProxy := s.cluster.primary.clientProxy
	clientProxy.SetMode(mode)
	return s.checkOutage(ctx, func(context.Context) error {
		clientProxy.SetMode(harness.Forwarding)
		return nil
	})
}

// exhaustConnections occupies every connection slot. It terminates Postern's connections first, or its pool would keep them.
func (s *suite) exhaustConnections(ctx context.Context, _ *rand.Rand) error {
	primary := s.cluster.primary
	primary.clientProxy.SetMode(harness.Refusing)
	err := harness.WaitForZero(ctx, "Postern's connections to end", func() (int, error) {
		return queryOne[int](ctx, primary.getAdminURL(), `SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity WHERE usename = 'postern'`)
	})
	var connections []*pgconn.PgConn
	release := func(ctx context.Context) error {
		for _, conn := range connections {
			_ = conn.Close(ctx)
		}
		return nil
	}
	for err == nil {
		var conn *pgconn.PgConn
		if conn, err = pgconn.Connect(ctx, primary.getAdminURL()); err == nil {
			connections = append(connections, conn)
		}
	}
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); !ok || pgErr.Code != "53300" { // too_many_connections
		return errors.Join(err, release(ctx))
	}
	primary.clientProxy.SetMode(harness.Forwarding)
	return s.checkOutage(ctx, release)
}

// failOver first disconnects the primary from its standby, so that it has commits which are never replicated
// and whose emitters retry. Then it drops the primary's traffic, kills it and promotes the standby.
func (s *suite) failOver(ctx context.Context, _ *rand.Rand) error {
	oldPrimary := s.cluster.primary
	oldPrimary.replicationProxy.SetMode(harness.Refusing)
	err := s.forEachReplica(func(r *replica) error {
		request := s.tracker.newRequest(singleReceiverTopic, 1, defaultPadding)
		for range 2 {
			s.expectUnavailable("an emit that the standby cannot confirm", s.emitValid(ctx, r, request, request.newIdempotentOptions()))
		}
		return nil
	})
	oldPrimary.clientProxy.SetMode(harness.Dropping)
	if err := errors.Join(err, oldPrimary.kill(ctx), s.cluster.promote(ctx)); err != nil {
		return err
	}
	if err := s.waitForRecovery(ctx); err != nil {
		return err
	}
	return s.cluster.createStandby(ctx)
}

// checkOutage checks each replica's responses while the database is unavailable, calls restore and waits for recovery.
func (s *suite) checkOutage(ctx context.Context, restore func(context.Context) error) error {
	var probes errgroup.Group
	started := time.Now()
	for _, r := range s.replicas {
		for _, count := range []int{1, largeBatch} {
			probes.Go(func() error {
				s.expectUnavailable("an emit in an outage", s.emitValid(ctx, r, s.tracker.newRequest(singleReceiverTopic, count, defaultPadding), harness.Request{}))
				return nil
			})
		}
		probes.Go(func() error {
			response, err := s.client.Send(ctx, harness.Request{Path: r.address.Load().api + "/readyz"})
			s.expectUnavailable("/readyz in an outage", response)
			return err
		})
		probes.Go(func() error {
			response, err := s.client.Send(ctx, harness.Request{Path: r.address.Load().api + "/", Header: http.Header{"Cookie": {"postern_sign_in=unchecked"}}})
			if s.expectUnavailable("a page in an outage", response); !bytes.Contains(response.Body, []byte("Try again</a>")) {
				s.findings.addViolation(unexpectedResponse, "a page in an outage does not offer to try again")
			}
			return err
		})
	}
	err := probes.Wait()
	s.findings.recordDuration(outageLimit, started)
	if err := errors.Join(err, restore(ctx)); err != nil {
		return err
	}
	return errors.Join(s.waitForRecovery(ctx), s.cluster.waitForSynchronousStandby(ctx))
}

func (s *suite) expectUnavailable(description string, response harness.Response) {
	if response.Status != http.StatusServiceUnavailable {
		s.findings.addViolation(unexpectedResponse, "%s got %s", description, response)
	}
}

// waitForRecovery waits until every replica is ready, and an event that it has accepted is sent.
func (s *suite) waitForRecovery(ctx context.Context) error {
	defer s.findings.recordDuration(resumeLimit, time.Now())
	return s.forEachReplica(func(r *replica) error {
		err := harness.RetryUntilSuccess(ctx, "/readyz to respond 200", func() error {
			response, err := s.client.Send(ctx, harness.Request{Path: r.address.Load().api + "/readyz"})
			if err == nil && response.Status != http.StatusOK {
				err = fmt.Errorf("the response is %s", response)
			}
			return err
		})
		if err != nil {
			return err
		}
		// The blocking receiver has no backlog and no injected faults.
		probe := s.tracker.newRequest(blockingTopic, 1, defaultPadding)
		if err := s.emitUntilAccepted(ctx, r, probe); err != nil {
			return err
		}
		return waitUntil(ctx, "sending to resume", func() bool { return s.tracker.wasReceived(probe.first, blockingReceiver) })
	})
}
