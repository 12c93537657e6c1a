// Package problem maps errors to HTTP statuses and problem documents.
package problem

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"

	"postern/models"
)

// Problem is an RFC 9457 problem document. Pages show its Detail.
type Problem struct {
	Title  string       `json:"title"`
	Status int          `json:"status"`
	Code   string       `json:"code" jsonschema:"Identifies the problem. Unlike detail, it keeps its spelling."`
	Detail string       `json:"detail"`
	Field  string       `json:"field,omitempty"`
	Errors []FieldError `json:"errors,omitempty" jsonschema:"Every invalid field. code, detail and field above repeat the first."`
}

// FieldError describes one invalid field.
type FieldError struct {
	Field  string `json:"field"`
	Code   string `json:"code"`
	Detail string `json:"detail"`
}

var statuses = map[models.Kind]int{
	models.Internal:          http.StatusInternalServerError,
	models.Malformed:         http.StatusBadRequest,
	models.Invalid:           http.StatusUnprocessableEntity,
	models.TooLarge:          http.StatusRequestEntityTooLarge,
	models.NotFound:          http.StatusNotFound,
	models.Conflict:          http.StatusConflict,
	models.Unauthorized:      http.StatusUnauthorized,
	models.Forbidden:         http.StatusForbidden,
	models.ResourceExhausted: http.StatusTooManyRequests,
	models.Unavailable:       http.StatusServiceUnavailable,
}

// From converts err to a Problem that is safe to show.
func From(err error) Problem {
	if routing, ok := errors.AsType[*echo.HTTPError](err); ok {
		title := http.StatusText(routing.Code)
		code := strings.ReplaceAll(strings.ToLower(title), " ", "_")
		if routing.Code == http.StatusNotFound {
			code = "route_not_found" // distinct from the codes for a missing resource
		}
		return Problem{Title: title, Status: routing.Code, Code: code, Detail: fmt.Sprint(routing.Message)}
	}
	public := models.ToPublicError(err)
	status := statuses[public.Kind]
	p := Problem{Title: http.StatusText(status), Status: status, Code: public.Code, Detail: public.Error(), Field: public.Field}
	for _, fieldErr := range public.ListFieldErrors() {
		p.Errors = append(p.Errors, FieldError{Field: fieldErr.Field, Code: fieldErr.Code, Detail: fieldErr.Error()})
	}
	return p
}

// FormatRetryAfter returns the Retry-After header for err: whole seconds, rounded up, and at least 1.
func FormatRetryAfter(err error) string {
	return strconv.Itoa(max(1, int(math.Ceil(models.ToPublicError(err).RetryAfter.Seconds()))))
}

// Temporary reports whether the response should have a Retry-After header.
func (p Problem) Temporary() bool {
	return p.Status == http.StatusTooManyRequests || p.Status == http.StatusServiceUnavailable
}
