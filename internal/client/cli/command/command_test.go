package command

import (
	"encoding/json"
	stderrors "errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/google/go-cmp/cmp"
	"github.com/juju/errors"
)

func TestFlagsOutrankTheEnvironment(t *testing.T) {
	for _, c := range []struct{ c, m, envC, envM, want string }{
		{want: ":"},
		{m: "web", want: ":web"},
		{m: "prod:web", envC: "test", envM: "db", want: "prod:web"},
		{m: "prod:", envM: "db", want: "prod:"},
		{m: "web", envM: "test:db", want: "test:web"},
		{envC: "test", envM: "db", want: "test:db"},
		{c: "prod", envM: "db", want: "prod:db"},
		{c: "prod", envM: "test:db", want: "prod:"},
		{c: "prod", m: "test:db", want: "error"},
		{envC: "prod", envM: "test:db", want: "error"},
	} {
		controller, model, err := choose(c.c, c.m, c.envC, c.envM)
		got := controller + ":" + model
		if err != nil {
			got = "error"
		}
		if got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestMessageIsOneLineWithoutCode(t *testing.T) {
	refusal := connect.NewError(connect.CodeNotFound, errors.New("machine 9 not found"))
	got := Message(stderrors.Join(fmt.Errorf("removing: %w", refusal), errors.New("and more")))
	if want := "removing: machine 9 not found; and more"; got != want {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestOnlyYesConfirms(t *testing.T) {
	for input, want := range map[string]string{"y\n": "", "YES\r\n": "", "y": "", "n\n": "aborted", "\n": "aborted", "": "--no-prompt"} {
		prompt := Prompt{env: &Env{Stdin: strings.NewReader(input), Stderr: &strings.Builder{}}}
		err := prompt.Confirm(t.Context(), "Continue?")
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("answer %q: got %v, want %q", input, err, want)
		}
	}
}

func TestProgressInAPipeWritesEachChangeOnce(t *testing.T) {
	var stderr strings.Builder
	progress := (&Env{Stderr: &stderr}).StartProgress()
	progress.Set("machine 1", "pending")
	progress.Set("machine 1", "pending")
	progress.Done("machine 1", "\x1b[2Jstarted")
	progress.Close()
	if got := stderr.String(); strings.Count(got, "\n") != 2 || strings.Contains(got, "\x1b") || !strings.HasPrefix(got, "machine 1: pending\n") {
		t.Fatalf("got %q", got)
	}
}

func TestFrameFitsTheScreen(t *testing.T) {
	rows := []*progressRow{{line: "finished", done: true}, {line: strings.Repeat("x", 50)}, {line: "second"}, {line: "third"}}
	want := []string{"| " + strings.Repeat("x", 27), "| second", "  2s (2 more not shown)"}
	if diff := cmp.Diff(want, frameLines(rows, 2*time.Second, 30, 4)); diff != "" {
		t.Fatal(diff)
	}
}

func TestJSONEscapesControlsWithoutLoss(t *testing.T) {
	const text = "<a>\x1b\x7f\u009b\u202e\U000e0041é"
	var out strings.Builder
	if err := JSON(&out, text); err != nil {
		t.Fatal(err)
	}
	var back string
	if err := json.Unmarshal([]byte(out.String()), &back); err != nil || back != text || strings.ContainsAny(out.String(), "\x1b\x7f\u009b\u202e") {
		t.Fatalf("wrote %q, which reads as %q, %v", out.String(), back, err)
	}
}
