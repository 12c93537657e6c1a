package database

import (
	"context"
	"database/sql/driver"
	"errors"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"postern/models"
)

// OptionalText maps "" to NULL.
func OptionalText(text string) pgtype.Text { return pgtype.Text{String: text, Valid: text != ""} }

// GetNow returns the time on the database's clock, which also timestamps dead letters.
func (db *DB) GetNow(ctx context.Context) (time.Time, error) {
	return GetNow(db.WithContext(ctx))
}

// GetNow is DB.GetNow within a transaction.
func GetNow(db *gorm.DB) (now time.Time, err error) {
	err = db.Raw(`SELECT clock_timestamp()`).Scan(&now).Error
	return now, err
}

// OrNotFound converts gorm.ErrRecordNotFound to a NotFound error for resourceName.
func OrNotFound(err error, resourceName string) error {
	if errors.Is(err, gorm.ErrRecordNotFound) {
		return models.NewNotFoundError(resourceName)
	}
	return err
}

// IDArray passes ids as one uuid[]. GORM would spread a plain slice into a list.
type IDArray[T ~[16]byte] []T

// Value implements driver.Valuer.
func (ids IDArray[T]) Value() (driver.Value, error) {
	texts := make([]string, len(ids))
	for i, id := range ids {
		texts[i] = models.ID(id).String()
	}
	return "{" + strings.Join(texts, ",") + "}", nil
}

// ToArray passes elements as one array, as IDArray does for ids.
func ToArray[T any](elements []T) pgtype.Array[T] {
	return pgtype.Array[T]{Elements: elements, Dims: []pgtype.ArrayDimension{{Length: int32(len(elements)), LowerBound: 1}}, Valid: true}
}

// ToPgUUID converts id so that pgx encodes it in binary, without the text conversion of models.ID.Value.
func ToPgUUID[T ~[16]byte](id T) pgtype.UUID { return pgtype.UUID{Bytes: id, Valid: true} }

// ToColumnArray returns the result of getValue for each row, as an array parameter.
func ToColumnArray[Row, Value any](rows []Row, getValue func(*Row) Value) pgtype.FlatArray[Value] {
	values := make([]Value, len(rows))
	for i := range rows {
		values[i] = getValue(&rows[i])
	}
	return values
}

// ForUpdate is the clause FOR UPDATE.
var ForUpdate = clause.Locking{Strength: clause.LockingStrengthUpdate}

// OrIfNoRows returns result.Error, or err if the statement affected no row.
func OrIfNoRows(result *gorm.DB, err error) error {
	if result.Error == nil && result.RowsAffected == 0 {
		return err
	}
	return result.Error
}
