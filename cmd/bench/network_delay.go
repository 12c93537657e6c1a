package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sys/unix"

	"postern/cmd/internal/harness"
)

// startDelayProxy returns a loopback proxy to db that delays each direction by at least delay, and the URL for it.
func startDelayProxy(db *database, delay time.Duration) (*harness.Proxy, string, error) {
	config, token := db.Config().ConnConfig, rand.Text()
	_, socket := pgconn.NetworkAddress(config.Host, config.Port)
	proxy, err := harness.NewProxy(harness.ProxyConfig{Socket: socket, Token: token, Copy: func(w io.Writer, r io.Reader) (int64, error) {
		return copyWithDelay(w, r, delay)
	}})
	if err != nil {
		return nil, "", err
	}
	return proxy, fmt.Sprintf("postgres://%s@%s/%s?sslmode=disable&application_name=%s", config.User, proxy.GetAddress(), db.name, token), nil
}

// copyWithDelay writes each chunk delay after it was read. It reads on meanwhile, so delays overlap as on a network.
func copyWithDelay(w io.Writer, r io.Reader, delay time.Duration) (byteCount int64, err error) {
	timer, err := newPreciseTimer()
	if err != nil {
		return 0, err
	}
	defer timer.file.Close()
	type chunk struct {
		data  []byte
		dueAt time.Time
	}
	chunks, done := make(chan chunk, 256), make(chan struct{})
	defer close(done)
	go func() {
		defer close(chunks)
		for buffer := make([]byte, 64*kilobyte); ; {
			size, err := r.Read(buffer)
			if err != nil {
				return
			}
			select {
			case chunks <- chunk{bytes.Clone(buffer[:size]), time.Now().Add(delay)}:
			case <-done:
				return
			}
		}
	}()
	for c := range chunks {
		if err := timer.sleepUntil(c.dueAt); err != nil {
			return byteCount, err
		}
		size, err := w.Write(c.data)
		if byteCount += int64(size); err != nil {
			return byteCount, err
		}
	}
	return byteCount, nil
}

// preciseTimer is a timerfd. Go's timers wait in whole milliseconds, so a sleep of 1 ms can take 2.
type preciseTimer struct {
	descriptor int
	file       *os.File
}

func newPreciseTimer() (preciseTimer, error) {
	descriptor, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	return preciseTimer{descriptor, os.NewFile(uintptr(descriptor), "timerfd")}, err
}

// sleepUntil never returns before deadline. It spins for the last spinDuration, since a wake-up can take that long.
func (t preciseTimer) sleepUntil(deadline time.Time) error {
	const spinDuration = 50 * time.Microsecond
	err := t.sleep(time.Until(deadline) - spinDuration)
	for time.Now().Before(deadline) {
		continue
	}
	return err
}

func (t preciseTimer) sleep(remaining time.Duration) error {
	if remaining <= 0 {
		return nil
	}
	if err := unix.TimerfdSettime(t.descriptor, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(remaining.Nanoseconds())}, nil); err != nil {
		return err
	}
	_, err := t.file.Read(make([]byte, 8))
	return err
}

// measureRoundTrip returns the median milliseconds of an empty statement on a connection to url.
func measureRoundTrip(ctx context.Context, url string) (float64, error) {
	conn, err := pgconn.Connect(ctx, url)
	if err != nil {
		return 0, err
	}
	durations := make([]float64, 200)
	for i := 0; i < len(durations) && err == nil; i++ {
		startedAt := time.Now()
		err = conn.Ping(ctx)
		durations[i] = toMilliseconds(time.Since(startedAt))
	}
	return computeMedian(durations), errors.Join(err, conn.Close(ctx))
}
