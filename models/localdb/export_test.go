package localdb

import embeddedpostgres "github.com/fergusstrange/embedded-postgres/v2"

// WithoutInstallations hides this machine's PostgreSQL.
func (o Options) WithoutInstallations(cache string, provider embeddedpostgres.BinaryProvider) Options {
	o.finder = &finder{cache: cache, provider: provider}
	return o
}

const OldestMajor, NewestMajor = oldestMajor, newestMajor
