package machiner

import (
	"context"
	"log/slog"
	"testing"

	"github.com/juju/worker/v4"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/notify"
)

type calls chan Action

func (c calls) ReportStarted(context.Context, *musterv1.ReportStartedRequest) (*musterv1.ReportStartedResponse, error) {
	c <- ReportStarted
	return &musterv1.ReportStartedResponse{}, nil
}

func (c calls) MarkDead(context.Context, *musterv1.MarkDeadRequest) (*musterv1.MarkDeadResponse, error) {
	c <- MarkDead
	return &musterv1.MarkDeadResponse{}, nil
}

const (
	alive = musterv1.Life_LIFE_ALIVE
	dying = musterv1.Life_LIFE_DYING
)

func TestNext(t *testing.T) {
	for name, test := range map[string]struct {
		assignment *musterv1.AttachResponse
		want       Action
	}{
		"before any assignment":      {nil, Nothing},
		"never started":              {&musterv1.AttachResponse{Life: alive}, ReportStarted},
		"a restart writes nothing":   {&musterv1.AttachResponse{Life: alive, ReportedVersion: "2"}, Nothing},
		"a new boot":                 {&musterv1.AttachResponse{Life: alive, ReportedVersion: "2", ReportedBoot: new("a")}, ReportStarted},
		"the same boot":              {&musterv1.AttachResponse{Life: alive, ReportedVersion: "2", ReportedBoot: new("b")}, Nothing},
		"a new version":              {&musterv1.AttachResponse{Life: alive, ReportedVersion: "1"}, ReportStarted},
		"dying":                      {&musterv1.AttachResponse{Life: dying}, MarkDead},
		"dying, and still in raft":   {&musterv1.AttachResponse{Life: dying, Controller: &musterv1.ControllerAssignment{}}, Nothing},
		"removed, with nothing left": {&musterv1.AttachResponse{Removed: true}, Nothing},
	} {
		if got := Next(test.assignment, "2", "b"); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestWorkerFollowsItsMachineAndStops(t *testing.T) {
	var assignment notify.Value[*musterv1.AttachResponse]
	api := make(calls, 1)
	w, err := New(Config{API: api, Assignment: assignment.Get, Version: "2", Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer func() {
		if err := worker.Stop(w); err != nil {
			t.Error(err)
		}
	}()
	for _, step := range []struct {
		life musterv1.Life
		want Action
	}{{alive, ReportStarted}, {dying, MarkDead}} {
		assignment.Set(&musterv1.AttachResponse{Life: step.life})
		if got := <-api; got != step.want {
			t.Fatalf("when %s: got %q, want %q", step.life, got, step.want)
		}
	}
}

func TestBaseOf(t *testing.T) {
	for osRelease, want := range map[string]string{
		"NAME=\"Ubuntu\"\nVERSION_ID=\"22.04\"\nID=ubuntu\nID_LIKE=debian\n": "ubuntu@22.04",
		"ID=arch\n": "",
		"":          "",
	} {
		if got := BaseOf(osRelease); got != want {
			t.Errorf("%q: got %q, want %q", osRelease, got, want)
		}
	}
}
