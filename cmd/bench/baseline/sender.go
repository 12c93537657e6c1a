package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/riverqueue/river"

	"postern/cmd/bench/baseline/job"
	"postern/models/contract"
)

// sender is the River worker. It builds and signs a request with Postern's own code.
type sender struct {
	river.WorkerDefaults[job.Delivery]
	client    *http.Client
	receivers receivers
}

func newSender(caFile string, workers int) (*sender, error) {
	certificates, err := os.ReadFile(caFile)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificates)
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, MaxIdleConnsPerHost: workers, DisableCompression: true}
	return &sender{client: &http.Client{Transport: transport}, receivers: receivers{byID: map[string]receiver{}}}, nil
}

func (s *sender) Timeout(j *river.Job[job.Delivery]) time.Duration {
	return s.receivers.get(j.Args.ReceiverID).contract.Timeout
}

func (s *sender) Work(ctx context.Context, j *river.Job[job.Delivery]) error {
	receiver := s.receivers.get(j.Args.ReceiverID)
	message := contract.Message{
		EventID: j.Args.EventID, DeliveryID: fmt.Sprintf("%032x", j.ID), ReceiverID: j.Args.ReceiverID,
		Site: "main", Event: j.Args.Event, OccurredAt: j.Args.OccurredAt, Data: []byte(j.Args.Data),
	}
	body := receiver.contract.Body(message)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, receiver.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	for _, header := range receiver.contract.Headers(message, body, receiver.keys, time.Now()) {
		request.Header.Set(header.Name, header.Value)
	}
	response, err := s.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 4<<10) // so that the connection is kept
	if receiver.contract.ClassifyStatus(response.StatusCode) != contract.Acknowledged {
		return fmt.Errorf("the receiver responded %s", response.Status)
	}
	return nil
}
