package apply

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"postern/models"
	"postern/models/catalog"
	"postern/models/modeltest"
)

const shopFile = `settings:
  default_contract: standard
event_types:
  - name: invoice.paid
    description: An invoice was paid.
    example: {total: 12345678901234567890}
sites:
  - slug: shop
    name: Shop
    max_receivers: 1
    receivers:
      - external_id: 007
        url: ${URL}
        headers:
          Authorization: Bearer ${TOKEN}
`

func TestApply_CreatesAndSecondRunChangesNothing(t *testing.T) {
	f := newFixture(t)
	empty := f.dumpState()
	planned, err := f.tryApply(shopFile, Options{DryRun: true})
	require.NoError(t, err)
	assert.Equal(t, empty, f.dumpState())

	assert.Equal(t, planned, f.apply(shopFile))
	for _, expected := range []string{
		"~ settings\n    default_contract: \"deewan\" -> \"standard\"\n", "+ event type invoice.paid\n", `example: {"total":12345678901234567890}`,
		"+ site shop\n    name: \"Shop\"\n    max_receivers: 1\n", "+ receiver shop/007\n", "secret: generated",
	} {
		assert.Contains(t, planned, expected)
	}
	receiver := f.listReceivers("shop")[0]
	assert.Equal(t, []string{"standard", f.variables["URL"]}, []string{receiver.Contract, modeltest.GetFullURL(receiver.URL)})
	changedFields, err := f.Receivers.ListChangedFields(t.Context(), models.Site{ID: receiver.SiteID}, receiver.ID,
		models.ReceiverInput{Headers: &map[string]string{"Authorization": "Bearer " + f.variables["TOKEN"]}})
	require.NoError(t, err)
	assert.Empty(t, changedFields, "the header has the variable's value")

	applied := f.dumpState()
	assert.Empty(t, f.apply(shopFile))
	assert.Empty(t, f.apply("\ufeff"+strings.ReplaceAll(shopFile, "\n", "\r\n")))
	assert.Equal(t, applied, f.dumpState())
}

func TestApply_ShowsChangedFieldsAndKeepsOmittedOnes(t *testing.T) {
	f := newFixture(t)
	f.apply(shopFile)
	f.variables["URL"] += "/v2"
	assert.Equal(t, `~ receiver shop/007
    url: a credential changes
    paused: false -> true
    retry.attempts: null -> 3
    secret: a credential changes
`, f.apply(`{sites: [{slug: shop, receivers: [{external_id: "007", url: "${URL}", paused: yes, retry: {attempts: 3}, secret: "whsec_${SECRET}"}]}]}`))
	assert.Contains(t, f.listReceivers("shop")[0].Headers, "Authorization")
	assert.Contains(t, f.export(), "name: Shop")
}

func TestApply_ReportsEveryRejectedLineAndChangesNothing(t *testing.T) {
	f := newFixture(t)
	before := f.dumpState()
	_, err := f.tryApply(shopFile+`      - external_id: second
        url: ${URL}
      - external_id: third
        url: ${TOKEN}
        retry:
          attempts: 101
      - id: 7c9e6679-7425-40de-944b-e07fc1f90ae7
  - slug: MAIN
`, Options{})
	require.Error(t, err)
	lines := strings.Split(err.Error(), "\n")
	require.Len(t, lines, 5, err)
	for i, expected := range []string{`^line 16: .*limit on receivers`, `^line 19: .*URL`, `^line 21: retry.attempts`, `^line 22: .*no receiver with this id`, `^line 23: .*only in case`} {
		assert.Regexp(t, expected, lines[i])
	}
	assert.Equal(t, before, f.dumpState())
}

func TestApply_PrunesOnlyWhatItCreated(t *testing.T) {
	f := newFixture(t)
	f.AddReceiver(models.ReceiverInput{ExternalID: new("manual")})
	_, err := f.Catalog.PutEntry(t.Context(), modeltest.Actor, "manual", catalog.EntryInput{Description: new("A")})
	require.NoError(t, err)
	f.apply(`{event_types: [{name: manual, description: B}], sites: [{slug: main, receivers: [{external_id: manual, paused: true}]}]}`)
	assert.NotContains(t, f.apply(shopFile), "- ")

	prune := func(text string) string {
		difference, err := f.tryApply(text, Options{Prune: true})
		require.NoError(t, err)
		return difference
	}
	assert.Empty(t, prune(shopFile))
	assert.Regexp(t, `^- receiver shop/007\n\+ receiver shop/008\n`, prune(strings.Replace(shopFile, "007", "008", 1)), "within max_receivers")
	assert.Equal(t, "- event type invoice.paid\n- receiver shop/008\n", prune("sites: []"))
	assert.Empty(t, f.listReceivers("shop"))
	assert.Len(t, f.listReceivers("main"), 1)
	assert.Equal(t, 1, f.CountRows("catalog_entries WHERE name = 'manual'"))
}

func TestApply_ConcurrentRunsCreateOnce(t *testing.T) {
	f := newFixture(t)
	differences := make([]string, 3)
	var group sync.WaitGroup
	for i := range differences {
		group.Go(func() { differences[i] = f.apply(shopFile) })
	}
	group.Wait()
	assert.Equal(t, 1, strings.Count(strings.Join(differences, ""), "+ receiver"))
}

func TestApply_UnchangedSiteTakesNoLockAndNoQuery(t *testing.T) {
	f := newFixture(t)
	buildFile := func(siteCount int) string {
		text := "sites:\n"
		for i := range siteCount {
			text += fmt.Sprintf("  - slug: site-%d\n    name: Site\n    receivers:\n      - external_id: a\n        url: ${URL}\n        filter: $.a > 1\n", i)
		}
		return text
	}
	f.apply(buildFile(5))
	var queryCount int
	callbacks := f.DB.WithContext(t.Context()).Callback()
	countQuery := func(*gorm.DB) { queryCount++ }
	require.NoError(t, errors.Join(callbacks.Query().Register("count", countQuery), callbacks.Row().Register("count", countQuery), callbacks.Raw().Register("count", countQuery)))
	assert.Empty(t, f.apply(buildFile(1)))
	expectedCount := queryCount
	require.Positive(t, expectedCount)

	tx, err := f.DB.Pool.Begin(t.Context())
	require.NoError(t, err)
	defer func() { require.NoError(t, tx.Rollback(t.Context())) }()
	_, err = tx.Exec(t.Context(), `SELECT FROM postern.sites s JOIN postern.receivers r ON r.site_id = s.id FOR UPDATE`)
	require.NoError(t, err)
	queryCount = 0
	assert.Empty(t, f.apply(buildFile(5)))
	assert.Equal(t, expectedCount, queryCount)
}

func TestApply_RowsReadPerNewSiteAreBounded(t *testing.T) {
	const siteCount = 1000
	f := newFixture(t)
	_, err := f.SQL.Exec(t.Context(), `VACUUM ANALYZE postern.sites, postern.receivers`)
	require.NoError(t, err)
	text := "sites:\n"
	for i := range siteCount {
		text += fmt.Sprintf("  - slug: site-%d\n    receivers: [{external_id: a, url: '${URL}'}]\n", i)
	}
	file, err := Parse([]byte(text), func(name string) string { return f.variables[name] })
	require.NoError(t, err)

	var readRowCount int
	require.NoError(t, f.DB.RunInTransaction(t.Context(), func(ctx context.Context) error {
		if _, err := Apply(ctx, f.Stores, file, Options{}); err != nil {
			return err
		}
		return f.DB.WithContext(ctx).Raw(`SELECT sum(seq_tup_read + idx_tup_fetch)::bigint FROM pg_stat_xact_user_tables`).Scan(&readRowCount).Error
	}))
	assert.Positive(t, readRowCount)
	assert.Less(t, readRowCount/siteCount, 300)
}
