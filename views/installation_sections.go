package views

import "postern/models/auth"

var ownersSection = section{"Owners", "person", "/owners", ""}

// observerSections are those of ownerSections that only read.
var observerSections = []section{overviewSection.forAllSites(), troubleSection, usageSection.forAllSites()}

func listInstallationSections(principal auth.Principal) []section {
	if principal.Owner {
		return ownerSections
	}
	return observerSections
}
