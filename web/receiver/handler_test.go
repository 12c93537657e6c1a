package receiver_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"

	"postern/models/contract"
	"postern/web/receiver"
)

func newFuncReturning(err error) receiver.Func {
	return func(context.Context, receiver.Event) error { return err }
}

func TestHandler_StatusMatchesContractVerdict(t *testing.T) {
	t.Parallel()
	forEachContract(t, func(t *testing.T, c *contract.Contract, contractName receiver.Contract) {
		verifier := newVerifier(t, receiver.Config{Contract: contractName})
		d := sign(t, c, newMessage("e1"), secret)

		acknowledged := d.sendTo(verifier.Handler(newFuncReturning(nil)))
		assert.Equal(t, contract.Acknowledged, c.ClassifyStatus(acknowledged.Code))

		outage := d.sendTo(verifier.Handler(newFuncReturning(errors.New("db.internal is down"))))
		assert.Equal(t, contract.Retry, c.ClassifyStatus(outage.Code))
		assert.NotContains(t, outage.Body.String(), "db.internal")

		rejected := d.sendTo(verifier.Handler(newFuncReturning(fmt.Errorf("%w: no title", receiver.ErrRejected))))
		assert.Equal(t, http.StatusUnprocessableEntity, rejected.Code)
		assert.Contains(t, rejected.Body.String(), "no title")

		forged := sign(t, c, newMessage("e1"), otherSecret).sendTo(verifier.Handler(func(context.Context, receiver.Event) error {
			t.Error("a forged event was handled")
			return nil
		}))
		assert.Equal(t, http.StatusUnauthorized, forged.Code)
	})
}

func TestStatus_RejectionIsFinalAndDoesNotDisableReceiver(t *testing.T) {
	t.Parallel()
	for _, err := range []error{
		receiver.ErrMethod, receiver.ErrTooLarge, receiver.ErrSignature, receiver.ErrStale,
		receiver.ErrMalformed, receiver.ErrOtherSite, receiver.ErrUnsupported, receiver.ErrRejected,
	} {
		status := receiver.Status(err)
		assert.Equal(t, contract.Final, contract.Deewan.ClassifyStatus(status), err)
		assert.Equal(t, contract.Final, contract.NextPDF.ClassifyStatus(status), err)
		assert.NotEqual(t, contract.Gone, contract.Standard.ClassifyStatus(status), err)
	}
}

func TestHandler_AcceptsMaximumEventSize(t *testing.T) {
	t.Parallel()
	m := newMessage("e1")
	m.Data = []byte(`{"a":"` + strings.Repeat("x", 1<<20-8) + `"}`)
	response := sign(t, contract.Deewan, m, secret).sendTo(newVerifier(t, receiver.Config{}).Handler(newFuncReturning(nil)))
	assert.Equal(t, http.StatusNoContent, response.Code)
}

func TestHandler_RejectsUnreadableRequests(t *testing.T) {
	t.Parallel()
	handler := newVerifier(t, receiver.Config{}).Handler(newFuncReturning(nil))
	oversized := strings.NewReader(strings.Repeat("x", 2*receiver.MaxBody))
	for expected, request := range map[int]*http.Request{
		http.StatusMethodNotAllowed:      httptest.NewRequest(http.MethodGet, "/", nil),
		http.StatusRequestEntityTooLarge: httptest.NewRequest(http.MethodPost, "/", oversized),
		http.StatusInternalServerError:   httptest.NewRequest(http.MethodPost, "/", iotest.ErrReader(io.ErrUnexpectedEOF)),
	} {
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, request)
		assert.Equal(t, expected, response.Code)
	}
	assert.Equal(t, receiver.MaxBody-1, oversized.Len(), "reading stops one byte past the limit")
}
