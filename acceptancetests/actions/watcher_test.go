package actions

import (
	"context"
	"fmt"
	"io"
	"net"
	"regexp"
	"slices"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

// read makes a call that must succeed.
func read[Request, Reply any](t *testing.T, method func(context.Context, Request) (Reply, error), request Request) Reply {
	t.Helper()
	reply, err := method(harness.Context(t), request)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

// dialFollower returns a client that starts at a controller that does not lead.
func dialFollower(t *testing.T, c *harness.Cluster, leader string) *api.Client {
	t.Helper()
	controller := read(t, c.Dial(t).Controller().GetController, &musterv1.GetControllerRequest{})
	i := slices.IndexFunc(controller.GetMachines(), func(machine *musterv1.Machine) bool { return machine.GetId() != leader })
	return c.Dial(t, slices.DeleteFunc(controller.GetApiAddresses(), func(address string) bool {
		host, _, _ := net.SplitHostPort(address)
		return !slices.Contains(controller.GetMachines()[i].GetAddresses(), host)
	})...)
}

// watcher is a stream of changes.
type watcher struct {
	client *api.Client
	// messages has each as words, such as "cluster" or "prod machine 0". It closes when the stream ends.
	messages chan []string
	// heard is every word since the last call of forget.
	heard []string
}

func watchChanges(t *testing.T, client *api.Client) *watcher {
	t.Helper()
	messages := make(chan []string, 10000)
	harness.Eventually(t, "a stream of changes", func() error {
		stream, err := client.Changes().WatchChanges(t.Context(), &musterv1.WatchChangesRequest{})
		if err != nil {
			return err
		}
		if !stream.Receive() {
			return fmt.Errorf("it ended: %w", stream.Err())
		}
		if !stream.Msg().GetEverything() {
			t.Fatalf("the first message is %v", stream.Msg())
		}
		go func() {
			defer close(messages)
			for stream.Receive() {
				messages <- wordsOf(stream.Msg())
			}
		}()
		return nil
	})
	t.Cleanup(func() {
		for range messages {
		}
	})
	return &watcher{client: client, messages: messages}
}

func wordsOf(message *musterv1.WatchChangesResponse) (words []string) {
	add := func(set bool, word string) {
		if set {
			words = append(words, word)
		}
	}
	add(message.GetEverything(), "everything")
	add(message.GetCluster(), "cluster")
	add(message.GetAudit(), "audit")
	for _, model := range message.GetModels() {
		add(model.GetAllMachines(), model.GetModel()+" all machines")
		add(model.GetApplications(), model.GetModel()+" applications")
		add(model.GetOperations(), model.GetModel()+" operations")
		for _, id := range model.GetMachines() {
			add(true, model.GetModel()+" machine "+id)
		}
	}
	return words
}

// forget drops what has arrived, so that it cannot stand in for the news of what follows.
func (w *watcher) forget() {
	for len(w.messages) > 0 {
		<-w.messages
	}
	w.heard = nil
}

// next returns false once the stream has ended.
func (w *watcher) next(ctx context.Context, t *testing.T, awaited string) (words []string, open bool) {
	t.Helper()
	select {
	case words, open = <-w.messages:
		w.heard = append(w.heard, words...)
	case <-ctx.Done():
		t.Fatalf("still waiting for %s, after %q", awaited, w.heard)
	}
	return words, open
}

// await waits until each word has been heard, or "everything", which any election brings.
func (w *watcher) await(t *testing.T, words ...string) {
	t.Helper()
	ctx := harness.Context(t)
	for _, word := range words {
		for !slices.Contains(w.heard, word) && !slices.Contains(w.heard, "everything") {
			if _, open := w.next(ctx, t, word); !open {
				t.Fatalf("the stream ended without %s, after %q", word, w.heard)
			}
		}
	}
}

// follow reads again as a client would, only after a message with a word, until what it reads is right.
// It opens another stream if an election ends this one.
func (w *watcher) follow(t *testing.T, word string, right func() bool) {
	t.Helper()
	for ctx := harness.Context(t); ; {
		words, open := w.next(ctx, t, word)
		if !open {
			*w = *watchChanges(t, w.client)
		}
		if (!open || slices.Contains(words, word) || slices.Contains(words, "everything")) && right() {
			return
		}
	}
}

// awaitSilence waits for a second without news, that follows start and satisfies accept.
func (w *watcher) awaitSilence(t *testing.T, start func(), accept func() bool) {
	t.Helper()
	for ctx := harness.Context(t); ; {
		if _, open := w.next(ctx, t, "silence"); !open {
			t.Fatal("the stream ended")
		}
		w.forget()
		start()
		if words, _ := w.next(ctx, t, "silence"); len(words) == 0 && accept() {
			return
		}
	}
}

var lastIndex = regexp.MustCompile(`(?m)^muster_raft_last_index .*$`)

// logEnd reads the metrics, which add no barrier.
func logEnd(t *testing.T, client *api.Client) string {
	t.Helper()
	response := read(t, client.Get, "/introspection/metrics")
	defer func() { _ = response.Body.Close() }()
	metrics, err := io.ReadAll(response.Body)
	if err != nil || !lastIndex.Match(metrics) {
		t.Fatalf("%v\n%s", err, metrics)
	}
	return string(lastIndex.Find(metrics))
}
