package settings

import (
	"cmp"
	"slices"
	"strings"

	"postern/models"
	"postern/models/contract"
)

// Settings apply to every site.
type Settings struct {
	DefaultContract string   `json:"default_contract" jsonschema:"The contract of a new receiver that names none."`
	Contracts       []string `json:"contracts" gorm:"serializer:json" jsonschema:"The contracts that a new receiver may have. An empty list offers all."`
	Brand           Brand    `json:"brand" gorm:"embedded"`
	PortalOrigins   []string `json:"portal_origins" gorm:"serializer:json" jsonschema:"The origins that may embed the portal in an iframe."`

	Version   int          `json:"-"`
	UpdatedBy models.Actor `json:"-"`
}

// TableName is GORM's hook.
func (Settings) TableName() string { return "postern.settings" }

// Brand replaces Postern's name, icon and colour on the pages. An empty field keeps the default.
type Brand struct {
	Name        string `json:"name" gorm:"column:brand_name"`
	Logo        string `json:"logo" jsonschema:"A data URL."`
	AccentColor string `json:"accent_color" jsonschema:"As #rrggbb."`
	// LogoHash identifies Logo in its URL. It is empty without a logo.
	LogoHash string `json:"-"`
}

// SettingsInput holds the writable fields. A nil field is unchanged, and an empty value restores the default.
type SettingsInput struct {
	DefaultContract *string     `json:"default_contract,omitempty"`
	Contracts       *[]string   `json:"contracts,omitempty" jsonschema:"An empty list offers all contracts."`
	Brand           *BrandInput `json:"brand,omitempty"`
	PortalOrigins   *[]string   `json:"portal_origins,omitempty" jsonschema:"Each as https://app.example.com or https://*.example.com."`
	// Version, unless it is 0, must be the stored version.
	Version int `json:"-"`
}

// BrandInput is the part of SettingsInput that changes the Brand.
type BrandInput struct {
	Name        *string `json:"name,omitempty"`
	Logo        *string `json:"logo,omitempty" jsonschema:"A data URL of a PNG, JPEG, GIF, WebP or SVG image of at most 128 KiB, or SVG markup."`
	AccentColor *string `json:"accent_color,omitempty" jsonschema:"As #rrggbb or #rgb."`
}

// AdaptToSite returns s as it applies to site. Contracts limits customers, so the reserved site may use any.
func (s Settings) AdaptToSite(site models.Site) Settings {
	if site.IsOperator() {
		s.Contracts = nil
	}
	return s
}

// ListOfferedContracts returns the contracts that a new receiver may have, the default first.
func (s Settings) ListOfferedContracts() (offered []*contract.Contract) {
	for _, c := range contract.All() {
		if c.Name == s.DefaultContract {
			offered = slices.Insert(offered, 0, c)
		} else if s.OffersContract(c.Name) {
			offered = append(offered, c)
		}
	}
	return offered
}

// OffersContract reports whether a new receiver may have the contract name.
func (s Settings) OffersContract(name string) bool {
	_, exists := contract.Lookup(name)
	return exists && (len(s.Contracts) == 0 || slices.Contains(s.Contracts, name))
}

// ResolveContract returns the contract of a new receiver that requests one, or none if requested is nil or blank.
// If that is not on offer, it returns the default and an error.
func (s Settings) ResolveContract(requested *string) (string, error) {
	if requested == nil {
		return s.DefaultContract, nil
	}
	name := cmp.Or(models.NormalizeEnum(*requested), s.DefaultContract)
	if !s.OffersContract(name) {
		return s.DefaultContract, NewContractError("contract", s.ListOfferedContracts())
	}
	return name, nil
}

// NewContractError is the error for a field that names none of allowed.
func NewContractError(field string, allowed []*contract.Contract) error {
	return models.InvalidField(field, "invalid_contract", "The contract must be one of: %s.", strings.Join(contract.ListNames(allowed), ", "))
}

// applyInput normalises and copies the non-nil fields of input, and returns an error for every invalid one.
func (s *Settings) applyInput(input SettingsInput) error {
	var originsErr, brandErr error
	if input.PortalOrigins != nil {
		s.PortalOrigins, originsErr = normalizeOrigins(*input.PortalOrigins)
	}
	if input.Brand != nil {
		brandErr = s.Brand.applyInput(*input.Brand)
	}
	return models.JoinErrors(s.applyContracts(input), brandErr, originsErr)
}

// applyContracts makes the first contract on offer the default if input withdraws the default and names no other.
func (s *Settings) applyContracts(input SettingsInput) error {
	if input.Contracts != nil {
		s.Contracts = []string{}
		for _, name := range *input.Contracts {
			name = models.NormalizeEnum(name)
			if _, exists := contract.Lookup(name); !exists {
				return NewContractError("contracts", contract.All())
			}
			if !slices.Contains(s.Contracts, name) {
				s.Contracts = append(s.Contracts, name)
			}
		}
	}
	if input.DefaultContract != nil {
		requested := models.NormalizeEnum(*input.DefaultContract)
		if requested != "" && !s.OffersContract(requested) {
			return NewContractError("default_contract", Settings{Contracts: s.Contracts}.ListOfferedContracts())
		}
		s.DefaultContract = cmp.Or(requested, contract.Default)
	}
	if len(s.Contracts) > 0 && !s.OffersContract(s.DefaultContract) {
		s.DefaultContract = s.Contracts[0]
	}
	return nil
}

func (b *Brand) applyInput(input BrandInput) error {
	var nameErr, logoErr, colorErr error
	if input.Name != nil {
		b.Name, nameErr = models.NormalizeLine("brand.name", *input.Name, 60)
	}
	if input.Logo != nil {
		b.Logo, b.LogoHash, logoErr = normalizeLogo(*input.Logo)
	}
	if input.AccentColor != nil {
		b.AccentColor, colorErr = normalizeColor(*input.AccentColor)
	}
	return models.JoinErrors(nameErr, logoErr, colorErr)
}
