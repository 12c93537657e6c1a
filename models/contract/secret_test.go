package contract_test

import (
	"bytes"
	"crypto/fips140"
	"encoding/base64"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/contract"
)

func buildStandardSecret(keyBytes int) string {
	return "whsec_" + base64.StdEncoding.EncodeToString(bytes.Repeat([]byte{0xfb}, keyBytes))
}

func TestKey_ParsesStandardSecret(t *testing.T) {
	t.Parallel()
	for secret, size := range map[string]int{
		buildStandardSecret(24):                         24,
		buildStandardSecret(64):                         64,
		strings.TrimRight(buildStandardSecret(32), "="): 32,
		" " + buildStandardSecret(32) + "\r\n":          32,
	} {
		key, err := contract.Standard.Key(secret)
		require.NoError(t, err)
		assert.Equal(t, bytes.Repeat([]byte{0xfb}, size), key)
	}
	for secret, expected := range map[string]string{
		"correct-horse-battery": "must start with whsec_",
		"whsec_correct horse!":  "must be base64",
		buildStandardSecret(23): "between 24 and 64 bytes, not 23",
		buildStandardSecret(65): "between 24 and 64 bytes, not 65",
	} {
		_, err := contract.Standard.Key(secret)
		require.ErrorContains(t, err, expected)
		assert.NotContains(t, err.Error(), secret[6:])
	}
}

func TestNewSecret_ReturnsDistinctValidSecrets(t *testing.T) {
	t.Parallel()
	for _, c := range contract.ListByKind(contract.KindFixed) {
		var signed [2][]contract.Header
		for i := range signed {
			key, err := c.Key(c.NewSecret())
			require.NoError(t, err)
			assert.GreaterOrEqual(t, len(key), 32)
			signed[i] = c.Headers(newMessage(), nil, [][]byte{key}, occurredAt)
		}
		assert.NotEqual(t, signed[0], signed[1])

		_, err := c.Key("")
		require.Error(t, err)
	}
}

func TestKey_RejectsShortSecretOnlyInFIPSMode(t *testing.T) {
	t.Parallel()
	for _, c := range []*contract.Contract{contract.Deewan, contract.NextPDF} {
		for _, secret := range []string{"x", " 13 bytes ok ", "fourteen bytes"} {
			key, err := c.Key(secret)
			if fips140.Enforced() && len(secret) < 14 {
				require.ErrorContains(t, err, "at least 14 bytes")
				continue
			}
			require.NoError(t, err)
			assert.Equal(t, secret, string(key))
			assert.NotPanics(t, func() { c.Headers(newMessage(), nil, [][]byte{key}, occurredAt) })
		}
	}
}

// The FIPS mode is fixed when a process starts, so the signing tests run again in new ones.
func TestHeaders_SignsInFIPSModes(t *testing.T) {
	t.Parallel()
	tests := []string{
		"TestContract_MatchesGoldenRequest", "TestHeaders_MatchesPublishedStandardVector",
		"TestNewSecret_ReturnsDistinctValidSecrets", "TestKey_RejectsShortSecretOnlyInFIPSMode",
	}
	for _, mode := range []string{"on", "only"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run", strings.Join(tests, "|"))
			cmd.Env = append(os.Environ(), "GODEBUG=fips140="+mode)
			output, err := cmd.CombinedOutput()
			require.NoError(t, err, "%s", output)
			for _, test := range tests {
				assert.Contains(t, string(output), "--- PASS: "+test)
			}
		})
	}
}
