package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"postern/cmd/internal/harness"
	"postern/models"
	"postern/models/localdb"
)

// environment is two replicas on one database, their receivers and the delivery tracker.
type environment struct {
	binary, caFile string
	// databaseURL is for the suite's own queries and emits.
	databaseURL string
	variables   []string
	client      *harness.Client
	replicas    []*replica
	receivers   []*recordingReceiver
	tracker     *deliveryTracker
	findings    *findings
	// discardsItems makes the pollers leave some items unacknowledged.
	discardsItems atomic.Bool
	stopPollers   func()
}

// newEnvironment starts both replicas concurrently on an empty database.
func newEnvironment(ctx context.Context, directory, binary, databaseURL string, timeout time.Duration) (*environment, error) {
	env := &environment{
		binary: binary, caFile: filepath.Join(directory, "ca.pem"), findings: newFindings(),
		databaseURL: databaseURL + "&target_session_attrs=read-write&connect_timeout=3",
		variables:   harness.BuildEnviron("POSTERN_DATABASE_URL="+databaseURL, "POSTERN_SECRET_KEY="+localdb.NewSecretKey()),
		client:      harness.NewClient("", ""),
	}
	env.client.HTTP.Timeout = harness.WaitTimeout
	env.tracker = &deliveryTracker{findings: env.findings}
	for _, name := range []string{"postern-a.log", "postern-b.log"} {
		env.replicas = append(env.replicas, &replica{env: env, logPath: filepath.Join(directory, name)})
	}
	if err := env.start(ctx, timeout); err != nil {
		env.close()
		return nil, err
	}
	return env, nil
}

func (env *environment) start(ctx context.Context, timeout time.Duration) error {
	certificates, err := newCertificates(env.caFile)
	if err != nil {
		return err
	}
	for number := range receiverCount {
		s, err := newRecordingReceiver(number, env.tracker, certificates)
		if err != nil {
			return err
		}
		env.receivers = append(env.receivers, s)
	}
	if err := env.forEachReplica(func(r *replica) error { return r.start(ctx) }); err != nil {
		return err
	}
	key, err := harness.RunCommand(env.newCommand(ctx, "key", "create", "--site=main", "--scope=manage"))
	if err != nil {
		return err
	}
	env.client.Header.Set("Authorization", "Bearer "+key)
	for _, s := range env.receivers {
		if err := env.registerReceiver(ctx, s, timeout); err != nil {
			return err
		}
	}
	return nil
}

func (env *environment) newCommand(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, env.binary, args...)
	cmd.Env = env.variables
	return cmd
}

func (env *environment) forEachReplica(work func(*replica) error) error {
	var all errgroup.Group
	for _, r := range env.replicas {
		all.Go(func() error { return work(r) })
	}
	return all.Wait()
}

func (env *environment) registerReceiver(ctx context.Context, s *recordingReceiver, timeout time.Duration) error {
	var events []string
	for _, t := range topics {
		if slices.Contains(t.receiverIndexes, s.number) {
			events = append(events, t.name)
		}
	}
	input := models.ReceiverInput{
		URL: new(s.getURL()), Description: new(s.getURL()), // the URL is stored encrypted
		Contract: &s.contract, Secret: new(s.getSecret()), Events: &events, TimeoutSeconds: new(timeout.Seconds()),
		Retry: &models.RetryInput{Attempts: &s.attempts, BaseSeconds: new(s.retryDelay.Seconds()), CapSeconds: new(4 * s.retryDelay.Seconds())},
	}
	switch s.number {
	case batchingReceiver:
		input.Template, input.Batch = new(batchTemplate), models.NewNullable(&batchSettings)
	case pollingReceiver:
		input.URL, input.Transport = nil, new(models.TransportPoll)
	}
	body, err := json.Marshal(input)
	if err != nil {
		return err
	}
	response, err := env.client.Send(ctx, harness.Request{Path: env.replicas[0].address.Load().api + sitePath + "/receivers", Body: net.Buffers{body}})
	if err == nil && response.Status != http.StatusCreated {
		err = fmt.Errorf("create a receiver: %s", response)
	}
	if err != nil || s.number != pollingReceiver {
		return err
	}
	var receiver models.Receiver
	if err := json.Unmarshal(response.Body, &receiver); err != nil {
		return err
	}
	env.stopPollers = env.startPollers(ctx, receiver)
	return nil
}

// drainAndReconcile waits for an empty queue, stops Postern and reconciles the tracker with the dead letters.
func (env *environment) drainAndReconcile(ctx context.Context) (totals, error) {
	err := harness.WaitForZero(ctx, "the pending deliveries to end", func() (int, error) {
		return queryOne[int](ctx, env.databaseURL, `SELECT count(*) FROM postern.queue`)
	})
	if err != nil {
		return totals{}, err
	}
	for _, r := range env.replicas {
		r.stop(syscall.SIGTERM)
	}
	err = withConn(ctx, env.databaseURL, func(conn *pgx.Conn) error {
		rows, _ := conn.Query(ctx, `
			SELECT r.description, left(e.data, 32), d.last_error FROM postern.dead_letters d
			JOIN postern.events e ON (e.site_id, e.id) = (d.site_id, d.event_id) JOIN postern.receivers r ON r.id = d.receiver_id`)
		var url, start, reason string
		_, err := pgx.ForEachRow(rows, []any{&url, &start, &reason}, func() error {
			receiver := slices.IndexFunc(env.receivers, func(s *recordingReceiver) bool { return s.getURL() == url })
			serial, _, found := parseSerial([]byte(start))
			if receiver < 0 || !found {
				return fmt.Errorf("a dead letter for %s holds %q", url, start)
			}
			env.tracker.recordDeadLetter(receiver, serial, reason)
			return nil
		})
		return err
	})
	return env.tracker.reconcile(), err
}

func (env *environment) close() {
	if env.stopPollers != nil {
		env.stopPollers()
	}
	for _, r := range env.replicas {
		r.stop(syscall.SIGKILL)
	}
	for _, s := range env.receivers {
		_ = s.server.Close()
	}
	env.client.Close()
}

func buildPostern(ctx context.Context, directory string) (binary string, _ error) {
	binary = filepath.Join(directory, "postern")
	return binary, harness.BuildProgram(ctx, ".", "postern/cmd/postern", binary)
}
