package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/scheduler"
)

func TestRetention_UnmarshalText(t *testing.T) {
	t.Parallel()
	for text, expected := range map[string]time.Duration{
		"30d": 30 * day, " 30 Days ": 30 * day, "1 day": day, "12h": 12 * time.Hour, "1.5 hours": 90 * time.Minute,
		"90min": 90 * time.Minute, "2w": 14 * day, "1 year": 365 * day, "5s": 5 * time.Second, "Forever": 0,
	} {
		actual := retention(-1)
		require.NoError(t, actual.UnmarshalText([]byte(text)), text)
		assert.Equal(t, expected, time.Duration(actual), text)
	}
	for _, text := range []string{"", "0", "0d", "30", "-1d", "6m", "6 months", "never", "1,5d", "99999999999999999999999d"} {
		assert.ErrorContains(t, new(retention).UnmarshalText([]byte(text)), "forever", text)
	}
}

func TestParse_FlagOverridesInvalidVariable(t *testing.T) {
	for variable, flag := range map[string]string{
		"POSTERN_RETENTION": "--retention=1d", "POSTERN_ROLE": "--role=web", "POSTERN_DEMO": "--demo=false",
		"POSTERN_LOG_LEVEL": "--log-level=warn", "POSTERN_PUBLIC_URL": "--public-url=https://example.com",
		"POSTERN_TRUSTED_PROXY": "--trusted-proxy=10.0.0.1", "POSTERN_ALLOW_DESTINATION": "--allow-destination=10.0.0.1",
	} {
		t.Run(variable, func(t *testing.T) {
			expected, err := newParser().Parse([]string{"serve", flag})
			require.NoError(t, err)
			t.Setenv(variable, "invalid")
			actual, err := newParser().Parse([]string{"serve", flag})
			require.NoError(t, err)
			assert.Equal(t, expected.Selected().Target.Interface(), actual.Selected().Target.Interface())

			_, err = newParser().Parse([]string{"serve"})
			assert.ErrorContains(t, err, `"invalid"`, "without the flag, the variable is checked")
		})
	}
}

func TestRetention_DefaultMatchesScheduler(t *testing.T) {
	t.Setenv("POSTERN_RETENTION", "")
	unsetEmptyVariables()
	command, err := newParser().Parse([]string{"serve"})
	require.NoError(t, err)
	assert.EqualValues(t, scheduler.DefaultRetention, command.Selected().Target.Interface().(serveCommand).Retention)
}
