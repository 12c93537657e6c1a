package contract_test

import (
	"encoding/json"
	"net/http"
	"strconv"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/contract"
)

// nonCanonicalData would not survive being decoded and encoded again.
const nonCanonicalData = `{"z":1,  "a":"<b>&/ ไทย Việt","n":9007199254740993,"x":1.10,"e":1e400}`

var (
	// 09:30:00.120999 UTC, Unix time 1799055000.
	occurredAt = time.Date(2027, 1, 4, 16, 30, 0, 120_999_000, time.FixedZone("Bangkok", 7*60*60))
	keys       = [][]byte{[]byte("the-current-secret-of-32-bytes!!"), []byte("the-previous-secret-32-bytes-too")}
)

func newMessage() contract.Message {
	return contract.Message{
		EventID: "evt_1", DeliveryID: "0123456789abcdef0123456789abcdef", ReceiverID: "rcv_1",
		Site: "main", Event: "content.published", JobID: "jobs/7",
		OccurredAt: occurredAt, Data: []byte(nonCanonicalData),
	}
}

func buildHeadersAt(c *contract.Contract, m contract.Message, keys [][]byte, now time.Time) http.Header {
	header := http.Header{}
	for _, h := range c.Headers(m, c.Body(m), keys, now) {
		header.Add(h.Name, h.Value)
	}
	return header
}

// The signatures in this file come from OpenSSL, in hex or with -binary | base64:
//
//	printf %s "$SIGNED_TEXT" | openssl dgst -sha256 -hmac "$KEY"
func TestContract_MatchesGoldenRequest(t *testing.T) {
	t.Parallel()
	tests := []struct {
		contract *contract.Contract
		body     string
		headers  [][2]string
	}{
		{
			contract.Deewan,
			`{"id":"evt_1","event":"content.published","site_id":"main",` +
				`"occurred_at":"2027-01-04T09:30:00.120Z","data":` + nonCanonicalData + `}`,
			[][2]string{
				{"X-Deewan-Event", "content.published"},
				{"X-Deewan-Delivery", "rcv_1"},
				{"X-Deewan-Signature", "sha256=2596e450732fe0fb210606d58bc0951ace0b921b73007eee21905cfec35c986a"},
			},
		},
		{
			contract.NextPDF,
			`{"delivery_id":"0123456789abcdef0123456789abcdef","job_id":"jobs/7","event_type":"content.published",` +
				`"data":` + nonCanonicalData + `,"timestamp":"2027-01-04T09:30:00.120+00:00","tenant_id":"main"}`,
			[][2]string{
				{"X-NextPDF-Event", "content.published"},
				{"X-NextPDF-Delivery-Id", "0123456789abcdef0123456789abcdef"},
				{"X-NextPDF-Timestamp", "1799055000"},
				{"X-NextPDF-Signature", "sha256=e990b7064737adbaac09286ba07ed4f202605c83973f6df1933ef1e34276ab2b"},
			},
		},
		{
			contract.Standard,
			`{"type":"content.published","timestamp":"2027-01-04T09:30:00.120Z","data":` + nonCanonicalData + `}`,
			[][2]string{
				{"webhook-id", "evt_1"},
				{"webhook-timestamp", "1799055010"},
				{"webhook-signature", "v1,pa+c/0fx22iQJSXrOE1BYJsJhdZFxEzoke8vpiavHoQ= " +
					"v1,zKev1WE/vi94Yxjx7mt+z4doun28O8Tpn9rSXzgMMUk="},
			},
		},
	}
	require.Len(t, tests, len(contract.ListByKind(contract.KindFixed)), "every contract needs a golden request")
	for _, tt := range tests {
		t.Run(tt.contract.Name, func(t *testing.T) {
			t.Parallel()
			body := tt.contract.Body(newMessage())
			assert.Equal(t, tt.body, string(body))

			var headers [][2]string
			var names []string
			for _, h := range tt.contract.Headers(newMessage(), body, keys, occurredAt.Add(10*time.Second)) {
				headers, names = append(headers, [2]string{h.Name, h.Value}), append(names, h.Name)
			}
			assert.Equal(t, tt.headers, headers)
			assert.Equal(t, names, tt.contract.HeaderNames())
		})
	}
}

func TestBody_EscapesNextPDFJobID(t *testing.T) {
	t.Parallel()
	for jobID, expected := range map[string]string{
		"":               `"evt_1"`,
		`a/b "c" \ <d>&`: `"a/b \"c\" \\ <d>&"`,
		"งาน Việt 🙂":     `"งาน Việt 🙂"`,
		"a\n\x00\x1f":    `"a\u000a\u0000\u001f"`,
	} {
		m := newMessage()
		m.JobID = jobID
		body := contract.NextPDF.Body(m)
		assert.Contains(t, string(body), `"job_id":`+expected+`,`)
		assert.True(t, json.Valid(body))
	}
}

func TestHeaders_NextPDFTimestampAdvancesInSteps(t *testing.T) {
	t.Parallel()
	const start = 1799055000
	tests := []struct{ occurred, now, expected int64 }{
		{start, start, start},
		{start, start + 239, start},
		{start, start + 240, start + 240},
		{start, start + 479, start + 240},
		{start, start + 86_401, start + 86_400},
		{start, start - 239, start},
		{start, start - 1000, start - 960},
		{-5, 100, 0},
		{-5, 500, 480},
	}
	for _, tt := range tests {
		m := newMessage()
		m.OccurredAt = time.Unix(tt.occurred, 0)
		header := buildHeadersAt(contract.NextPDF, m, keys, time.Unix(tt.now, 0))
		assert.Equal(t, strconv.FormatInt(tt.expected, 10), header.Get("X-NextPDF-Timestamp"), "%+v", tt)
	}
}

func TestHeaders_NextPDFSignsAdvancedTimestamp(t *testing.T) {
	t.Parallel()
	header := buildHeadersAt(contract.NextPDF, newMessage(), keys, occurredAt.Add(5*time.Minute))
	assert.Equal(t, "sha256=70d0939ccb94fb427f0ff5a177f053a1214bbdffb260ec32fded644039fadae6", header.Get("X-NextPDF-Signature"))
}

func TestHeaders_MatchesPublishedStandardVector(t *testing.T) {
	t.Parallel()
	key, err := contract.Standard.Key("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw")
	require.NoError(t, err)
	headers := contract.Standard.Headers(contract.Message{EventID: "msg_p5jXN8AQM9LWM0D4loKWxJek"},
		[]byte(`{"test": 2432232314}`), [][]byte{key}, time.Unix(1614265330, 0))
	assert.Contains(t, headers, contract.Header{Name: "webhook-signature", Value: "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="})
}

func TestHeaders_ReferenceLibraryVerifiesBothSecrets(t *testing.T) {
	t.Parallel()
	c := contract.Standard
	current, previous := c.NewSecret(), c.NewSecret()
	var keys [][]byte
	for _, secret := range []string{current, previous} {
		key, err := c.Key(secret)
		require.NoError(t, err)
		keys = append(keys, key)
	}
	verify := func(secret string) error {
		verifier, err := standardwebhooks.NewWebhook(secret)
		require.NoError(t, err)
		return verifier.Verify(c.Body(newMessage()), buildHeadersAt(c, newMessage(), keys, time.Now()))
	}
	require.NoError(t, verify(current))
	require.NoError(t, verify(previous))
	require.Error(t, verify(c.NewSecret()))
}

func TestClassifyStatus_MatchesEachContract(t *testing.T) {
	t.Parallel()
	const ack, retry, final, gone = contract.Acknowledged, contract.Retry, contract.Final, contract.Gone
	type verdicts [3]contract.Verdict // deewan, nextpdf, standard
	ranges := []struct {
		from, to int
		expected verdicts
	}{
		{0, 0, verdicts{retry, retry, retry}},
		{100, 199, verdicts{final, retry, retry}},
		{200, 299, verdicts{ack, ack, ack}},
		{300, 399, verdicts{final, retry, retry}},
		{400, 407, verdicts{final, final, retry}},
		{408, 408, verdicts{retry, final, retry}},
		{409, 409, verdicts{final, final, retry}},
		{410, 410, verdicts{final, final, gone}},
		{411, 428, verdicts{final, final, retry}},
		{429, 429, verdicts{retry, retry, retry}},
		{430, 499, verdicts{final, final, retry}},
		{500, 599, verdicts{retry, retry, retry}},
		{600, 999, verdicts{final, retry, retry}},
	}
	for _, r := range ranges {
		for status := r.from; status <= r.to; status++ {
			actual := verdicts{contract.Deewan.ClassifyStatus(status), contract.NextPDF.ClassifyStatus(status), contract.Standard.ClassifyStatus(status)}
			assert.Equal(t, r.expected, actual, "status %d", status)
		}
	}
}

func TestAll_ListsRegisteredContracts(t *testing.T) {
	t.Parallel()
	type properties struct {
		name                           string
		timeout                        time.Duration
		blocksUnknownHost, severalKeys bool
		events                         int
	}
	var actual []properties
	for _, c := range contract.ListByKind(contract.KindFixed) {
		actual = append(actual, properties{c.Name, c.Timeout, c.BlocksUnknownHost, c.SignsWithSeveralKeys, len(c.Events)})
		found, _ := contract.Lookup(c.Name)
		assert.Same(t, c, found)
		for _, event := range c.Events {
			var object map[string]json.RawMessage
			require.NoError(t, json.Unmarshal([]byte(event.Example), &object), event.Name)
			assert.NotEmpty(t, event.Description, event.Name)
		}
	}
	assert.Equal(t, []properties{
		{contract.Default, 5 * time.Second, false, false, 13},
		{"nextpdf", 15 * time.Second, true, false, 4},
		{"standard", 15 * time.Second, false, true, 0},
	}, actual)

	_, found := contract.Lookup("other")
	assert.False(t, found)
}

func BenchmarkBodyAndHeaders(b *testing.B) {
	for _, c := range contract.ListByKind(contract.KindFixed) {
		b.Run(c.Name, func(b *testing.B) {
			m := newMessage()
			b.ReportAllocs()
			for b.Loop() {
				c.Headers(m, c.Body(m), keys[:1], occurredAt)
			}
		})
	}
}

func TestShouldThrottle_OnlyForOverloadStatuses(t *testing.T) {
	t.Parallel()
	for c, expected := range map[*contract.Contract][]int{
		contract.Deewan:   {429},
		contract.NextPDF:  {429},
		contract.Standard: {429, 502, 504},
	} {
		var throttling []int
		for status := range 1000 {
			if c.ShouldThrottle(status) {
				throttling = append(throttling, status)
			}
		}
		assert.Equal(t, expected, throttling, c.Name)
	}
}
