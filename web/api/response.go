package api

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"time"

	jsonv1 "encoding/json"

	"github.com/labstack/echo/v4"

	"postern/models"
)

var timeMarshaler = json.MarshalToFunc(func(encoder *jsontext.Encoder, t time.Time) error {
	return encoder.WriteToken(jsontext.String(t.UTC().Format(time.RFC3339Nano)))
})

var responseOptions = json.JoinOptions(
	json.Deterministic(true),
	jsonv1.OmitEmptyWithLegacySemantics(true), // the tags in models are written for encoding/json
	json.WithMarshalers(timeMarshaler),
)

// buildURLOptions returns responseOptions that reveal as much of each URL as access allows.
func buildURLOptions(access models.URLAccess) json.Options {
	urlMarshaler := json.MarshalToFunc(func(encoder *jsontext.Encoder, url models.ReceiverURL) error {
		revealed, err := access.Reveal(url)
		if err != nil {
			return err
		}
		return encoder.WriteToken(jsontext.String(revealed.String()))
	})
	return json.JoinOptions(responseOptions, json.WithMarshalers(json.JoinMarshalers(timeMarshaler, urlMarshaler)))
}

// writeJSON writes output with each URL reduced to its origin.
func writeJSON[T any](c echo.Context, status int, output T) error {
	return writeJSONWithOptions(c, status, output, responseOptions)
}

func writeJSONWithOptions[T any](c echo.Context, status int, output T, options json.Options) error {
	body, err := json.Marshal(&output, options)
	if err != nil {
		return err
	}
	return c.JSONBlob(status, append(body, '\n'))
}
