package database

import (
	"strings"
	"time"

	"gorm.io/gorm"

	"postern/models"
)

// SortKey is the unique key by which a list is ordered, newest first. It has one or two columns.
type SortKey[T any] struct {
	// NumberColumn or TimeColumn is compared with Cursor.Number, and then IDColumn with Cursor.ID.
	NumberColumn, TimeColumn, IDColumn string
	GetCursor                          func(T) models.Cursor
}

// Apply restricts query to the rows that cursor selects, ordered by their distance from it.
func (k SortKey[T]) Apply(query *gorm.DB, cursor models.Cursor) *gorm.DB {
	var columns []string
	var values []any
	if k.NumberColumn != "" {
		columns, values = append(columns, k.NumberColumn), append(values, cursor.Number)
	}
	if k.TimeColumn != "" {
		columns, values = append(columns, k.TimeColumn), append(values, time.UnixMicro(cursor.Number))
	}
	if k.IDColumn != "" {
		columns, values = append(columns, k.IDColumn), append(values, cursor.ID)
	}
	operator, direction := "<", " DESC"
	if cursor.IsLowerBound {
		operator, direction = ">=", " ASC"
	}
	return query.Where("("+strings.Join(columns, ", ")+") "+operator+" (?"+strings.Repeat(", ?", len(values)-1)+")", values...).
		Order(strings.Join(columns, direction+", ") + direction)
}

// FindPage returns the page of query that paging selects. A page of newer rows that reaches the newest one is
// replaced by the first page, so that it is full.
func FindPage[T any](query *gorm.DB, paging models.Paging, key SortKey[T]) (models.Page[T], error) {
	cursor, limit, err := paging.Resolve()
	if err != nil {
		return models.Page[T]{}, err
	}
	var rows []T
	if err := key.Apply(query.Session(&gorm.Session{}), cursor).Limit(limit + 1).Find(&rows).Error; err != nil {
		return models.Page[T]{}, err
	}
	if cursor.IsLowerBound && len(rows) <= limit {
		return FindPage(query, models.Paging{Limit: limit}, key)
	}
	return models.NewPageAt(cursor, rows, limit, key.GetCursor), nil
}
