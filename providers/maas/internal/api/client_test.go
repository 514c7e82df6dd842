package api_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/muster-ha/muster/providers/maas/internal/api"
)

func newClient(t *testing.T, endpoint string) *api.Client {
	t.Helper()
	key, err := api.ParseKey("consumer:token:secret\n")
	if err != nil {
		t.Fatal(err)
	}
	client, err := api.NewClient(endpoint, key, nil)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func TestEndpointSpellings(t *testing.T) {
	for _, suffix := range []string{"", "/", "/MAAS", "/MAAS/", "/MAAS/api/2.0/"} {
		if got := newClient(t, "http://maas.test:5240"+suffix).Endpoint(); got != "http://maas.test:5240/MAAS" {
			t.Errorf("%q: got %s", suffix, got)
		}
	}
}

// cancelledOnWait ends at the moment that its call starts to wait.
type cancelledOnWait struct {
	context.Context //nolint:containedctx // It is one.
	cancel          context.CancelFunc
}

func (c cancelledOnWait) Done() <-chan struct{} {
	c.cancel()
	return c.Context.Done()
}

func TestCallsBeyondTheCapWaitAndAreNotSentOnceCancelled(t *testing.T) {
	const calls = 3 * api.MaxInFlight
	var mu sync.Mutex
	var active, peak, total int
	arrived, proceed := make(chan struct{}, calls+1), make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		mu.Lock()
		active, total = active+1, total+1
		peak = max(peak, active)
		mu.Unlock()
		arrived <- struct{}{}
		<-proceed
		mu.Lock()
		active--
		mu.Unlock()
		_, _ = fmt.Fprint(w, "[]")
	}))
	defer server.Close()
	client := newClient(t, server.URL)
	var callers sync.WaitGroup
	for range calls {
		callers.Go(func() {
			if _, err := client.Nodes(t.Context(), nil); err != nil {
				t.Error(err)
			}
		})
	}
	for range api.MaxInFlight {
		<-arrived
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if _, err := client.Release(cancelledOnWait{ctx, cancel}, "abc123", "", false); err == nil || api.MayStillLand(err) {
		t.Errorf("got %v; want an error that says nothing was sent", err)
	}
	close(proceed)
	callers.Wait()
	if _, err := client.Release(ctx, "abc123", "", false); err == nil || api.MayStillLand(err) {
		t.Errorf("with a free slot, got %v; want an error that says nothing was sent", err)
	}
	if peak != api.MaxInFlight || total != calls {
		t.Errorf("the server saw %d calls, %d at once; want %d and %d", total, peak, calls, api.MaxInFlight)
	}
}

func TestOnlyARequestThatLeftMayStillLand(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer server.Close()
	if _, err := newClient(t, server.URL).Allocate(t.Context(), nil); !api.MayStillLand(err) {
		t.Errorf("after a dropped connection, got %v", err)
	}
	// The server speaks no TLS, so the handshake fails before anything is sent.
	if _, err := newClient(t, "https://"+server.Listener.Addr().String()).Allocate(t.Context(), nil); err == nil || api.MayStillLand(err) {
		t.Errorf("after a failed handshake, got %v", err)
	}
}
