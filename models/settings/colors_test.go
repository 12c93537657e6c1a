package settings_test

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/settings"
)

func parseColor(t *testing.T, text string) settings.Color {
	color, err := settings.ParseColor(text)
	require.NoError(t, err)
	return color
}

func TestComputeContrast_MatchesKnownRatios(t *testing.T) {
	assert.InDelta(t, 21, settings.ComputeContrast(parseColor(t, "#000"), parseColor(t, "#fff")), 0.001)
	assert.InDelta(t, 4.54, settings.ComputeContrast(parseColor(t, "#fff"), parseColor(t, "#767676")), 0.01)
}

func TestBuildPalettes_KeepsContrastOnEveryBackgroundOfStylesheet(t *testing.T) {
	css, err := os.ReadFile("../../static/css/base.css")
	require.NoError(t, err)
	matches := regexp.MustCompile(`--(?:page|surface|subtle|(?:success|warning|danger)-soft): light-dark\((#\w+), (#\w+)\)`).FindAllStringSubmatch(string(css), -1)
	require.Len(t, matches, 6)
	var backgrounds [2][]settings.Color
	for _, match := range matches {
		backgrounds[0], backgrounds[1] = append(backgrounds[0], parseColor(t, match[1])), append(backgrounds[1], parseColor(t, match[2]))
	}
	white, minRatio := parseColor(t, "#fff"), 21.0
	for i := range 16 * 16 * 16 {
		light, dark := settings.BuildPalettes(settings.Color{uint8(i >> 8 * 17), uint8(i >> 4 & 15 * 17), uint8(i & 15 * 17)})
		for scheme, palette := range []settings.Palette{light, dark} {
			minRatio = min(minRatio, settings.ComputeContrast(palette.Solid, white), settings.ComputeContrast(palette.Text, palette.Soft))
			for _, background := range backgrounds[scheme] {
				minRatio = min(minRatio, settings.ComputeContrast(palette.Text, background))
			}
		}
	}
	assert.GreaterOrEqual(t, minRatio, 4.5)
}

func TestBuildPalettes_KeepsAccentThatHasContrast(t *testing.T) {
	accent := parseColor(t, "#0a6d4a")
	light, _ := settings.BuildPalettes(accent)
	assert.Equal(t, []settings.Color{accent, accent}, []settings.Color{light.Text, light.Solid})
}
