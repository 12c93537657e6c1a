package browsertest

import (
	"fmt"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"
)

// doubleClickInterval exceeds the time for which static/js/submit.js ignores a second click.
const doubleClickInterval = 300 * time.Millisecond

// regionLoadTimeout limits how long a click waits for regions to load, because a test may block their requests.
const regionLoadTimeout = 5 * time.Second

// buildElementQuery returns JavaScript for the first visible element e that matches selector and condition.
func buildElementQuery(selector, condition string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%q)].find(e => e.checkVisibility() && %s)", selector, condition)
}

// Click clicks what a CSS selector matches, once it is visible and enabled.
func (p *Page) Click(selector string) {
	p.t.Helper()
	p.clickElement(buildElementQuery(selector, "true"))
}

// ClickLabel clicks the button, link, summary or label whose text equals label.
func (p *Page) ClickLabel(label string) {
	p.t.Helper()
	p.clickElement(buildElementQuery("button, a, summary, label", fmt.Sprintf("(e.ariaLabel ?? e.innerText).trim() === %q", label)))
}

// DoubleClick sends two separate clicks to the point of what selector matches. It calls between after the first, and
// the second has a timestamp that is interval later, however long that call takes.
func (p *Page) DoubleClick(selector string, interval time.Duration, between func()) {
	p.t.Helper()
	point := p.waitForClickPoint(buildElementQuery(selector, "true"))
	start := time.Now()
	p.clickAt(point, start.Add(-interval))
	between()
	p.clickAt(point, start)
}

func (p *Page) clickElement(element string) {
	p.t.Helper()
	point := p.waitForClickPoint(element)
	p.clickAt(point, time.Now())
}

// waitForClickPoint returns the centre of element once it is uncovered and has stopped moving, and a click there
// would not be the second of a double click. It first waits for loading regions, which move what is below them.
func (p *Page) waitForClickPoint(element string) [2]float64 {
	p.t.Helper()
	loadDeadline := time.Now().Add(regionLoadTimeout).UnixMilli()
	p.WaitUntil(`(e => {
		if (!e || e.matches(":disabled")) return false;
		if (Date.now() < ` + fmt.Sprint(loadDeadline) + ` && ` + buildElementQuery(".loading", "true") + `) return false;
		e.scrollIntoView({block: "nearest"});
		const box = e.getClientRects()[0];
		const previousPoint = String(window.clickPoint);
		window.clickPoint = [box.x + box.width / 2, box.y + box.height / 2];
		const isDoubleClick = ` + fmt.Sprintf("Date.now() < %d && Math.hypot(clickPoint[0] - %f, clickPoint[1] - %f) < 10",
		p.lastClick.time.Add(doubleClickInterval).UnixMilli(), p.lastClick.point[0], p.lastClick.point[1]) + `;
		return !isDoubleClick && previousPoint === String(clickPoint) && e.contains(document.elementFromPoint(...clickPoint));
	})(` + element + `)`)
	return Eval[[2]float64](p, "clickPoint")
}

func (p *Page) clickAt(point [2]float64, timestamp time.Time) {
	p.t.Helper()
	defer func() { p.lastClick.point, p.lastClick.time = point, time.Now() }()
	if p.firefox != nil {
		require.NoError(p.t, p.firefox.click(point[0], point[1]))
		return
	}
	for _, eventType := range []input.DispatchMouseEventType{input.DispatchMouseEventTypeMousePressed, input.DispatchMouseEventTypeMouseReleased} {
		callCommand(p, input.DispatchMouseEvent, input.DispatchMouseEventParams{
			Type: eventType, X: point[0], Y: point[1], Button: input.MouseButtonLeft, ClickCount: 1, Timestamp: input.TimeSinceEpoch(float64(timestamp.UnixMicro()) / 1e6),
		})
	}
}

// TypeText replaces the text of a field.
func (p *Page) TypeText(selector, text string) {
	p.t.Helper()
	p.WaitUntil(`(e => e && (e.focus(), e.select(), e === document.activeElement))(` + buildElementQuery(selector, "true") + `)`)
	if p.firefox != nil {
		require.NoError(p.t, p.firefox.typeText(text))
		return
	}
	callCommand(p, input.InsertText, input.InsertTextParams{Text: text})
}

// SelectOption selects the option with value in the select element that matches selector.
func (p *Page) SelectOption(selector, value string) {
	p.t.Helper()
	p.WaitUntil(fmt.Sprintf(`(e => e && (e.value = %q, e.value === %[1]q) &&
		["input", "change"].map(type => e.dispatchEvent(new Event(type, {bubbles: true}))))(%s)`, value, buildElementQuery(selector, "true")))
}

// PressKeys sends keys, as text or constants of package kb, to the focused element.
func (p *Page) PressKeys(keys string) {
	p.t.Helper()
	runAction(p, chromedp.KeyEvent(keys))
}

// GetText returns the text of a visible element, or the value of a field.
func (p *Page) GetText(selector string) string {
	p.t.Helper()
	p.WaitUntil(buildElementQuery(selector, "true"))
	return Eval[string](p, `(e => e.matches("input, select, textarea") ? e.value : e.innerText)(`+buildElementQuery(selector, "true")+`)`)
}

// Paste pastes the clipboard into the focused element.
func (p *Page) Paste() {
	p.t.Helper()
	callCommand(p, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: input.DispatchKeyEventTypeKeyDown, Commands: []string{"paste"}})
}
