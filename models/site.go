package models

import (
	"cmp"
	"regexp"
	"time"

	"gorm.io/gorm"
)

// MaxFilterCost is the limit on Site.FilterCost: about 60 ms for an event of 100 KiB.
const MaxFilterCost = 600_000

// OperatorSlug names the reserved site that gets the system events of all sites. A migration creates it.
const OperatorSlug = "_operator"

// Site is a tenant. It sees only its own receivers and history.
type Site struct {
	ID   int64  `json:"-"`
	Slug string `json:"slug"`
	Name string `json:"name"`
	// FoldedName is Name as a search compares it.
	FoldedName string   `json:"-"`
	Metadata   Metadata `json:"metadata"`
	// MaxReceivers and MaxEventsPerSecond are 0 unless the site has that limit.
	MaxReceivers       int            `json:"max_receivers"`
	MaxEventsPerSecond int            `json:"max_events_per_second"`
	CreatedAt          time.Time      `json:"created_at"`
	DeletedAt          gorm.DeletedAt `json:"-"`
	// FilterCost estimates the nanoseconds that the site's filters take for each KiB of an event's data. It is 0 without filters.
	FilterCost int `json:"-"`
	// FilterCostExceeded flags a site whose filters, stored by 0.1.0, cost more than MaxFilterCost. They still apply.
	FilterCostExceeded bool `json:"filter_cost_exceeded,omitzero" gorm:"-"`
}

// GetDisplayName returns the name, or else the slug.
func (s Site) GetDisplayName() string { return cmp.Or(s.Name, s.Slug) }

// IsOperator reports whether s is the reserved site OperatorSlug.
func (s Site) IsOperator() bool { return s.Slug == OperatorSlug }

// CheckAccessGrantable returns an error for the reserved site, which only owners and all-sites keys may enter.
func (s Site) CheckAccessGrantable() error {
	if s.IsOperator() {
		return NewError(Forbidden, "operator_site_restricted", "The site %s has no members, guests or keys. Only owners and keys to all sites can enter it.", OperatorSlug)
	}
	return nil
}

// FlagFilterCost derives FilterCostExceeded from FilterCost.
func (s *Site) FlagFilterCost() { s.FilterCostExceeded = s.FilterCost > MaxFilterCost }

// AfterFind is GORM's hook.
func (s *Site) AfterFind(*gorm.DB) error {
	s.FlagFilterCost()
	return nil
}

// SlugPattern matches the slug of a new site. Slugs are case-sensitive, and no two differ only in case.
var SlugPattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$`)

// IsSlug reports whether a site can have that slug.
func IsSlug(slug string) bool { return SlugPattern.MatchString(slug) || slug == OperatorSlug }

// NormalizeSlug trims a slug and preserves its case.
func NormalizeSlug(slug string) string { return TrimInvisible(slug) }

// CheckSlugCase returns NotFound unless slug, by which the site was found ignoring case, is its exact spelling.
// The error names the site, so call this only after authorising the caller for it.
func (s Site) CheckSlugCase(slug string) error {
	if slug == s.Slug {
		return nil
	}
	return NewError(NotFound, "slug_case_mismatch", "There is no such site: %s. Slugs are case-sensitive, and the site %s differs only in case.", slug, s.Slug)
}
