package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/contract"
)

func TestBuildTarget_SendsURLCredentialsAsBasicAuth(t *testing.T) {
	command := checkCommand{URL: "https://hook:p%40ss@example.com/in", Secret: "a secret of some length", Contract: contract.Default}
	target, err := command.buildTarget()
	require.NoError(t, err)
	assert.Equal(t, "https://example.com/in", target.URL.String())
	assert.Equal(t, []contract.Header{{Name: "Authorization", Value: "Basic aG9vazpwQHNz"}}, target.Headers)
	assert.Equal(t, "**** ****", target.Mask("p@ss aG9vazpwQHNz"))
}
