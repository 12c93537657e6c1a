package models

import (
	"cmp"
	"strings"
	"time"
	_ "time/tzdata" // a minimal container has no zone files
)

var (
	zoneLayouts = []string{"Z07:00", "Z0700", "Z07"}
	// Fractions of a second are read without being in the layout.
	clockLayouts   = []string{"2006-01-02T15:04:05", "2006-01-02T15:04"}
	zoneNormalizer = strings.NewReplacer(" UTC", "Z", " GMT", "Z", " Z", "Z", " +", "+", " -", "-", " ", "T")
)

// ParseTime parses a timestamp with a time zone, in RFC 3339 or a common variant such as PostgreSQL's.
func ParseTime(field, text string) (time.Time, error) {
	normalized := zoneNormalizer.Replace(strings.ToUpper(TrimInvisible(text)))
	for _, clock := range clockLayouts {
		for _, zone := range zoneLayouts {
			if t, err := time.Parse(clock+zone, normalized); err == nil {
				return t, nil
			}
		}
	}
	if _, ok := parseLocal(normalized, time.UTC); ok {
		return time.Time{}, InvalidField(field, "time_zone_required", "%s names no time zone, so it is ambiguous. Write it like 2027-01-04T09:30:00Z or 2027-01-04T16:30:00+07:00.", field)
	}
	return time.Time{}, InvalidField(field, "invalid_time", "%s must be a time, year first, like 2027-01-04T09:30:00Z.", field)
}

// ParsePeriod reads both ends of a period, and returns them in the IANA time zone zoneName, by default UTC.
// An end without an offset is read in that zone.
func ParsePeriod(sinceText, untilText, zoneName string) (since, until time.Time, err error) {
	if sinceText == "" && untilText == "" {
		return since, until, nil // even if a browser reports its zone as Etc/Unknown
	}
	zone, err := time.LoadLocation(TrimInvisible(zoneName))
	if err != nil || zone == time.Local {
		return since, until, InvalidField("zone", "invalid_time_zone", "The time zone must be a name such as Asia/Bangkok.")
	}
	since, sinceErr := ParseBound("since", sinceText, zone)
	until, untilErr := ParseBound("until", untilText, zone)
	return since.In(zone), until.In(zone), JoinErrors(sinceErr, untilErr)
}

// ParseBound reads one end of a period. It may be empty, or a date or time without a zone, which is read in zone.
func ParseBound(field, text string, zone *time.Location) (time.Time, error) {
	if text = NormalizeDigits(TrimInvisible(text)); text == "" {
		return time.Time{}, nil
	}
	if t, ok := parseLocal(zoneNormalizer.Replace(strings.ToUpper(text)), zone); ok {
		return t, nil
	}
	// In a query string, the + of an offset arrives as a space unless it was escaped.
	if at := strings.LastIndexByte(text, ' '); at > len(time.DateOnly) {
		if t, err := ParseTime(field, text[:at]+"+"+text[at+1:]); err == nil {
			return t, nil
		}
	}
	return ParseTime(field, text)
}

func parseLocal(text string, zone *time.Location) (time.Time, bool) {
	for _, layout := range append([]string{time.DateOnly}, clockLayouts...) {
		if t, err := time.ParseInLocation(layout, text, zone); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

// checkYear returns an error unless t is in the years 1 to 9999 in UTC, which RFC 3339 can represent.
func checkYear(field string, t time.Time) error {
	if year := t.UTC().Year(); year < 1 || year > 9999 {
		return InvalidField(field, "year_out_of_range", "%s must be in the years 1 to 9999.", field)
	}
	return nil
}

// CheckPeriod returns an error if a non-zero until is before since, or if either fails checkYear.
func CheckPeriod(since, until time.Time) error {
	if !until.IsZero() && until.Before(since) {
		return InvalidField("until", "invalid_period", "The end of the period (until) is before its start (since).")
	}
	return cmp.Or(checkYear("since", since), checkYear("until", until))
}

// SecondsToDuration converts n seconds, clamped to ±1e9 (about 30 years) to prevent overflow.
func SecondsToDuration(n float64) time.Duration {
	return time.Duration(min(max(n, -1e9), 1e9) * float64(time.Second))
}
