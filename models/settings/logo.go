package settings

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/html/charset"

	"postern/models"
)

// MaxLogoBytes limits the image. In base64, it fits the API's limit on a request body.
const MaxLogoBytes = 128 << 10

const svgMediaType = "image/svg+xml"

var rasterMediaTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

var errInvalidLogo = models.InvalidField("brand.logo", "invalid_logo", "The logo must be a PNG, JPEG, GIF, WebP or SVG image. In the API, give it as a data URL, as in data:image/png;base64,… Postern does not fetch URLs.")

// BuildDataURL returns image as a data URL.
func BuildDataURL(mediaType string, image []byte) string {
	return "data:" + mediaType + ";base64," + base64.StdEncoding.EncodeToString(image)
}

// ParseDataURL returns the media type and the content of dataURL.
func ParseDataURL(dataURL string) (mediaType string, content []byte, err error) {
	header, encoded, hasContent := strings.Cut(dataURL, ",")
	header, isDataURL := strings.CutPrefix(strings.ToLower(header), "data:")
	if !isDataURL || !hasContent {
		return "", nil, errors.New("not a data URL")
	}
	if encoded, err = url.PathUnescape(encoded); err != nil {
		return "", nil, err
	}
	mediaType, isBase64 := strings.CutSuffix(header, ";base64")
	if !isBase64 {
		return mediaType, []byte(encoded), nil
	}
	content, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.Join(strings.Fields(encoded), ""), "="))
	return mediaType, content, err
}

// normalizeLogo converts a data URL or SVG markup to a data URL whose media type follows from the content.
func normalizeLogo(text string) (dataURL, hash string, err error) {
	if text = models.TrimInvisible(text); text == "" {
		return "", "", nil
	}
	image := []byte(text)
	if !strings.HasPrefix(text, "<") {
		if _, image, err = ParseDataURL(text); err != nil {
			return "", "", errInvalidLogo
		}
	}
	if len(image) > MaxLogoBytes {
		return "", "", models.InvalidField("brand.logo", "logo_too_large", "The logo is over the limit of %d KiB.", MaxLogoBytes>>10)
	}
	mediaType := http.DetectContentType(image)
	if !slices.Contains(rasterMediaTypes, mediaType) {
		if err := checkSVG(image); err != nil {
			return "", "", err
		}
		mediaType = svgMediaType
	}
	return BuildDataURL(mediaType, image), fmt.Sprintf("%.8x", sha256.Sum256(image)), nil
}

// checkSVG returns an error unless image is an SVG document that a browser displays. It does not look for scripts:
// the content security policy of the logo's response blocks them.
func checkSVG(image []byte) error {
	decoder := xml.NewDecoder(bytes.NewReader(image))
	decoder.CharsetReader = charset.NewReaderLabel
	var root xml.Name
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) && root.Local == "svg" {
			break
		} else if err != nil {
			return errInvalidLogo
		}
		if element, isStart := token.(xml.StartElement); isStart && root.Local == "" {
			root = element.Name
		}
	}
	if root.Space != "http://www.w3.org/2000/svg" {
		return models.InvalidField("brand.logo", "svg_namespace_missing", `The logo's svg element needs xmlns="http://www.w3.org/2000/svg", or browsers do not display it.`)
	}
	return nil
}
