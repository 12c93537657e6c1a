package api_test

import (
	"encoding/json/v2"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/web/problem"
	"postern/web/webtest"
)

func TestProblem_HasCodeAndEveryInvalidField(t *testing.T) {
	t.Parallel()
	c := newClient(t, webtest.New(t))
	for _, test := range []struct {
		route, body    string
		status         int
		code           string
		expectedFields []string
	}{
		{
			"POST /receivers", `{"contract":"nope","secret":"s","url":"ftp://a","filter":"$.a ==","retry":{"preset":"x","attempts":101}}`,
			http.StatusUnprocessableEntity, "invalid_contract",
			[]string{"contract invalid_contract", "url url_invalid_scheme", "retry.preset invalid_retry_preset", "retry.attempts out_of_range", "filter filter_syntax"},
		},
		{
			"POST /events/batch", `{"events":[{"event":"a","data":{}},{"event":"a","data":[]}]}`,
			http.StatusUnprocessableEntity, "data_not_object",
			[]string{"events[1].data data_not_object"},
		},
		{"GET /receivers/unknown", "", http.StatusNotFound, "receiver_not_found", nil},
	} {
		response := c.call(test.route, test.body)
		var actual problem.Problem
		require.NoError(t, json.Unmarshal([]byte(response.body), &actual))
		var fields []string
		for _, fieldErr := range actual.Errors {
			fields = append(fields, fieldErr.Field+" "+fieldErr.Code)
		}
		assert.Equal(t, test.status, actual.Status, test.route)
		assert.Equal(t, test.code, actual.Code, test.route)
		require.Equal(t, test.expectedFields, fields, test.route)
		if fields != nil {
			assert.Equal(t, problem.FieldError{Field: actual.Field, Code: actual.Code, Detail: actual.Detail}, actual.Errors[0])
		}
	}
}
