package oidc

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParseGroups_ReadsEachClaimShape(t *testing.T) {
	var claims claimSet
	require.NoError(t, json.Unmarshal([]byte(`{"groups": ["sre"], "role": "sre", "realm": {"roles": ["sre"]},
		"https://example.com/groups": ["sre"], "project": {"sre": {}}, "count": 1, "email_verified": "true"}`), &claims))
	for _, path := range []string{"groups", "role", "realm.roles", "https://example.com/groups", "project"} {
		groups, err := parseGroups(claims.findClaim(path))
		require.NoError(t, err)
		assert.Equal(t, []string{"sre"}, groups, path)
	}
	assert.Nil(t, claims.findClaim("realm.missing"))
	_, err := parseGroups(claims.findClaim("count"))
	require.Error(t, err)
	assert.True(t, claims.isEmailVerified())
	assert.False(t, claimSet{"email_verified": []byte(`"false"`)}.isEmailVerified())
}

func TestGroupMapping_RejectsInvalidText(t *testing.T) {
	for _, text := range []string{"owner", "=owner", "sre=admin", "sre=main:owner", "sre=:admin", "sre=_operator:viewer"} {
		assert.ErrorContains(t, new(GroupMapping).UnmarshalText([]byte(text)), text)
	}
}
