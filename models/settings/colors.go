package settings

import (
	"encoding/hex"
	"fmt"
	"math"
	"strings"

	"postern/models"
)

// minContrast is the ratio that WCAG 2 level AA requires of text, 4.5, plus a margin.
const minContrast = 4.6

type Color [3]uint8 // red, green and blue in sRGB

var (
	black, white = Color{}, Color{0xff, 0xff, 0xff}
	// The darkest light background and the lightest dark background of static/css/base.css on which links appear.
	lightBackground, darkBackground = Color{0xf3, 0xf4, 0xf7}, Color{0x1f, 0x23, 0x2c}
	lightStatusBackground           = Color{0xfd, 0xec, 0xed}
	darkStatusBackground            = Color{0x32, 0x28, 0x11}
)

// ParseColor parses #rrggbb or #rgb. The # is optional.
func ParseColor(text string) (Color, error) {
	digits := strings.TrimPrefix(models.TrimInvisible(text), "#")
	if len(digits) == 3 {
		digits = string([]byte{digits[0], digits[0], digits[1], digits[1], digits[2], digits[2]})
	}
	channels, err := hex.DecodeString(digits)
	if err != nil || len(channels) != 3 {
		return Color{}, models.InvalidField("brand.accent_color", "invalid_color", "The accent colour must be hexadecimal, as in #0a7d5a.")
	}
	return Color(channels), nil
}

func normalizeColor(text string) (string, error) {
	if models.TrimInvisible(text) == "" {
		return "", nil
	}
	color, err := ParseColor(text)
	return color.String(), err
}

func (c Color) String() string { return fmt.Sprintf("#%x", c[:]) }

// computeLuminance returns the relative luminance of WCAG 2.
func (c Color) computeLuminance() (luminance float64) {
	for i, weight := range [3]float64{0.2126, 0.7152, 0.0722} {
		if channel := float64(c[i]) / 255; channel <= 0.04045 {
			luminance += weight * channel / 12.92
		} else {
			luminance += weight * math.Pow((channel+0.055)/1.055, 2.4)
		}
	}
	return luminance
}

// ComputeContrast returns the contrast ratio of WCAG 2, from 1 to 21.
func ComputeContrast(a, b Color) float64 {
	first, second := a.computeLuminance()+0.05, b.computeLuminance()+0.05
	return max(first, second) / min(first, second)
}

// mix moves c towards target by fraction, from 0 to 1.
func (c Color) mix(target Color, fraction float64) (mixed Color) {
	for i := range c {
		mixed[i] = uint8(math.Round(float64(c[i])*(1-fraction) + float64(target[i])*fraction))
	}
	return mixed
}

// adjustContrast moves c towards target no further than it takes to reach ratio against every background.
func (c Color) adjustContrast(target Color, ratio float64, backgrounds ...Color) Color {
	percent := 0.0
	for _, background := range backgrounds {
		for percent < 100 && ComputeContrast(c.mix(target, percent/100), background) < ratio {
			percent++
		}
	}
	return c.mix(target, percent/100)
}

// Palette holds the shades of an accent colour for one colour scheme.
type Palette struct {
	// Text is for links and icons, on any background of the pages and on Soft.
	Text Color
	// Soft is the background of a selected item.
	Soft Color
	// Solid is the background of a primary button, whose text is white.
	Solid Color
}

// BuildPalettes returns the shades of accent that keep minContrast, for the light and the dark colour scheme.
func BuildPalettes(accent Color) (light, dark Palette) {
	light.Solid = accent.adjustContrast(black, minContrast, white)
	light.Soft = light.Solid.mix(white, 0.92)
	light.Text = accent.adjustContrast(black, minContrast, lightBackground, lightStatusBackground, light.Soft)
	// 2.5 keeps a nearly black button visible on a dark card, and leaves it dark enough for white text.
	dark.Solid = light.Solid.adjustContrast(white, 2.5, darkBackground)
	dark.Soft = dark.Solid.mix(darkBackground, 0.85)
	dark.Text = accent.adjustContrast(white, minContrast, darkBackground, darkStatusBackground, dark.Soft)
	return light, dark
}
