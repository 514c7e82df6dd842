package upgrade

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

// step runs one part of a story, and ends the story if it fails.
func step(t *testing.T, name string, part func(t *testing.T)) {
	t.Helper()
	if !t.Run(name, part) {
		t.FailNow()
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func says(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is missing from:\n%s", part, text)
		}
	}
}

// wantVersions checks the release of each of a model's machines, in order.
func wantVersions(t *testing.T, client *api.Client, model string, want ...string) {
	t.Helper()
	var got []string
	for _, machine := range must(client.Machines().Status(harness.Context(t), &musterv1.StatusRequest{Model: model}))(t).GetMachines() {
		got = append(got, machine.GetAgent().GetVersion())
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the machines of %s run %q; want %q", model, got, want)
	}
}

func wantFormat(t *testing.T, client *api.Client, want int) {
	t.Helper()
	progress := must(client.Upgrades().GetUpgrade(harness.Context(t), &musterv1.GetUpgradeRequest{Model: "controller"}))(t)
	if int(progress.GetFormat()) != want {
		t.Fatalf("the state is at format %d; want %d", progress.GetFormat(), want)
	}
}

// call makes a plain HTTP request, and returns the body of any answer.
func call(t *testing.T, client *api.Client, method, path string) io.Reader {
	t.Helper()
	response := must(client.HTTPClient().Do(must(http.NewRequestWithContext(harness.Context(t), method, api.BaseURL+path, nil))(t)))(t)
	t.Cleanup(func() { _ = response.Body.Close() })
	return response.Body
}

// keepWriting changes a model's config over and over. The returned function
// stops that, and fails the test if a write was refused or lost.
func keepWriting(t *testing.T, client *api.Client, model string) (stop func(*testing.T)) {
	stopping, cancel := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	var writes int
	var failure error
	writer.Go(func() {
		pace := time.NewTicker(100 * time.Millisecond)
		defer pace.Stop()
		for ; failure == nil && stopping.Err() == nil; writes++ {
			failure = writeAndRead(t.Context(), client, model, fmt.Sprint("host-", writes))
			<-pace.C
		}
	})
	t.Cleanup(writer.Wait)
	return func(t *testing.T) {
		t.Helper()
		cancel()
		writer.Wait()
		if failure != nil || writes == 0 {
			t.Fatalf("write %d: %v", writes, failure)
		}
		t.Logf("%d writes", writes)
	}
}

func writeAndRead(ctx context.Context, client *api.Client, model, value string) error {
	const key = "apt-no-proxy"
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	change := &musterv1.ConfigChange{Set: map[string]string{key: value}}
	if _, err := client.Models().SetModelConfig(ctx, &musterv1.SetModelConfigRequest{Model: model, Change: change}); err != nil {
		return err
	}
	config, err := client.Models().GetModelConfig(ctx, &musterv1.GetModelConfigRequest{Model: model})
	if err == nil && !slices.ContainsFunc(config.GetEntries(), func(e *musterv1.ConfigEntry) bool { return e.GetKey() == key && e.GetValue() == value }) {
		return fmt.Errorf("%s=%s was acknowledged, and is not there", key, value)
	}
	return err
}
