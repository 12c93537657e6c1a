package settings_test

import (
	"encoding/json/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/contract"
	"postern/models/modeltest"
	"postern/models/settings"
)

const svgLogo = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 1 1"><rect width="1" height="1"/></svg>`

func updateSettings(t *testing.T, d *modeltest.Database, inputJSON string) (settings.Settings, error) {
	var input settings.SettingsInput
	require.NoError(t, json.Unmarshal([]byte(inputJSON), &input))
	return d.Settings.UpdateSettings(t.Context(), modeltest.Actor, input)
}

func TestUpdateSettings_NormalizesAndKeepsOmittedFields(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	initial, err := d.Settings.GetSettings(t.Context())
	require.NoError(t, err)
	assert.Equal(t, contract.Default, initial.DefaultContract)
	assert.Equal(t, contract.All(), initial.ListOfferedContracts())

	const input = `{"contracts":[" Standard ","nextpdf","standard"],"brand":{"name":" Acme ","accent_color":"0A7"},
		"portal_origins":["HTTPS://App.Example.com:443/","","https://app.example.com","http://localhost:3000","https://*.bücher.example"]}`
	first, err := updateSettings(t, d, input)
	require.NoError(t, err)
	assert.Equal(t, settings.Settings{
		DefaultContract: "standard", Contracts: []string{"standard", "nextpdf"}, Brand: settings.Brand{Name: "Acme", AccentColor: "#00aa77"},
		PortalOrigins: []string{"https://app.example.com", "http://localhost:3000", "https://*.xn--bcher-kva.example"}, Version: 2, UpdatedBy: modeltest.Actor,
	}, first)
	repeated, err := updateSettings(t, d, input)
	require.NoError(t, err)
	assert.Equal(t, first, repeated)

	_, err = updateSettings(t, d, `{"brand":{"name":""},"portal_origins":[]}`)
	require.NoError(t, err)
	stored, err := d.Settings.GetSettings(t.Context())
	require.NoError(t, err)
	expected := first
	expected.Brand.Name, expected.PortalOrigins, expected.Version = "", []string{}, 3
	assert.Equal(t, expected, stored)

	_, err = d.Settings.UpdateSettings(t.Context(), modeltest.Actor, settings.SettingsInput{Version: first.Version})
	assert.True(t, models.IsKind(err, models.Conflict))
}

func TestUpdateSettings_RejectsInvalidFields(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	expectedCodes := map[string]string{
		`{"contracts":["soap"]}`:                                 "invalid_contract",
		`{"contracts":["standard"],"default_contract":"deewan"}`: "invalid_contract",
		`{"brand":{"name":"a\nb"}}`:                              "control_characters",
		`{"brand":{"accent_color":"red"}}`:                       "invalid_color",
		`{"brand":{"accent_color":"#fff;}"}}`:                    "invalid_color",
		`{"brand":{"logo":"https://example.com/logo.png"}}`:      "invalid_logo",
		`{"brand":{"logo":"data:image/png,<html></html>"}}`:      "invalid_logo",
		`{"brand":{"logo":"<svg><g></svg>"}}`:                    "invalid_logo",
		`{"brand":{"logo":"<svg/>"}}`:                            "svg_namespace_missing",

		`{"brand":{"logo":"<` + strings.Repeat("a", settings.MaxLogoBytes) + `"}}`: "logo_too_large",
		`{"portal_origins":["https://` + strings.Repeat("a.", 1000) + `com"]}`:     "too_many_origins",
	}
	for _, origin := range []string{"*", "https://*", "https://*.com", "example.com", "ftp://example.com", "https://example.com/app", "https://a.com;script-src", "https://a.com b.com", "https://u@a.com", "https://a.com:99999", "http://[::1]"} {
		expectedCodes[`{"portal_origins":["`+origin+`"]}`] = "invalid_origin"
	}
	for input, expectedCode := range expectedCodes {
		_, err := updateSettings(t, d, input)
		if assert.Error(t, err, "%.80s", input) {
			assert.Equal(t, expectedCode, models.ToPublicError(err).Code, "%.80s", input)
		}
	}
	stored, err := d.Settings.GetSettings(t.Context())
	require.NoError(t, err)
	assert.Equal(t, 1, stored.Version)
}

func TestUpdateSettings_DetectsLogoTypeFromContent(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	png, svg := []byte("\x89PNG\r\n\x1a\nimage"), settings.BuildDataURL("image/svg+xml", []byte(svgLogo))
	for logo, expected := range map[string]string{
		settings.BuildDataURL("text/html", png): settings.BuildDataURL("image/png", png),
		svgLogo:                                 svg,
		"data:image/svg+xml," + strings.ReplaceAll(svgLogo, "<", "%3C"): svg,
		"": "",
	} {
		_, err := d.Settings.UpdateSettings(t.Context(), modeltest.Actor, settings.SettingsInput{Brand: &settings.BrandInput{Logo: &logo}})
		require.NoError(t, err)
		stored, err := d.Settings.GetSettingsWithLogo(t.Context())
		require.NoError(t, err)
		assert.Equal(t, expected, stored.Brand.Logo)
		assert.Equal(t, expected == "", stored.Brand.LogoHash == "")
	}
}

func TestCreateReceiver_UsesContractsOnOffer(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	existing, _, err := d.Receivers.CreateReceiver(t.Context(), d.Main, modeltest.Actor, models.ReceiverInput{URL: new("http://127.0.0.1:9/")})
	require.NoError(t, err)
	require.Equal(t, "deewan", existing.Contract)
	_, err = updateSettings(t, d, `{"contracts":["nextpdf","standard"],"default_contract":"standard"}`)
	require.NoError(t, err)

	created, secret, err := d.Receivers.CreateReceiver(t.Context(), d.Main, modeltest.Actor, models.ReceiverInput{URL: new("http://127.0.0.1:9/")})
	require.NoError(t, err)
	assert.Equal(t, "standard", created.Contract)
	assert.True(t, strings.HasPrefix(secret, "whsec_"))

	for _, name := range []string{"deewan", "soap"} {
		_, _, err = d.Receivers.CreateReceiver(t.Context(), d.Main, modeltest.Actor, models.ReceiverInput{Contract: &name})
		assert.EqualError(t, err, "The contract must be one of: standard, nextpdf.")
		assert.True(t, models.HasFieldError(err, "url"), "the other fields are validated too")
	}
	_, err = d.Receivers.UpdateReceiver(t.Context(), d.Main, modeltest.Actor, existing.ID, existing.Version, models.ReceiverInput{Contract: new("deewan"), Paused: new(true)})
	assert.NoError(t, err)
}
