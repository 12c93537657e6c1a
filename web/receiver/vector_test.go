package receiver_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/web/receiver"
)

// The signature comes from openssl dgst -sha256 -hmac.
func TestVerify_NextPDFVector(t *testing.T) {
	t.Parallel()
	body := []byte(`{"delivery_id":"0123456789abcdef0123456789abcdef","job_id":"j1","event_type":"completed","` +
		`data":{"pages":2},"timestamp":"2027-01-04T09:30:00.000+00:00","tenant_id":"main"}`)
	header := http.Header{}
	header.Set("X-NextPDF-Timestamp", "1799055000")
	header.Set("X-NextPDF-Signature", "sha256=2828075939be5ce4cd0e58af1d71fe190c8e8131aa8d6e68926f192aafe52281")
	verifier := newVerifier(t, receiver.Config{
		Contract: receiver.NextPDF,
		Secrets:  []string{"a-fixed-test-secret"},
		Now:      func() time.Time { return time.Unix(1799055000, 0) },
	})

	event, err := verifier.Verify(header, body)
	require.NoError(t, err)
	assert.Equal(t, "0123456789abcdef0123456789abcdef", event.ID)
	assert.Equal(t, "j1", event.JobID)

	header.Set("X-NextPDF-Timestamp", "1799055001")
	_, err = verifier.Verify(header, body)
	assert.ErrorIs(t, err, receiver.ErrSignature)
}

func TestVerify_PublishedStandardVector(t *testing.T) {
	t.Parallel()
	body := []byte(`{"test": 2432232314}`)
	header := http.Header{}
	header.Set("webhook-id", "msg_p5jXN8AQM9LWM0D4loKWxJek")
	header.Set("webhook-timestamp", "1614265330")
	header.Set("webhook-signature", "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=")
	verifier := newVerifier(t, receiver.Config{
		Contract: receiver.Standard,
		Secrets:  []string{"whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"},
	})

	_, err := verifier.Verify(header, body)
	require.ErrorIs(t, err, receiver.ErrMalformed, "the signature is valid, but the vector's body has no event name")

	header.Set("webhook-timestamp", "1614265331")
	_, err = verifier.Verify(header, body)
	assert.ErrorIs(t, err, receiver.ErrSignature)
}
