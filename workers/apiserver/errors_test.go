package apiserver

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/juju/errors"

	agentapi "github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/internal/controller/admission"
	"github.com/muster-ha/muster/internal/controller/api"
	"github.com/muster-ha/muster/internal/controller/replica"
	"github.com/muster-ha/muster/internal/core/domain"
)

func TestErrorsOnTheWire(t *testing.T) {
	const unary, stream = "application/json", "application/connect+json"
	noQuorum := &replica.NoQuorumError{}
	tooMany := errors.WithType(&admission.TooManyJoinsError{RetrySeconds: 4}, errors.QuotaLimitExceeded)
	encoder := errorEncoder{stopped: func() bool { return false }, logger: slog.New(slog.DiscardHandler)}
	for _, test := range []struct {
		err                        error
		contentType                string
		status                     int
		code, noQuorum, retryAfter string
	}{
		{errors.Annotate(domain.NotFoundf("x"), "reading"), unary, 404, "not_found", "", ""},
		{domain.Forbiddenf("x"), stream, 200, "permission_denied", "", ""},
		{admission.ErrLostContact, stream, 503, "unavailable", "", ""},
		{noQuorum, unary, 503, "unavailable", "true", ""},
		{errors.WithType(noQuorum, apierror.Unavailable), unary, 503, "unavailable", "true", ""},
		{api.ErrNoLeader, unary, 503, "unavailable", "true", ""},
		{replica.ErrNotReady, unary, 503, "unavailable", "", ""},
		{context.DeadlineExceeded, unary, 503, "unavailable", "", ""},
		{tooMany, unary, 429, "resource_exhausted", "", "4"},
		{errors.New("a fault"), unary, 500, "internal", "", ""},
	} {
		w, request := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", nil)
		request.Header.Set("Content-Type", test.contentType)
		encoder.write(w, request, test.err)
		if w.Code != test.status || !strings.Contains(w.Body.String(), `"code":"`+test.code+`"`) ||
			w.Header().Get(agentapi.HeaderNoQuorum) != test.noQuorum || w.Header().Get("Retry-After") != test.retryAfter {
			t.Errorf("%v: got %d %v %q", test.err, w.Code, w.Header(), w.Body)
		}
	}
}
