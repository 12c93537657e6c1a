package main

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// receiverSettings are a receiver's configuration in Postern.
type receiverSettings struct {
	contract   string
	https      bool
	attempts   int
	retryDelay time.Duration
}

var settingsByReceiver = [receiverCount]receiverSettings{
	deewanReceiver:   {"deewan", false, 10, 250 * time.Millisecond},
	nextPDFReceiver:  {"nextpdf", false, 2, 250 * time.Millisecond}, // few attempts, so that some deliveries fail
	standardReceiver: {"standard", true, 4, 250 * time.Millisecond},
	blockingReceiver: {"deewan", false, 1, time.Second},
	failingReceiver:  {"deewan", false, 10, time.Millisecond},
	batchingReceiver: {"custom", false, 10, 100 * time.Millisecond},
	pollingReceiver:  {"standard", false, 4, 250 * time.Millisecond},
}

// recordingReceiver verifies each request and records it in the tracker.
type recordingReceiver struct {
	receiverSettings
	number       int
	key          []byte
	tracker      *deliveryTracker
	certificates certificates
	listener     net.Listener
	server       *http.Server
	connections  sync.Map // of net.Conn
	// checksumsByBatch maps the id of each batch to the checksum of its body.
	checksumsByBatch sync.Map

	behaviour atomic.Int32
	// faultHitCount counts the requests and handshakes that hit a fault.
	faultHitCount atomic.Int64
	// blockedRequest is set only on the blocking receiver.
	blockedRequest atomic.Pointer[blockedRequest]
}

// badTLS is the context key of a connection's *atomic.Bool, which is true if it was served an invalid certificate.
type badTLS struct{}

func newRecordingReceiver(number int, tracker *deliveryTracker, certificates certificates) (_ *recordingReceiver, err error) {
	s := &recordingReceiver{receiverSettings: settingsByReceiver[number], number: number, key: []byte(rand.Text()), tracker: tracker, certificates: certificates}
	if s.listener, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
		return nil, err
	}
	if s.https {
		s.listener = tls.NewListener(s.listener, &tls.Config{GetCertificate: s.getCertificate, SessionTicketsDisabled: true})
	}
	s.server = &http.Server{
		Handler:  s,
		ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
		ConnContext: func(ctx context.Context, _ net.Conn) context.Context {
			return context.WithValue(ctx, badTLS{}, new(atomic.Bool))
		},
		ConnState: func(conn net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				s.connections.Store(conn, nil)
			case http.StateClosed, http.StateHijacked:
				s.connections.Delete(conn)
			}
		},
	}
	go func() { _ = s.server.Serve(s.listener) }()
	return s, nil
}

func (s *recordingReceiver) getURL() string {
	if s.https {
		return "https://" + s.listener.Addr().String() + "/hook"
	}
	return "http://" + s.listener.Addr().String() + "/hook"
}

func (s *recordingReceiver) getCertificate(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	if behaviour(s.behaviour.Load()) != badCertificate {
		return s.certificates.validCertificate, nil
	}
	hello.Context().Value(badTLS{}).(*atomic.Bool).Store(true)
	return s.certificates.invalidCertificates[int(s.faultHitCount.Add(1))%len(s.certificates.invalidCertificates)], nil
}

func (s *recordingReceiver) dropConnections() {
	for conn := range s.connections.Range {
		_ = conn.(net.Conn).Close()
	}
}

func (s *recordingReceiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body := make([]byte, max(0, r.ContentLength))
	if _, err := io.ReadFull(r.Body, body); err != nil {
		panic(http.ErrAbortHandler) // the sender was killed or timed out
	}
	if r.Context().Value(badTLS{}).(*atomic.Bool).Load() {
		s.tracker.findings.addViolation(trustedBadTLS, "%.200q", body)
	}
	b := behaviour(s.behaviour.Load())
	acknowledges := b == healthy || b == badCertificate
	s.recordRequest(r.Header, body, acknowledges)
	if !acknowledges {
		b.writeFailure(w, r, s.faultHitCount.Add(1))
	} else if blockedRequest := s.blockedRequest.Load(); blockedRequest != nil {
		blockedRequest.block(r.Context(), body)
	}
}

func (s *recordingReceiver) recordRequest(header http.Header, body []byte, acknowledged bool) {
	id, valid := s.verifySignature(header, body)
	if !valid {
		s.tracker.findings.addViolation(badSignature, "%s: %.200q", s.contract, body)
	}
	if s.number == batchingReceiver {
		s.recordBatch(id, body, acknowledged)
	} else {
		s.tracker.recordArrival(s.number, id, body, acknowledged)
	}
}
