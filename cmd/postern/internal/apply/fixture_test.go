package apply

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/dbtest"
	"postern/models/modeltest"
	"postern/models/testsupport/authmock"
)

func TestMain(m *testing.M) { dbtest.Main(m) }

// credentialMarker is part of every credential in these tests.
const credentialMarker = "hunter2"

type fixture struct {
	*modeltest.Database
	t         *testing.T
	variables map[string]string
}

func newFixture(t *testing.T) *fixture {
	certificate, key := authmock.NewCertificate(t, "postern", time.Now().Add(time.Hour))
	return &fixture{modeltest.NewParallelDatabase(t), t, map[string]string{
		"PEM":    certificate + key,
		"URL":    "https://crm.example/" + credentialMarker,
		"TOKEN":  "token-" + credentialMarker,
		"SECRET": credentialMarker + strings.Repeat("A", 25),
	}}
}

// tryApply returns the printed difference, which it checks for credentials.
func (f *fixture) tryApply(text string, options Options) (string, error) {
	file, err := Parse([]byte(text), func(name string) string { return f.variables[name] })
	var changes []Change
	if err == nil {
		changes, err = Apply(f.t.Context(), f.Stores, file, options)
	}
	if err != nil {
		require.NotContains(f.t, err.Error(), credentialMarker)
	}
	var difference string
	for _, change := range changes {
		difference += change.String() + "\n"
	}
	require.NotContains(f.t, difference, credentialMarker)
	return difference, err
}

func (f *fixture) apply(text string) string {
	f.t.Helper()
	difference, err := f.tryApply(text, Options{})
	require.NoError(f.t, err, text)
	return difference
}

func (f *fixture) export() string {
	var text strings.Builder
	require.NoError(f.t, Export(f.t.Context(), f.Stores, &text))
	require.NotContains(f.t, text.String(), credentialMarker)
	return text.String()
}

// dumpState returns every row that Apply can write.
func (f *fixture) dumpState() (state string) {
	for _, table := range []string{"settings", "catalog_entries", "sites", "receivers", "receiver_urls", "audit_entries"} {
		var rows string
		require.NoError(f.t, f.SQL.QueryRow(f.t.Context(), `SELECT coalesce(string_agg(t::text, E'\n' ORDER BY t::text), '') FROM postern.`+table+` t`).Scan(&rows))
		state += rows + "\n"
	}
	return state
}

func (f *fixture) listReceivers(slug string) []models.Receiver {
	site, err := f.Sites.GetSite(f.t.Context(), slug)
	require.NoError(f.t, err)
	receivers, err := listReceivers(f.t.Context(), f.Stores, site)
	require.NoError(f.t, err)
	return receivers
}
