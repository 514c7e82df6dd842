package apierror

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"connectrpc.com/connect"
	"github.com/juju/errors"
	"google.golang.org/protobuf/types/known/emptypb"
)

// across returns what the callers of a unary method and of a stream get when a controller sends an error.
func across(t *testing.T, sent *connect.Error) map[string]error {
	t.Helper()
	mux := http.NewServeMux()
	mux.Handle("/s/Unary", connect.NewUnaryHandlerSimple("/s/Unary", func(context.Context, *emptypb.Empty) (*emptypb.Empty, error) {
		return nil, sent
	}))
	mux.Handle("/s/Stream", connect.NewServerStreamHandlerSimple("/s/Stream", func(context.Context, *emptypb.Empty, *connect.ServerStream[emptypb.Empty]) error {
		return sent
	}))
	server := httptest.NewServer(mux)
	defer server.Close()
	client := func(path string) *connect.Client[emptypb.Empty, emptypb.Empty] {
		return connect.NewClient[emptypb.Empty, emptypb.Empty](server.Client(), server.URL+path, Decoding())
	}
	_, unary := client("/s/Unary").CallUnary(t.Context(), connect.NewRequest(&emptypb.Empty{}))
	stream, err := client("/s/Stream").CallServerStream(t.Context(), connect.NewRequest(&emptypb.Empty{}))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = stream.Close() }()
	stream.Receive()
	return map[string]error{"unary": unary, "stream": stream.Err()}
}

func TestEveryKindCrossesTheAPIWithItsTextAndHeaders(t *testing.T) {
	for _, translation := range translations {
		sent := Encode(errors.Annotate(New(translation.kind, "machine %d", 4), "removing"))
		sent.Meta().Set("Note", "kept")
		for call, err := range across(t, sent) {
			coded, isCoded := err.(*connect.Error)
			if !isCoded || coded.Code() != translation.code || coded.Message() != "removing: machine 4" || coded.Meta().Get("Note") != "kept" {
				t.Errorf("%s, %s: got %#v", translation.kind, call, err)
			}
			for _, other := range translations {
				if errors.Is(err, other.kind) != (other == translation) {
					t.Errorf("%s, %s: Is(%s) is wrong", translation.kind, call, other.kind)
				}
			}
		}
	}
}

func TestAnErrorWithNoTextKeepsItsKind(t *testing.T) {
	bare := connect.NewError(connect.CodeNotFound, nil)
	received := across(t, bare)
	received["not sent"] = Decode(bare)
	for call, err := range received {
		if !errors.Is(err, errors.NotFound) || err.Error() != bare.Error() {
			t.Errorf("%s: got %v", call, err)
		}
	}
}

func TestAnErrorThatIsPassedOnKeepsItsText(t *testing.T) {
	received := across(t, Encode(New(Conflict, "100%% of %q", "a\nb")))["unary"]
	for call, err := range across(t, Encode(errors.Annotate(received, "asking the leader"))) {
		if !errors.Is(err, Conflict) || err.Error() != received.Error() {
			t.Errorf("%s: got %v; want %v", call, err, received)
		}
	}
}

func TestDecodeLeavesOtherErrorsAlone(t *testing.T) {
	for _, err := range []error{nil, io.EOF, connect.NewError(connect.CodeInternal, nil)} {
		if got := Decode(err); got != err { //nolint:errorlint // It must be the very same.
			t.Errorf("%v became %v", err, got)
		}
	}
}

func TestAnErrorOfNoKindHasNoCode(t *testing.T) {
	if coded := Encode(errors.New("the disk is full")); coded != nil {
		t.Errorf("got %v", coded)
	}
}
