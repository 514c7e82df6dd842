package api

import (
	"context"
	"net"
	"net/http"
	"os"
	"slices"
	"testing"
)

func TestATunnelTriesEveryControllerAndOneThatAnswersFirst(t *testing.T) {
	client, _ := play(2, frozen, answers(http.StatusOK))
	var dialled []string
	client.direct = &http.Transport{DialContext: func(_ context.Context, _, address string) (net.Conn, error) {
		dialled = append(dialled, address)
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: os.ErrDeadlineExceeded}
	}}
	if _, err := client.Tunnel(t.Context(), "m", "0"); err == nil {
		t.Fatal("a tunnel opened with no connection")
	}
	if want := []string{"b:1", "a:1"}; !slices.Equal(dialled, want) {
		t.Errorf("dialled %v, want %v", dialled, want)
	}
}
