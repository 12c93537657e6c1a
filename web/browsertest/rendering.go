package browsertest

import (
	_ "embed"
	"os"
	"path/filepath"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

//go:embed testdata/axe.min.js
var axe string

const seriousViolationsScript = `axe.run({preload: false, resultTypes: ["violations"]}).then(result => result.violations
	.filter(v => ["serious", "critical"].includes(v.impact))
	.flatMap(v => v.nodes.map(node => v.id + ": " + node.html + " " + node.failureSummary)))`

type viewport struct {
	name, scheme  string
	width, height int64
}

var (
	desktop   = viewport{"light", "light", 1280, 800}
	phone     = viewport{"phone", "light", 375, 740}
	viewports = []viewport{desktop, {"dark", "dark", 1280, 800}, phone}
)

func (p *Page) emulateViewport(v viewport) {
	p.t.Helper()
	runAction(p, chromedp.EmulateViewport(v.width, v.height))
	callCommand(p, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{
		{Name: "prefers-color-scheme", Value: v.scheme},
		{Name: "prefers-reduced-motion", Value: "reduce"},
	}})
}

// CheckRendering renders the page in light mode, dark mode and at phone width. It fails the test on a serious
// axe-core violation or horizontal overflow, and saves screenshots in $POSTERN_SCREENSHOTS if that is set.
func (p *Page) CheckRendering(name string) {
	p.t.Helper()
	Eval[chromedp.Void](p, axe)
	for _, v := range viewports {
		p.emulateViewport(v)
		assert.Empty(p.t, Eval[[]string](p, seriousViolationsScript), "%s, %s", name, v.name)
		assert.LessOrEqual(p.t, Eval[int64](p, "document.documentElement.scrollWidth"), v.width, "%s, %s: too wide", name, v.name)
		if directory := os.Getenv("POSTERN_SCREENSHOTS"); directory != "" {
			require.NoError(p.t, os.MkdirAll(directory, 0o755))
			require.NoError(p.t, os.WriteFile(filepath.Join(directory, name+"-"+v.name+".png"), runAction(p, chromedp.FullScreenshot(100)), 0o644))
		}
	}
	p.emulateViewport(desktop)
}

// UsePhoneViewport sets the viewport to that of a phone.
func (p *Page) UsePhoneViewport() {
	p.t.Helper()
	p.emulateViewport(phone)
}
