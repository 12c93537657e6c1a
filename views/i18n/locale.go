// Package i18n translates the pages' English source text.
package i18n

import (
	"cmp"
	"embed"
	"encoding/json/v2"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/text/language"

	"postern/models/message"
)

// Locale is one language of the pages.
type Locale struct {
	Tag language.Tag
	// Name is the language's name in that language.
	Name string
	// getCatalog parses the catalog on first use: each takes 0.5 MiB.
	getCatalog func() map[message.Text]string
	// productName, unless it is empty, replaces ProductName in every text.
	productName string
}

// ProductName is how source text and catalogs name the product.
const ProductName = "Postern"

// WithProductName returns a copy of l whose texts, but not their arguments, have name in place of ProductName.
func (l *Locale) WithProductName(name string) *Locale {
	branded := *l
	branded.productName = name
	return &branded
}

// GetProductName returns the name that the texts of l have for the product.
func (l *Locale) GetProductName() string { return cmp.Or(l.productName, ProductName) }

var (
	// English is the language of the source text, and the default.
	English = &Locale{Tag: language.English, Name: "English", getCatalog: func() map[message.Text]string { return nil }}
	// Locales lists every language. Each but English has the catalog catalogs/TAG.json.
	Locales = []*Locale{English, newLocale(language.Thai, "ไทย"), newLocale(language.Vietnamese, "Tiếng Việt")}
)

//go:embed catalogs/*.json
var catalogs embed.FS

func newLocale(tag language.Tag, name string) *Locale {
	return &Locale{Tag: tag, Name: name, getCatalog: sync.OnceValue(func() map[message.Text]string { return mustLoadCatalog(tag) })}
}

func mustLoadCatalog(tag language.Tag) (catalog map[message.Text]string) {
	text, err := catalogs.ReadFile("catalogs/" + tag.String() + ".json")
	if err == nil {
		err = json.Unmarshal(text, &catalog)
	}
	if err != nil {
		panic(fmt.Errorf("load the catalog of %s: %w", tag, err))
	}
	return catalog
}

// FindLocale returns the locale of a BCP 47 tag such as "th" or "vi-VN", in any letter case.
func FindLocale(tag string) (*Locale, bool) {
	parsed, err := language.Parse(tag)
	if err != nil {
		return nil, false
	}
	return findByLanguage(parsed)
}

// NegotiateLocale returns the most preferred locale of an Accept-Language header, or English if it names none.
func NegotiateLocale(acceptLanguage string) *Locale {
	tags, _, _ := language.ParseAcceptLanguage(acceptLanguage) // an invalid header names no language
	for _, tag := range tags {
		if locale, found := findByLanguage(tag); found {
			return locale
		}
	}
	return English
}

func findByLanguage(tag language.Tag) (*Locale, bool) {
	base, _, _ := tag.Raw()
	index := slices.IndexFunc(Locales, func(locale *Locale) bool { return locale.Tag.String() == base.String() })
	if index < 0 {
		return nil, false
	}
	return Locales[index], true
}
