package overview

import (
	"strings"
	"time"

	"postern/models"
)

// Period is a time range that ends with the current bucket. Buckets are aligned to UTC.
type Period struct {
	Name        string
	BucketSize  time.Duration
	BucketCount int
}

// The periods that aggregate_traffic.sql maintains.
var (
	LastHour  = Period{"1h", time.Minute, 60}
	LastDay   = Period{"24h", time.Hour, 24}
	LastMonth = Period{"30d", 24 * time.Hour, 30}
	Periods   = []Period{LastHour, LastDay, LastMonth}
)

// ParsePeriod returns the period with the given name, or LastHour if name is empty.
func ParsePeriod(name string) (Period, error) {
	name = strings.ToLower(models.TrimInvisible(name))
	for _, period := range Periods {
		if name == period.Name || name == "" {
			return period, nil
		}
	}
	return Period{}, models.InvalidField("period", "invalid_overview_period", "The period must be 1h, 24h or 30d.")
}

func (p Period) getBucketSeconds() int { return int(p.BucketSize.Seconds()) }

func (p Period) getLength() time.Duration { return p.BucketSize * time.Duration(p.BucketCount) }
