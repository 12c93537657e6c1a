package receivers

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"postern/models"
)

const (
	filterExample = `$.locale == "th"`
	filterMethods = "type(), size(), double(), ceiling(), floor() and abs()"
)

var (
	quotedText   = regexp.MustCompile(`"(\\.|[^"\\])*"`)
	wordOperator = regexp.MustCompile(`(?i)\s(and|or)\s`)
)

// describeSyntaxError explains the common mistakes for which PostgreSQL's message is unclear.
func describeSyntaxError(filter string) string {
	switch bare := quotedText.ReplaceAllString(filter, ""); {
	case strings.ContainsAny(bare, "“”‘’'"):
		return "text needs straight double quotes, not curly or single ones"
	case wordOperator.MatchString(bare):
		return "parts are joined with && or ||"
	}
	return ""
}

// checkFilter returns an error unless filter is empty or an allowed SQL/JSON path condition.
// The rules are in the SQL function get_filter_problem, which also flags stored filters.
func checkFilter(db *gorm.DB, filter string) error {
	if filter == "" {
		return nil
	}
	var problem string
	// The cast to jsonpath raises PostgreSQL's own syntax error.
	err := db.Raw(`SELECT postern.get_filter_problem(filter) FROM CAST(? AS text) filter WHERE filter::jsonpath IS NOT NULL`, filter).Scan(&problem).Error
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && !models.IsUnavailable(err) {
		return models.InvalidField("filter", "filter_syntax", "The filter cannot be read: %s. Write it like this: %s", cmp.Or(describeSyntaxError(filter), pgErr.Message), filterExample)
	} else if err != nil {
		return err
	}
	switch problem {
	case "":
		return nil
	case "filter_unsupported_feature":
		return models.InvalidField("filter", "filter_unsupported_feature", "A filter cannot use **, ?, like_regex or variables. Write it like this: %s", filterExample)
	case "filter_unsupported_method":
		return models.InvalidField("filter", "filter_unsupported_method", "A filter can use only the methods %s.", filterMethods)
	case "filter_unsupported_operator":
		return models.InvalidField("filter", "filter_unsupported_operator", "A filter cannot multiply, divide or list several subscripts. Write it like this: %s", filterExample)
	case "filter_condition_required":
		return models.InvalidField("filter", "filter_condition_required", "The filter names a field but has no condition. Write it like this: %s", filterExample)
	}
	return models.InvalidField("filter", "filter_invalid_comparison", "Each part of a filter compares one field with a fixed value, like this: %s", filterExample)
}

// FilterResult is the result of a filter for one stored event.
type FilterResult struct {
	EventID    models.ID `json:"event_id"`
	Event      string    `json:"event"`
	OccurredAt time.Time `json:"occurred_at"`
	Excerpt    string    `json:"excerpt"`
	Passes     bool      `json:"passes"`
	// FilterError says that the filter cannot evaluate the event, whose delivery would fail with that cause.
	FilterError bool `json:"filter_error"`
}

// EvaluateFilter runs a filter on the 20 most recent events that the subscriptions cover.
func (s *Store) EvaluateFilter(ctx context.Context, site models.Site, subscriptions []string, filter string) ([]FilterResult, error) {
	db := s.db.WithContext(ctx)
	filter = models.TrimInvisible(filter)
	subscriptions, err := normalizeSubscriptions(subscriptions)
	if err != nil {
		return nil, err
	}
	if err := models.CheckText("filter", filter, 1000); err != nil {
		return nil, err
	}
	if err := checkFilter(db, filter); err != nil {
		return nil, err
	}
	patterns := buildPatternsSQL(subscriptions)
	results := []FilterResult{}
	err = s.db.RunHeavyRead(ctx, site.ID, func() error {
		return db.Raw(`
			SELECT id AS event_id, name AS event, occurred_at, left(data, 200) AS excerpt
			FROM (SELECT id, name, occurred_at, data, test FROM postern.events WHERE site_id = ? ORDER BY id DESC LIMIT 10000) recent,
			     (SELECT ? OFFSET 0) receiver (patterns)
			WHERE NOT test AND postern.matches_subscription(patterns, name)
			ORDER BY id DESC LIMIT 20`, site.ID, patterns).Scan(&results).Error
	})
	// Each event is a step of its own, since it can have 1 MiB of data.
	for i := 0; i < len(results) && err == nil; i++ {
		result := &results[i]
		err = s.db.RunHeavyRead(ctx, site.ID, func() error {
			var row struct{ Matches sql.NullBool }
			err := db.Raw(`
				SELECT postern.matches_receiver(?, ?, name, postern.matches_filter(postern.compile_filter(?), postern.try_parse_jsonb(data))) AS matches
				FROM postern.events WHERE site_id = ? AND id = ?`, patterns, filter, filter, site.ID, result.EventID).Scan(&row).Error
			result.Passes, result.FilterError = row.Matches.Bool, !row.Matches.Valid
			return err
		})
	}
	return results, err
}

// buildPatternsSQL returns the first argument of the SQL function matches_subscription.
func buildPatternsSQL(subscriptions []string) clause.Expr {
	return gorm.Expr(`postern.like_patterns(to_jsonb(string_to_array(?, ' ')))`, strings.Join(subscriptions, " "))
}
