package models

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
)

// IsUnavailable reports whether err means that the database cannot be reached or cannot take writes.
func IsUnavailable(err error) bool {
	_, refused := errors.AsType[*pgconn.ConnectError](err)
	_, broken := errors.AsType[net.Error](err)
	if state := SQLState(err); state != "" && !refused {
		// The classes for connection, resource, shutdown and system errors; 25006 is a primary that became a standby.
		return slices.Contains([]string{"08", "53", "57", "58"}, state[:2]) && !IsTimeout(err) || state == "25006"
	}
	return refused || broken || pgconn.SafeToRetry(err) ||
		slices.ContainsFunc([]error{context.Canceled, io.EOF, io.ErrUnexpectedEOF, driver.ErrBadConn, pgconn.ErrConnClosed},
			func(target error) bool { return errors.Is(err, target) })
}

// SQLState returns the SQLSTATE of a PostgreSQL error, and "" for any other error.
func SQLState(err error) string {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pgErr.Code
	}
	return ""
}

// IsTimeout reports whether PostgreSQL cancelled a statement, which is then rolled back.
func IsTimeout(err error) bool { return SQLState(err) == "57014" } // query_canceled

// IsLockConflict reports whether a statement failed because another transaction holds a lock.
func IsLockConflict(err error) bool {
	state := SQLState(err)
	return state == "55P03" || state == "40P01" // lock_not_available, deadlock_detected
}
