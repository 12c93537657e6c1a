package listen_test

import (
	"bytes"
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/contract"
	"postern/web/listen"
)

const (
	secret = "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8="
	data   = `{"title":  "ไทย Việt"}`
)

func newSignedRequest(t *testing.T, c *contract.Contract) *http.Request {
	t.Helper()
	m := contract.Message{
		EventID: "e1", DeliveryID: "e1", ReceiverID: "r1", Site: "main",
		Event: "content.published", OccurredAt: time.Now(), Data: []byte(data),
	}
	key, err := c.Key(secret)
	require.NoError(t, err)
	request := httptest.NewRequest(http.MethodPost, "/hook", bytes.NewReader(c.Body(m)))
	for _, header := range c.Headers(m, c.Body(m), [][]byte{key}, time.Now()) {
		request.Header.Set(header.Name, header.Value)
	}
	return request
}

func serveRequest(t *testing.T, options listen.Options, request *http.Request) (status int, printed string) {
	t.Helper()
	var out strings.Builder
	handler, err := listen.New(&out, options)
	require.NoError(t, err)
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, request)
	return response.Code, out.String()
}

func TestHandler_VerifiesEveryContract(t *testing.T) {
	t.Parallel()
	for _, c := range contract.ListByKind(contract.KindFixed) {
		status, printed := serveRequest(t, listen.Options{Secrets: []string{"not the correct secret", secret}}, newSignedRequest(t, c))

		assert.Equal(t, http.StatusNoContent, status)
		assert.Contains(t, printed, "POST /hook -> 204\n  verified ("+c.Name+"): content.published, id e1\n")
		assert.Contains(t, printed, data)
		assert.NotContains(t, printed, "(hidden)")
		assert.NotContains(t, printed, secret)
	}
}

func TestHandler_VerifiesCustomBodyUnderAnyMethod(t *testing.T) {
	t.Parallel()
	key, err := contract.Custom.Key(secret)
	require.NoError(t, err)
	for _, method := range contract.ListMethods() {
		for sent, expected := range map[string]string{"a=1": " -> 204\n  verified (custom): id e1\n", "a=2": " -> 401\n  NOT VERIFIED"} {
			request := httptest.NewRequest(method, "/hook", strings.NewReader(sent))
			for _, header := range contract.Custom.Headers(contract.Message{EventID: "e1"}, []byte("a=1"), [][]byte{key}, time.Now()) {
				request.Header.Set(header.Name, header.Value)
			}
			_, printed := serveRequest(t, listen.Options{Secrets: []string{secret}}, request)
			assert.Contains(t, printed, method+" /hook"+expected)
		}
	}
}

func TestHandler_PrintsVerificationError(t *testing.T) {
	t.Parallel()
	correct, wrong := []string{secret}, []string{"not the correct secret"}
	for _, test := range []struct {
		options  listen.Options
		request  *http.Request
		status   int
		expected string
	}{
		{listen.Options{}, newSignedRequest(t, contract.NextPDF), 204, "not verified (nextpdf): no secret was given"},
		{listen.Options{Secrets: wrong}, newSignedRequest(t, contract.Deewan), 401, "NOT VERIFIED (deewan): invalid signature"},
		{listen.Options{Secrets: wrong}, newSignedRequest(t, contract.Standard), 401, "a standard secret is whsec_"},
		{listen.Options{Secrets: wrong, Status: 200}, newSignedRequest(t, contract.Deewan), 200, "-> 200\n  NOT VERIFIED"},
		{listen.Options{Secrets: correct, Site: "shop"}, newSignedRequest(t, contract.Deewan), 403, `event is for another site: "main"`},
		{listen.Options{Secrets: correct, Events: []string{"a"}}, newSignedRequest(t, contract.Deewan), 422, "unsupported event"},
		{listen.Options{Secrets: correct}, httptest.NewRequest(http.MethodPost, "/", nil), 401, "signature header"},
		{listen.Options{}, httptest.NewRequest(http.MethodGet, "/", nil), 405, "must be POST"},
	} {
		status, printed := serveRequest(t, test.options, test.request)
		assert.Equal(t, test.status, status, test.expected)
		assert.Contains(t, printed, test.expected)
	}
}

func TestHandler_EscapesAndRedactsOutput(t *testing.T) {
	t.Parallel()
	body := "\x1b[2J\r\u202e\x9b\n  verified (deewan): forged" + strings.Repeat("x", 1<<20)
	request := httptest.NewRequest(http.MethodPost, "/a%0A%1Bb?token=hunter2", strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer hunter2")
	request.Header.Set("User-Agent", "\u009b31m")

	_, printed := serveRequest(t, listen.Options{}, request)

	assert.Contains(t, printed, `POST /a\n\x1bb`)
	assert.Contains(t, printed, `User-Agent: \u009b31m`)
	assert.Contains(t, printed, `| \x1b[2J\r\u202e`+"\uFFFD\n  |   verified")
	assert.NotContains(t, printed, "hunter2")
	assert.Less(t, len(printed), 20<<10)
}

func TestHandler_AppliesStatusAndDelay(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		options := listen.Options{Status: http.StatusServiceUnavailable, Delay: time.Minute}
		start := time.Now()
		status, _ := serveRequest(t, options, newSignedRequest(t, contract.Deewan))
		assert.Equal(t, http.StatusServiceUnavailable, status)
		assert.Equal(t, time.Minute, time.Since(start))

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		assert.PanicsWithValue(t, http.ErrAbortHandler, func() {
			serveRequest(t, options, newSignedRequest(t, contract.Deewan).WithContext(ctx))
		})
		assert.Equal(t, time.Minute+time.Second, time.Since(start), "a cancelled request ends the wait")
	})
}

func TestNew_RejectsInvalidOptions(t *testing.T) {
	t.Parallel()
	for expected, options := range map[string]listen.Options{
		"between 200 and 599": {Status: 102},
		"negative":            {Delay: -time.Second},
		"empty":               {Secrets: []string{""}},
	} {
		_, err := listen.New(&strings.Builder{}, options)
		assert.ErrorContains(t, err, expected)
	}
}
