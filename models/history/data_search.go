package history

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"
	"gorm.io/gorm"

	"postern/models"
	"postern/models/database"
)

// searchTimeout is when a search returns what it has found, with a cursor. Data has no index, so that emitting
// pays nothing for the search, which reads one window of events at a time.
const searchTimeout = 2 * time.Second

var (
	errSearchTimeout = errors.New("the search has reached searchTimeout")

	neverEscaped = regexp.MustCompile(`^[A-Za-z0-9 _.:@-]+$`)
	jsonLiteral  = regexp.MustCompile(`^(true|false|null|-?(0|[1-9][0-9]{0,40})(\.[0-9]{1,40})?)$`)
)

func (s *Store) searchData(ctx context.Context, site models.Site, filter DeliveryFilter, deliveries *gorm.DB, ids models.IDRange, paging models.Paging) (models.Page[models.Delivery], error) {
	cursor, limit, err := paging.Resolve()
	if err != nil {
		return models.Page[models.Delivery]{}, err
	}
	db := s.db.WithContext(ctx)
	condition, err := buildDataCondition(db, filter.DataField, filter.DataValue)
	if err != nil {
		return models.Page[models.Delivery]{}, err
	}
	ofEvent := deliveryKey.Apply(deliveries.Where("id > e.id AND id <= postern.last_delivery_id(e.id)"), cursor).Limit(limit + 1)
	order := "e.id DESC, d.id DESC"
	if cursor.IsLowerBound {
		order = "e.id, d.id"
	}
	return searchWindows(ctx, s.db, site, ids, cursor, limit, deliveryKey, func(window models.IDRange, rowLimit int) (found []models.Delivery, err error) {
		events := db.Model(&models.Event{}).Select("id").Where("site_id = ? AND id >= ? AND id < ?", site.ID, window.From, window.To).Where(condition)
		err = db.Raw(`SELECT d.id, d.event_id, d.receiver_id, d.event, d.url_id, d.test, d.state, d.sending, d.attempts, d.last_status,
			       d.last_error, d.cause, d.next_attempt_at, d.erased
			FROM (?) e, LATERAL (?) d ORDER BY `+order+` LIMIT ?`, events, ofEvent, rowLimit).Find(&found).Error
		return found, err
	})
}

// searchWindows calls find for each window of the events in ids, from cursor on, until the page is full or searchTimeout expires.
func searchWindows[T any](
	ctx context.Context, db *database.DB, site models.Site, ids models.IDRange, cursor models.Cursor, limit int, key database.SortKey[T],
	find func(window models.IDRange, rowLimit int) ([]T, error),
) (models.Page[T], error) {
	findWindow := FindEventWindow
	if cursor.IsLowerBound {
		findWindow, ids = findOldestEventWindow, ids.AtLeast(models.DeliveryID(cursor.ID).EventID())
	} else {
		ids = ids.Below(cursor.ID)
	}

	var (
		found        []T
		isLastWindow bool
		hasSearched  bool
	)
	searchWindow := func() error {
		window, err := findWindow(db.WithContext(ctx), site.ID, ids)
		if err != nil {
			return err
		}
		more, err := find(window, limit+1-len(found))
		found, isLastWindow, hasSearched = append(found, more...), window == ids, true
		if cursor.IsLowerBound {
			ids.From = window.To
		} else {
			ids.To = window.From
		}
		return err
	}
	waitCtx, cancel := context.WithTimeoutCause(ctx, searchTimeout, errSearchTimeout)
	defer cancel()
	for !isLastWindow && len(found) <= limit {
		err := db.RunHeavyRead(waitCtx, site.ID, searchWindow)
		if errors.Is(err, errSearchTimeout) {
			page := models.NewPageAt(cursor, found, limit, key.GetCursor)
			if !cursor.IsLowerBound {
				page.Next = new(models.Cursor{ID: ids.To}.String())
			} else if page.Previous = new(cursor.String()); hasSearched {
				page.Previous = new(models.Cursor{ID: ids.From, IsLowerBound: true}.String())
			}
			return page, nil
		} else if err != nil {
			return models.Page[T]{}, err
		}
	}
	return models.NewPageAt(cursor, found, limit, key.GetCursor), nil
}

func buildDataCondition(db *gorm.DB, field, value string) (*gorm.DB, error) {
	field, value = models.TrimInvisible(field), models.TrimInvisible(value)
	if value == "" {
		return nil, models.InvalidField("data_value", "data_value_required", "Give the value to look for.")
	}
	if err := cmp.Or(models.CheckText("data_field", field, 255), models.CheckText("data_value", value, 255)); err != nil {
		return nil, err
	}
	path := "$.**"
	// Request bodies show the data under "data", so that prefix is accepted.
	field = strings.TrimPrefix(strings.TrimPrefix(field, "$."), "data.")
	for name := range strings.FieldsFuncSeq(field, func(r rune) bool { return r == '.' }) {
		path += "." + jsonString(name)
	}
	var comparisons []string
	hasLiteral := gorm.Expr("false")
	for _, variant := range listVariants(value) {
		literal := `"` + variant + `"`
		comparisons = append(comparisons, "@ == "+jsonString(variant))
		if jsonLiteral.MatchString(variant) {
			comparisons, literal = append(comparisons, "@ == "+variant), variant
		}
		hasLiteral = gorm.Expr(`strpos(data, ?) > 0 OR ?`, literal, hasLiteral)
	}
	// Only data that has the literal, or may have it in another encoding, is parsed. Data that cannot
	// be evaluated matches if it has the literal.
	return db.Where(`CASE WHEN @HasLiteral OR @MayDiffer AND (strpos(data, '\') > 0 OR octet_length(data) > length(data) AND data IS NOT NFC NORMALIZED)
		THEN coalesce(postern.matches_filter(CAST(postern.normalize_json_text(@Filter) AS jsonpath), postern.try_parse_jsonb(data)), @HasLiteral ) END`,
		sql.Named("HasLiteral", hasLiteral), sql.Named("MayDiffer", !neverEscaped.MatchString(value)),
		sql.Named("Filter", "exists("+path+" ? ("+strings.Join(comparisons, " || ")+"))")), nil
}

// listVariants returns the JSON values that the search text value may denote, in Unicode NFC.
func listVariants(value string) []string {
	variants := []string{norm.NFC.String(value), norm.NFC.String(strings.Trim(value, `"`)), models.FoldText(value)}
	slices.Sort(variants)
	return slices.Compact(variants)
}

func jsonString(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}
