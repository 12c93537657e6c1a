package migrations_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/overview"
)

func TestUpgrade_FillsOverviewFromRecentHistory(t *testing.T) {
	d := upgradeAfter(t, `
		INSERT INTO postern.events (site_id, id, occurred_at, test, name, data)
		SELECT (SELECT id FROM postern.sites WHERE slug = 'main'),
		       rpad(lpad(to_hex((extract(epoch FROM now() - days * interval '24 hours') * 1000)::bigint), 12, '0'), 32, '7')::uuid, now(), false, 'a', '{}'
		FROM unnest('{1, 2, 40}'::integer[]) days`)
	expected := d.CountRows(`events WHERE NOT test AND NOT postern.is_system_event(name)
		AND postern.accepted_at(id) >= date_trunc('day', now(), 'UTC') - 29 * interval '24 hours'`)
	require.GreaterOrEqual(t, expected, 2)

	installation, err := d.Overview.GetInstallation(t.Context(), overview.LastMonth)
	require.NoError(t, err)
	assert.EqualValues(t, expected, installation.Total.Events)
	assert.GreaterOrEqual(t, installation.BusiestSites[0].Events, int64(2))
}
