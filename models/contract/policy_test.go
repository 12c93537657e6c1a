package contract_test

import (
	"flag"
	"math"
	"net/http"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"postern/models/contract"
)

// TestMain fixes the seed of the property tests; -rapid.seed picks another.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

var almostOne = math.Nextafter(1, 0)

func TestPolicy_Schedules(t *testing.T) {
	t.Parallel()
	const s, m, h = time.Second, time.Minute, time.Hour
	type delays = []time.Duration
	type override = contract.Override
	aggressive := delays{2 * s, 4 * s, 8 * s, 16 * s, 32 * s, 64 * s, 128 * s, 256 * s, 512 * s}
	patient := delays{5 * s, 5 * m, 30 * m, 2 * h, 5 * h, 10 * h, 14 * h, 20 * h, 24 * h}
	tests := []struct {
		name     string
		policy   contract.Policy
		longest  delays
		shortest float64 // as a fraction of the longest
	}{
		{"deewan", contract.Deewan.Policy("default", override{}), delays{m, 2 * m, 4 * m, 8 * m}, 0.5},
		{"nextpdf", contract.NextPDF.Policy("default", override{}), delays{s, 2 * s, 4 * s, 8 * s}, 1},
		{"standard", contract.Standard.Policy("default", override{}), patient, 0.9},
		{"aggressive", contract.NextPDF.Policy("aggressive", override{}), aggressive, 1},
		{"patient", contract.Deewan.Policy("patient", override{}), patient, 0.9},
		{"unknown preset", contract.NextPDF.Policy("other", override{}), delays{s, 2 * s, 4 * s, 8 * s}, 1},
		{"one attempt", contract.Deewan.Policy("", override{Attempts: 1}), nil, 1},
		{"deewan cap", contract.Deewan.Policy("", override{Attempts: 3, Base: 40 * m}), delays{40 * m, h}, 0.5},
		{"nextpdf cap", contract.NextPDF.Policy("", override{Attempts: 3, Base: 200 * s}), delays{200 * s, 300 * s}, 1},
		{"aggressive cap", contract.Deewan.Policy("aggressive", override{Attempts: 11}), append(aggressive, 600*s), 1},
		{"last step repeats", contract.Standard.Policy("", override{Attempts: 11}), append(patient, 24*h), 0.9},
		{"capped steps", contract.Standard.Policy("", override{Attempts: 4, Cap: 10 * m}), delays{5 * s, 5 * m, 10 * m}, 0.9},
		{"base replaces steps", contract.Standard.Policy("", override{Attempts: 4, Base: s}), delays{s, 2 * s, 4 * s}, 0.9},
		{"base raises the cap", contract.NextPDF.Policy("", override{Attempts: 3, Base: h}), delays{h, h}, 1},
		{"given cap wins", contract.NextPDF.Policy("", override{Attempts: 2, Base: h, Cap: m}), delays{m}, 1},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			require.Equal(t, len(tt.longest)+1, tt.policy.Attempts)
			var outage time.Duration
			for i, longest := range tt.longest {
				shortest := time.Duration(float64(longest) * tt.shortest)
				assert.Equal(t, longest, tt.policy.ComputeDelay(i+1, 0, almostOne))
				assert.Equal(t, shortest, tt.policy.ComputeDelay(i+1, 0, 0))
				outage += shortest
			}
			assert.Equal(t, outage, tt.policy.MinRetryDuration())
		})
	}
}

func TestWait_Properties(t *testing.T) {
	t.Parallel()
	duration := rapid.Map(rapid.Int64Min(0), func(n int64) time.Duration { return time.Duration(n) })
	rapid.Check(t, func(t *rapid.T) {
		c := rapid.SampledFrom(contract.All()).Draw(t, "contract")
		policy := c.Policy(rapid.SampledFrom(contract.Presets()).Draw(t, "preset"), contract.Override{
			Attempts: rapid.IntRange(0, 200).Draw(t, "attempts"),
			Base:     duration.Draw(t, "base"),
			Cap:      duration.Draw(t, "cap"),
		})
		attempt := rapid.IntRange(1, math.MaxInt32-1).Draw(t, "attempt")
		random := rapid.Float64Range(0, almostOne).Draw(t, "random")
		retryAfter := duration.Draw(t, "retry after")

		wait := policy.ComputeDelay(attempt, 0, random)
		assert.Positive(t, wait)
		assert.GreaterOrEqual(t, policy.ComputeDelay(attempt+1, 0, random), wait, "delays never decrease")
		assert.LessOrEqual(t, policy.ComputeDelay(attempt, 0, 0), wait, "0 gives the minimum delay")

		lengthened := policy.ComputeDelay(attempt, retryAfter, random)
		assert.GreaterOrEqual(t, lengthened, wait, "Retry-After never shortens")
		assert.LessOrEqual(t, lengthened, policy.Cap)
		assert.True(t, lengthened >= retryAfter || lengthened == policy.Cap, "Retry-After applies up to the cap")
		assert.Contains(t, []time.Duration{wait, retryAfter, policy.Cap}, lengthened)

		if policy.Attempts > 1 {
			assert.GreaterOrEqual(t, policy.MinRetryDuration(), policy.ComputeDelay(policy.Attempts-1, 0, 0), "the sum never overflows")
		}
	})
}

var now = time.Date(2027, 1, 4, 9, 30, 0, 0, time.UTC)

var retryAfterCases = map[string]time.Duration{
	"120":                            2 * time.Minute,
	" 007\t":                         7 * time.Second,
	"Mon, 04 Jan 2027 09:31:00 GMT":  time.Minute,
	"Monday, 04-Jan-27 09:31:00 GMT": time.Minute,
	"Mon Jan  4 09:31:00 2027":       time.Minute,
	"99999999999999999999999":        math.MaxInt64 / time.Second * time.Second,
	"Fri, 31 Dec 9999 23:59:59 GMT":  math.MaxInt64,
	"Mon, 04 Jan 2027 09:29:00 GMT":  0,
	"99999999999999999999999x":       0,
	"":                               0,
	"0":                              0,
	"-5":                             0,
	"+5":                             0,
	"1.5":                            0,
	"1 2":                            0,
	"๑๒":                             0,
	"soon":                           0,
}

func TestParseRetryAfter_ParsesSecondsAndDates(t *testing.T) {
	t.Parallel()
	for header, expected := range retryAfterCases {
		assert.Equal(t, expected, contract.ParseRetryAfter(header, now), "%q", header)
	}
}

func TestParseRetryAfter_SecondsAndDatesAreEquivalent(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		seconds := rapid.Int64Range(-5e9, 5e9).Draw(t, "seconds")
		wait := time.Duration(seconds) * time.Second
		assert.Equal(t, max(wait, 0), contract.ParseRetryAfter(strconv.FormatInt(seconds, 10), now))
		assert.Equal(t, max(wait, 0), contract.ParseRetryAfter(now.Add(wait).Format(http.TimeFormat), now))
	})
}

func FuzzParseRetryAfter(f *testing.F) {
	for header := range retryAfterCases {
		f.Add(header)
	}
	f.Fuzz(func(t *testing.T, header string) {
		wait := contract.ParseRetryAfter(header, now)
		require.GreaterOrEqual(t, wait, time.Duration(0))
		require.LessOrEqual(t, contract.ParseRetryAfter(header, now.Add(time.Hour)), wait)
	})
}
