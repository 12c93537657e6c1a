package main

import (
	"context"
	"io"
	"math/rand/v2"
	"net/http"
	"time"

	"postern/cmd/internal/harness"
)

// behaviour selects how a receiver responds.
type behaviour int32

const (
	healthy behaviour = iota
	hanging
	trickling
	resetting
	badCertificate
	failing // with a different failure for each request
)

// writeFailure never acknowledges: a 200 does not count if its status code is truncated or its headers time out.
func (b behaviour) writeFailure(w http.ResponseWriter, r *http.Request, requestCount int64) {
	switch {
	case b == hanging, b == failing && requestCount%2000 == 0:
		<-r.Context().Done()
	case b == trickling, b == failing && requestCount%2000 == 1:
		abortResponse(w, "HTTP/1.1 200 OK\r\nX-Slowly: ", true)
	case b == resetting, requestCount%8 == 0:
		abortResponse(w, "HTTP/1.1 20", false)
	case requestCount%8 == 1:
		abortResponse(w, "HTTP/1.1 500 Oops\r\nContent-Length: 1000\r\n\r\nhalf of", false)
	case requestCount%8 == 2:
		abortResponse(w, "not HTTP\r\n\r\n", false)
	default:
		w.WriteHeader(http.StatusInternalServerError)
		_, _ = w.Write(padding[:requestCount%3*3000])
	}
}

// abortResponse writes start and resets the connection: at once, or with trickle after the sender disconnects.
func abortResponse(w http.ResponseWriter, start string, trickle bool) {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer harness.ResetConnection(conn)
	for _, err = io.WriteString(conn, start); trickle && err == nil; _, err = io.WriteString(conn, "z") {
		time.Sleep(100 * time.Millisecond)
	}
}

// injectReceiverFault returns a fault that lasts until a request has hit it, plus up to 1 s.
func injectReceiverFault(b behaviour) func(*suite, context.Context, *rand.Rand) error {
	return func(s *suite, ctx context.Context, random *rand.Rand) error {
		target := s.receivers[chooseRandom(random, deewanReceiver, nextPDFReceiver, standardReceiver, batchingReceiver)]
		if b == badCertificate {
			target = s.receivers[standardReceiver]
		}
		before := target.faultHitCount.Load()
		target.behaviour.Store(int32(b))
		defer target.behaviour.Store(int32(healthy))
		if b == badCertificate {
			target.dropConnections()
		}
		err := waitUntil(ctx, "a request to hit the fault", func() bool { return target.faultHitCount.Load() > before })
		sleep(ctx, randomDuration(random, time.Second))
		return err
	}
}
