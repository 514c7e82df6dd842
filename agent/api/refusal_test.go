package api

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"connectrpc.com/connect"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"
)

func TestARefusedStreamKeepsItsReason(t *testing.T) {
	cluster := &controllers{behaviours: map[string]func(*http.Request) (*http.Response, error){
		ServerName: answers(http.StatusServiceUnavailable, HeaderNoQuorum, "true"),
	}}
	service := musterv1connect.NewRemoteServiceClient(&http.Client{Transport: streamRefusals{cluster}}, BaseURL)
	stream, err := service.Exec(t.Context(), &musterv1.ExecRequest{})
	if err == nil && !stream.Receive() {
		err = stream.Err()
	}
	if !IsNoQuorum(err) || err.Error() != "unavailable: not now" {
		t.Errorf("got %v", err)
	}
}

func TestARefusedDownloadKeepsItsReason(t *testing.T) {
	for body, want := range map[string]string{
		`{"code":"unavailable","message":"not now"}`: "unavailable: not now",
		`<html>`: "unavailable: the controller answered 503 Service Unavailable",
	} {
		err := ResponseError(&http.Response{
			StatusCode: http.StatusServiceUnavailable, Status: "503 Service Unavailable",
			Header: http.Header{HeaderNoQuorum: {"true"}}, Body: io.NopCloser(strings.NewReader(body)),
		})
		if connect.CodeOf(err) != connect.CodeUnavailable || !IsNoQuorum(err) || err.Error() != want {
			t.Errorf("%s: got %v, want %s", body, err, want)
		}
	}
}
