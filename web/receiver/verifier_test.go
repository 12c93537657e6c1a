package receiver_test

import (
	"crypto/fips140"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/contract"
	"postern/web/receiver"
)

func TestVerify_ReturnsSignedEvent(t *testing.T) {
	t.Parallel()
	forEachContract(t, func(t *testing.T, c *contract.Contract, contractName receiver.Contract) {
		m := newMessage("e1")
		d := sign(t, c, m, secret)
		for _, unsigned := range []string{"X-Deewan-Event", "X-Deewan-Delivery", "X-NextPDF-Event", "X-NextPDF-Delivery-Id"} {
			d.header.Set(unsigned, "forged")
		}

		event, err := newVerifier(t, receiver.Config{Contract: contractName}).Verify(d.header, d.body)

		require.NoError(t, err)
		assert.Equal(t, "e1", event.ID)
		assert.Equal(t, m.Event, event.Name)
		assert.Equal(t, "main", event.Site)
		assert.WithinDuration(t, now, event.OccurredAt, 0)
		assert.Equal(t, string(m.Data), string(event.Data))
		detected, _ := receiver.Detect(d.header)
		assert.Equal(t, contractName, detected)
	})
}

func TestVerify_RejectsInvalidRequests(t *testing.T) {
	t.Parallel()
	forEachContract(t, func(t *testing.T, c *contract.Contract, contractName receiver.Contract) {
		verifier := newVerifier(t, receiver.Config{Contract: contractName, Events: []string{"content.published"}})
		m := newMessage("e1")
		valid := sign(t, c, m, secret)
		unsupported := m
		unsupported.Event = "media.created"

		for name, test := range map[string]struct {
			delivery
			expected error
		}{
			"wrong secret":      {sign(t, c, m, otherSecret), receiver.ErrSignature},
			"no headers":        {delivery{http.Header{}, valid.body}, receiver.ErrSignature},
			"one more space":    {delivery{valid.header, append(c.Body(m), ' ')}, receiver.ErrSignature},
			"unsigned non-JSON": {delivery{valid.header, []byte("{")}, receiver.ErrSignature},
			"signed non-JSON":   {signBody(t, c, m, []byte("{"), secret), receiver.ErrMalformed},
			"signed null":       {signBody(t, c, m, []byte("null"), secret), receiver.ErrMalformed},
			"no id":             {sign(t, c, newMessage(""), secret), receiver.ErrMalformed},
			"unsupported event": {sign(t, c, unsupported, secret), receiver.ErrUnsupported},
		} {
			event, err := verifier.Verify(test.header, test.body)
			require.ErrorIs(t, err, test.expected, name)
			assert.Zero(t, event, name)
		}
	})
}

func TestVerify_RejectsOtherSite(t *testing.T) {
	t.Parallel()
	for _, c := range []*contract.Contract{contract.Deewan, contract.NextPDF} {
		m := newMessage("e1")
		m.Site = "other"
		d := sign(t, c, m, secret)
		config := receiver.Config{Contract: receiver.Contract(c.Name)}

		_, err := newVerifier(t, config).Verify(d.header, d.body)
		require.ErrorIs(t, err, receiver.ErrOtherSite, c.Name)

		config.Site = receiver.AnySite
		event, err := newVerifier(t, config).Verify(d.header, d.body)
		require.NoError(t, err, c.Name)
		assert.Equal(t, "other", event.Site)
	}
}

func TestVerify_EnforcesWindow(t *testing.T) {
	t.Parallel()
	const day = 24 * time.Hour
	for _, test := range []struct {
		contract    *contract.Contract
		window, age time.Duration
		expected    error
	}{
		{contract.NextPDF, 0, 300 * time.Second, nil},
		{contract.NextPDF, 0, 301 * time.Second, receiver.ErrStale},
		{contract.NextPDF, 0, -301 * time.Second, receiver.ErrStale},
		{contract.Standard, 0, -300 * time.Second, nil},
		{contract.Standard, 0, 301 * time.Second, receiver.ErrStale},
		{contract.Standard, time.Hour, time.Hour, nil},
		{contract.Deewan, 0, 30 * day, nil},
		{contract.Deewan, 0, 31 * day, receiver.ErrStale},
		{contract.Deewan, 0, -90 * day, nil},
		{contract.Deewan, day, 2 * day, receiver.ErrStale},
	} {
		m := newMessage("e1")
		m.OccurredAt = now.Add(-test.age)
		d := sign(t, test.contract, m, secret)
		verifier := newVerifier(t, receiver.Config{Contract: receiver.Contract(test.contract.Name), Window: test.window})

		_, err := verifier.Verify(d.header, d.body)
		assert.ErrorIs(t, err, test.expected, "%s, %s old", test.contract.Name, test.age)
	}
}

func TestVerify_AcceptsBothSecretsDuringRotation(t *testing.T) {
	t.Parallel()
	forEachContract(t, func(t *testing.T, c *contract.Contract, contractName receiver.Contract) {
		verifier := newVerifier(t, receiver.Config{Contract: contractName, Secrets: []string{secret + "\r\n", otherSecret}})
		for _, s := range []string{secret, otherSecret} {
			d := sign(t, c, newMessage("e1"), s)
			_, err := verifier.Verify(d.header, d.body)
			require.NoError(t, err)
		}
	})

	both := sign(t, contract.Standard, newMessage("e1"), otherSecret, secret)
	_, err := newVerifier(t, receiver.Config{Contract: receiver.Standard}).Verify(both.header, both.body)
	assert.NoError(t, err, "the second of two signatures counts")
}

func TestNewVerifier_RejectsInvalidConfig(t *testing.T) {
	t.Parallel()
	secrets := []string{secret}
	for expected, config := range map[string]receiver.Config{
		"unknown contract":             {Contract: "other", Secrets: secrets, Site: "main"},
		"a secret is required":         {Site: "main"},
		"secret 2: the value is empty": {Secrets: []string{secret, " "}, Site: "main"},
		"a site is required":           {Secrets: secrets},
		"negative":                     {Secrets: secrets, Site: "main", Window: -1},
		"24 to 64 bytes":               {Contract: receiver.Standard, Secrets: []string{"whsec_AAAA"}, Site: "main"},
	} {
		_, err := receiver.NewVerifier(config)
		assert.ErrorContains(t, err, expected)
	}
}

func TestNewVerifier_RejectsShortSecretOnlyInFIPSMode(t *testing.T) {
	t.Parallel()
	_, err := receiver.NewVerifier(receiver.Config{Secrets: []string{"short"}, Site: "main"})
	assert.Equal(t, fips140.Enforced(), err != nil, err)
}

func TestPackage_ImportsOnlyStandardLibrary(t *testing.T) {
	t.Parallel()
	output, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}").Output()
	require.NoError(t, err)
	assert.Equal(t, []string{"postern/web/receiver"}, strings.Fields(string(output)))
}
