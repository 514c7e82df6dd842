package apiserver

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"connectrpc.com/connect"

	"github.com/muster-ha/muster/agent/api/musterv1"
)

func TestEveryCodecRefusesAnUnknownField(t *testing.T) {
	echo := connect.NewUnaryHandlerSimple("/test/Echo", func(_ context.Context, request *musterv1.Staleness) (*musterv1.Staleness, error) {
		return request, nil
	}, strictCodecs())
	for contentType, bodies := range map[string]struct{ known, unknown string }{
		"application/json":                {`{"reason":"x"}`, `{"reason":"x","raeson":"y"}`},
		"application/json; charset=utf-8": {`{"reason":"x"}`, `{"reason":"x","raeson":"y"}`},
		"application/proto":               {"\x0a\x01x", "\x0a\x01x\x78\x01"},
	} {
		post := func(body string) *httptest.ResponseRecorder {
			w, request := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/test/Echo", strings.NewReader(body))
			request.Header.Set("Content-Type", contentType)
			echo.ServeHTTP(w, request)
			return w
		}
		if w := post(bodies.known); w.Code != http.StatusOK || w.Body.String() != bodies.known {
			t.Errorf("%s, with known fields: got %d %q", contentType, w.Code, w.Body)
		}
		if w := post(bodies.unknown); w.Code != http.StatusBadRequest {
			t.Errorf("%s, with an unknown field: got %d %q", contentType, w.Code, w.Body)
		}
	}
}
