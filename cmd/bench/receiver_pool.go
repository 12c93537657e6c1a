package main

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"postern/models/contract"
	"postern/web/receiver"
)

const signatureCheckInterval = 16

// receiverPool serves the receivers, each on its own port of 127.0.0.1.
type receiverPool struct {
	contract *contract.Contract
	secret   string
	tls      *tls.Config // nil for plain HTTP

	mu          sync.Mutex
	servers     []*http.Server
	connections atomic.Int64
}

func newReceiverPool(protocol *contract.Contract) *receiverPool {
	return &receiverPool{contract: protocol, secret: protocol.NewSecret()}
}

func (p *receiverPool) newVerifier(site string) (*receiver.Verifier, error) {
	return receiver.NewVerifier(receiver.Config{Contract: receiver.Contract(p.contract.Name), Secrets: []string{p.secret}, Site: site})
}

// benchmarkTemplate reads the last member of the data and an array, and includes the data, which the receiver checks.
const benchmarkTemplate = `{"text":"{{event}} on {{site}}: {{data.summary}}","blocks":{{data.blocks[*].id}},"data":{{data}}}`

// open starts a receiver.
func (p *receiverPool) open(handler http.HandlerFunc) (receiverInput, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return receiverInput{}, err
	}
	scheme := "http://"
	if p.tls != nil {
		scheme, listener = "https://", tls.NewListener(listener, p.tls)
	}
	server := &http.Server{
		Handler:  handler,
		ErrorLog: log.New(io.Discard, "", 0), // discards the errors of handshakes that a stopping sender aborts
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateNew {
				p.connections.Add(1)
			}
		},
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.servers = append(p.servers, server)
	go func() { _ = server.Serve(listener) }()
	input := receiverInput{URL: scheme + listener.Addr().String() + "/hook", Contract: p.contract.Name, Secret: p.secret}
	if p.contract == contract.Custom {
		input.Template = benchmarkTemplate
	}
	return input, nil
}

func (p *receiverPool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, server := range p.servers {
		_ = server.Close()
	}
}

var bodyBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// newRecordingHandler waits for responseDelay, then records the delivery in tracker.
func newRecordingHandler(verifier *receiver.Verifier, tracker *deliveryTracker, receiverIndex int, data payloads, responseDelay time.Duration) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		serial, err := readDelivery(verifier, r, data)
		if err != nil {
			tracker.recordError(err)
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		time.Sleep(responseDelay)
		tracker.recordArrival(serial, receiverIndex, time.Now())
		w.WriteHeader(http.StatusNoContent)
	}
}

func readDelivery(verifier *receiver.Verifier, r *http.Request, data payloads) (serial int, err error) {
	body := bodyBuffers.Get().(*bytes.Buffer)
	defer bodyBuffers.Put(body)
	body.Reset()
	if _, err := body.ReadFrom(r.Body); err != nil {
		return 0, fmt.Errorf("read a delivery: %w", err)
	}
	if serial, err = data.parseSerial(body.Bytes()); err == nil && serial%signatureCheckInterval == 0 {
		_, err = verifier.Verify(r.Header, body.Bytes())
	}
	return serial, err
}

// hangUntilCanceled never responds.
func hangUntilCanceled(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body) // net/http detects a disconnect only after the body is read
	<-r.Context().Done()
}

// newCountingHandler counts deliveries that no tracker expects, such as seeded ones.
func newCountingHandler(count *atomic.Int64) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		count.Add(1)
		w.WriteHeader(http.StatusNoContent)
	}
}
