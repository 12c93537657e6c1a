// Package browsertest drives Postern's pages in Chromium, and the core flows in Firefox.
package browsertest

import (
	"context"
	"os"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"postern/models/dbtest"
)

// chromium is the shared browser process. It runs while referenceCount is positive.
var chromium struct {
	sync.Mutex
	referenceCount int
	ctx            context.Context
	stop           func()
}

// semaphore limits concurrent browser tests to 2, to prevent timeouts on a small machine.
var semaphore = make(chan struct{}, 2)

// Browser is one test's handle on the shared Chromium process.
type Browser struct {
	t   *testing.T
	ctx context.Context
}

// New blocks until it acquires the semaphore. Call it after t.Parallel, and before starting the app.
func New(t *testing.T) *Browser {
	t.Helper()
	path := dbtest.Program(t, "chromium-headless-shell", "apt-get install chromium-headless-shell")
	ctx, err := acquireChromium(path)
	require.NoError(t, err)
	t.Cleanup(releaseChromium)
	semaphore <- struct{}{}
	t.Cleanup(func() { <-semaphore })
	return &Browser{t: t, ctx: ctx}
}

func acquireChromium(path string) (context.Context, error) {
	chromium.Lock()
	defer chromium.Unlock()
	if chromium.referenceCount == 0 {
		var err error
		if chromium.ctx, chromium.stop, err = startChromium(path); err != nil {
			return nil, err
		}
	}
	chromium.referenceCount++
	return chromium.ctx, nil
}

func startChromium(path string) (ctx context.Context, stop func(), err error) {
	allocator, stopAllocator := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path),
		chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("ignore-certificate-errors", true), // for httptest's TLS server
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	)...)
	ctx, closeBrowser := chromedp.NewContext(allocator)
	stop = func() { closeBrowser(); stopAllocator() }
	if err := chromedp.Do(ctx); err != nil {
		stop()
		return nil, nil, err
	}
	return ctx, stop, nil
}

func releaseChromium() {
	chromium.Lock()
	defer chromium.Unlock()
	if chromium.referenceCount--; chromium.referenceCount == 0 {
		chromium.stop()
	}
}
