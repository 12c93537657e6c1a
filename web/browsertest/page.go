package browsertest

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/testsupport"
	"postern/web/webtest"
)

// Page is a tab with its own cookies. A script error or a content security policy violation fails the test.
type Page struct {
	// Dialogs receives the type of each JavaScript dialog, such as "beforeunload", after it is dismissed.
	Dialogs chan string

	t      *testing.T
	ctx    context.Context
	origin string
	// firefox replaces ctx in a Firefox tab.
	firefox *firefoxTab
	// lastClick is the point and time of the last click.
	lastClick struct {
		point [2]float64
		time  time.Time
	}

	mu            sync.Mutex
	browserErrors []string
}

// Open loads path in a new tab with the cookies of client.
func (b *Browser) Open(client *webtest.Client, path string) *Page {
	b.t.Helper()
	ctx, closeTab := chromedp.NewContext(b.ctx, chromedp.WithNewBrowserContext())
	p := &Page{t: b.t, ctx: ctx, origin: client.Origin(), Dialogs: make(chan string, 16)}
	b.t.Cleanup(func() {
		closeTab()
		p.mu.Lock()
		defer p.mu.Unlock()
		assert.Empty(b.t, p.browserErrors, "errors in the browser")
	})
	require.NoError(b.t, chromedp.Do(ctx))
	require.NoError(b.t, chromedp.Listen(ctx, p.handleEvent))
	callCommand(p, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	for _, cookie := range client.Cookies() {
		callCommand(p, network.SetCookie, network.SetCookieParams{Name: cookie.Name, Value: cookie.Value, URL: p.origin, Path: "/"})
	}
	p.emulateViewport(desktop)
	p.Navigate(path)
	return p
}

func (p *Page) handleEvent(event any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch event := event.(type) {
	case *runtime.EventExceptionThrown:
		p.browserErrors = append(p.browserErrors, (&chromedp.ExceptionError{ExceptionDetails: event.ExceptionDetails}).Error())
	case *log.EventEntryAdded:
		// Pages handle failed requests, so the only network error to report is a missing static file.
		entry := event.Entry
		if entry.Level == "error" && (entry.Source != "network" || strings.Contains(entry.URL, "/static/") && strings.Contains(entry.Text, "404")) {
			p.browserErrors = append(p.browserErrors, entry.Text+" "+entry.URL)
		}
	case *page.EventJavascriptDialogOpening:
		go func() {
			// This fails only if the tab has closed.
			_, _ = chromedp.Call(p.ctx, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: false})
			p.Dialogs <- string(event.Type)
		}()
	}
}

func tryAction[T any](p *Page, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(p.ctx, testsupport.WaitTimeout)
	defer cancel()
	return chromedp.Run(ctx, action)
}

func runAction[T any](p *Page, action chromedp.Action[T]) T {
	p.t.Helper()
	result, err := tryAction(p, action)
	require.NoError(p.t, err)
	return result
}

func callCommand[P, R any](p *Page, command cdp.Command[P, R], params P) {
	p.t.Helper()
	runAction(p, func(ctx context.Context, target *chromedp.Target) (R, error) {
		return cdp.Call(ctx, target, command, params)
	})
}

// Navigate loads a path, or a whole URL.
func (p *Page) Navigate(path string) {
	p.t.Helper()
	if strings.HasPrefix(path, "/") {
		path = p.origin + path
	}
	if p.firefox != nil {
		require.NoError(p.t, p.firefox.navigate(path))
		return
	}
	runAction(p, chromedp.Navigate(path))
}

// Eval returns the value of a JavaScript expression or promise.
func Eval[T any](p *Page, expression string) T {
	p.t.Helper()
	value, err := tryEval[T](p, expression)
	require.NoError(p.t, err)
	return value
}

func tryEval[T any](p *Page, expression string) (T, error) {
	if p.firefox != nil {
		return p.firefox.evaluate[T](expression)
	}
	return tryAction(p, chromedp.Evaluate[T](expression, func(params *runtime.EvaluateParams) { params.AwaitPromise = new(true) }))
}

// WaitUntil waits until a JavaScript expression is true, across page loads.
func (p *Page) WaitUntil(expression string) {
	p.t.Helper()
	var isTrue bool
	var err error
	defer func() { // also runs when WaitUntil fails the test
		if !isTrue {
			text, _ := tryEval[string](p, "document.body.innerText")
			p.t.Logf("last evaluation error: %v\npage text:\n%s", err, text)
		}
	}()
	testsupport.WaitUntil(p.t, expression, func() bool {
		isTrue, err = tryEval[bool](p, `document.readyState === "complete" && Boolean(`+expression+`)`)
		return isTrue
	})
}

// WaitForText waits until the page shows the text.
func (p *Page) WaitForText(text string) {
	p.t.Helper()
	p.WaitUntil(fmt.Sprintf("document.body.innerText.includes(%q)", text))
}

// WaitForNoText waits until the page does not show the text.
func (p *Page) WaitForNoText(text string) {
	p.t.Helper()
	p.WaitUntil(fmt.Sprintf("!document.body.innerText.includes(%q)", text))
}

// SetTimeZone sets the time zone for later page loads.
func (p *Page) SetTimeZone(name string) {
	p.t.Helper()
	callCommand(p, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: name})
}
