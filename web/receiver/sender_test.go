package receiver_test

import (
	"bytes"
	"cmp"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"postern/models/contract"
	"postern/web/receiver"
)

// Both secrets are valid under every contract.
const (
	secret      = "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8="
	otherSecret = "whsec_Hx4dHBsaGRgXFhUUExIREA8ODQwLCgkIBwYFBAMCAQA="
)

var now = time.Date(2027, 1, 4, 9, 30, 0, 0, time.UTC)

// newVerifier fills in the secret, the site and the clock that tests share.
func newVerifier(t *testing.T, config receiver.Config) *receiver.Verifier {
	t.Helper()
	config.Site = cmp.Or(config.Site, "main")
	if config.Secrets == nil {
		config.Secrets = []string{secret}
	}
	if config.Now == nil {
		config.Now = func() time.Time { return now }
	}
	verifier, err := receiver.NewVerifier(config)
	require.NoError(t, err)
	return verifier
}

func newMessage(id string) contract.Message {
	return contract.Message{
		EventID: id, DeliveryID: id, ReceiverID: "r1", Site: "main", Event: "content.published",
		OccurredAt: now, Data: []byte(`{"z":1.10,  "a":"<b>&/ ไทย Việt"}`),
	}
}

type delivery struct {
	header http.Header
	body   []byte
}

// sign builds the request that Postern would send at the time of the event.
func sign(t *testing.T, c *contract.Contract, m contract.Message, secrets ...string) delivery {
	t.Helper()
	return signBody(t, c, m, c.Body(m), secrets...)
}

func signBody(t *testing.T, c *contract.Contract, m contract.Message, body []byte, secrets ...string) delivery {
	t.Helper()
	var keys [][]byte
	for _, s := range secrets {
		key, err := c.Key(s)
		require.NoError(t, err)
		keys = append(keys, key)
	}
	d := delivery{header: http.Header{}, body: body}
	for _, header := range c.Headers(m, body, keys, m.OccurredAt) {
		d.header.Set(header.Name, header.Value)
	}
	return d
}

func (d delivery) sendTo(handler http.Handler) *httptest.ResponseRecorder {
	request := httptest.NewRequest(http.MethodPost, "/", bytes.NewReader(d.body))
	request.Header = d.header
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, request)
	return response
}

func forEachContract(t *testing.T, test func(t *testing.T, c *contract.Contract, contractName receiver.Contract)) {
	t.Helper()
	for _, c := range contract.ListByKind(contract.KindFixed) {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			test(t, c, receiver.Contract(c.Name))
		})
	}
}
