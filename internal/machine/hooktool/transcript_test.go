package hooktool_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/hooktool"
)

var write = flag.Bool("write", false, "write the transcripts again; read the diff before keeping it")

var word = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|\S+`)

// words splits a line at spaces. A word in double quotes is a Go string.
func words(line string) []string {
	return lists.Map(word.FindAllString(line, -1), func(text string) string {
		if unquoted, err := strconv.Unquote(text); err == nil {
			return unquoted
		}
		return text
	})
}

// In a transcript, "$ " starts a call of a tool, and "! " something that happens around the hook.
// Lines that start with neither, or with "#", are what followed.
func TestTranscripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found %q, %v", paths, err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			want, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			got := play(t, string(want))
			if *write {
				if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
			} else if diff := cmp.Diff(string(want), got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func play(t *testing.T, transcript string) string {
	u := &unit{}
	hook := hooktool.NewContext(u.config())
	var task *hooktool.Task
	for line := range strings.Lines(transcript) {
		switch args := words(line); {
		case strings.HasPrefix(line, "#"):
			u.story.WriteString(line)
		case strings.HasPrefix(line, "$ "):
			u.story.WriteString(line)
			reply := hook.Call(t.Context(), args[1], args[2:], u)
			u.story.WriteString(reply.Stdout)
			if reply.Stdout != "" && !strings.HasSuffix(reply.Stdout, "\n") {
				u.story.WriteString(" [no newline]\n")
			}
			if reply.ExitCode != 0 || reply.Stderr != "" {
				fmt.Fprintf(&u.story, "[exit %d] %s", reply.ExitCode, reply.Stderr)
			}
		case strings.HasPrefix(line, "! "):
			u.story.WriteString(line)
			switch args[1] {
			case "succeed", "fail":
				changes, _ := hook.Outcome(args[1] == "succeed")
				u.note("changes", changes)
				hook, u.deposed = hooktool.NewContext(u.config()), false
			case "epoch":
				u.epoch, _ = strconv.ParseUint(args[2], 10, 64)
			case "relation":
				hook = hooktool.NewContext(u.inRelations(args[2], domain.UnitName(strings.Join(args[3:], ""))))
			case "action":
				hook, task = u.action(func(position int, text string) { u.note(fmt.Sprint("message ", position), text) })
			case "results":
				results, failure := task.Outcome()
				fmt.Fprintf(&u.story, "[results %s, failure %q]\n", results, failure)
			case "depose":
				u.deposed = true
			case "input":
				u.input = args[2]
			default:
				t.Fatalf("unknown event: %s", line)
			}
		}
	}
	return u.story.String()
}
