package browsertest

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/target"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/dbtest"
	"postern/models/testsupport"
)

// NewFullChromium is New for a test of iframes. Unlike the headless shell, the full browser isolates sites and has
// cookie controls. The process is the test's own.
func NewFullChromium(t *testing.T) *Browser {
	t.Helper()
	path := dbtest.Program(t, "chromium", "apt-get install chromium")
	semaphore <- struct{}{}
	t.Cleanup(func() { <-semaphore })
	ctx, stop, err := startChromium(path)
	require.NoError(t, err)
	t.Cleanup(stop)
	return &Browser{t: t, ctx: ctx}
}

// BlockThirdPartyCookies applies to later page loads.
func (p *Page) BlockThirdPartyCookies() {
	p.t.Helper()
	callCommand(p, network.SetCookieControls, network.SetCookieControlsParams{EnableThirdPartyCookieRestriction: true})
}

// EnterFrame returns the cross-site iframe that shows one of the app's pages, once it has left the portal link.
// Viewports and screenshots belong to p.
func (p *Page) EnterFrame() *Page {
	p.t.Helper()
	var frameID target.ID
	testsupport.WaitUntil(p.t, "the iframe shows a site's page", func() bool {
		targets := runAction(p, func(ctx context.Context, _ *chromedp.Target) ([]*target.Info, error) { return chromedp.Targets(ctx) })
		index := slices.IndexFunc(targets, func(info *target.Info) bool {
			return info.Type == "iframe" && strings.HasPrefix(info.URL, p.origin+"/") && strings.Contains(info.URL, "/sites/")
		})
		if index >= 0 {
			frameID = targets[index].TargetID
		}
		return index >= 0
	})
	ctx, detach := chromedp.NewContext(p.ctx, chromedp.WithTargetID(frameID))
	frame := &Page{t: p.t, ctx: ctx, origin: p.origin}
	p.t.Cleanup(func() {
		detach()
		// Chromium reports every autofocus attribute in a cross-origin frame, even in a closed popover.
		assert.Empty(p.t, slices.DeleteFunc(frame.TakeErrors(), func(text string) bool { return strings.HasPrefix(text, "Blocked autofocusing") }), "errors in the iframe")
	})
	require.NoError(p.t, chromedp.Do(ctx))
	require.NoError(p.t, chromedp.Listen(ctx, frame.handleEvent))
	return frame
}

// TakeErrors returns the browser's errors so far, which then no longer fail the test.
func (p *Page) TakeErrors() (browserErrors []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	browserErrors, p.browserErrors = p.browserErrors, nil
	return browserErrors
}
