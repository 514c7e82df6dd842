// Package runbook has tests run the commands that docs/how-to/runbook.md gives operators.
package runbook

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

// commands returns the lines of the shell blocks under each heading of a page.
func commands(t testing.TB, path string) map[string][]string {
	t.Helper()
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	found, heading, inBlock := map[string][]string{}, "", false
	for line := range strings.Lines(string(page)) {
		switch line = strings.TrimSuffix(line, "\n"); {
		case strings.HasPrefix(line, "```"):
			inBlock = !inBlock
		case inBlock:
			found[heading] = append(found[heading], line)
		case strings.HasPrefix(line, "## "):
			heading = strings.TrimPrefix(line, "## ")
		case strings.HasPrefix(line, "    "):
			t.Fatalf("%s has a command outside a fenced block, where no test runs it: %s", path, line)
		}
	}
	return found
}

// Follow runs the commands under a heading, saying yes to any question, and
// returns all their output. It is for the suites one folder below acceptancetests.
func Follow(t testing.TB, c *harness.Cluster, heading string, variables map[string]string) (all harness.Result) {
	t.Helper()
	lines := commands(t, filepath.Join("..", "..", "docs", "how-to", "runbook.md"))[heading]
	if len(lines) == 0 {
		t.Fatalf("the runbook has no commands under %q", heading)
	}
	for _, line := range lines {
		words := strings.Fields(line)
		for i, word := range words {
			words[i] = os.Expand(word, func(name string) string {
				if variables[name] == "" {
					t.Fatalf("%q needs $%s", line, name)
				}
				return variables[name]
			})
		}
		var result harness.Result
		switch words[0] {
		case "musterd":
			result = Musterd(t, "y\n", words[1:]...)
		case "muster":
			result = c.RunWithInput(t, "y\n", words[1:]...)
		default:
			t.Fatalf("cannot run %q", line)
		}
		if result.Code != 0 {
			t.Fatalf("following %q:\n%s", heading, result)
		}
		all.Stdout, all.Stderr = all.Stdout+result.Stdout, all.Stderr+result.Stderr
	}
	return all
}

// Musterd runs one of the agent's own commands, as on its machine.
func Musterd(t testing.TB, input string, args ...string) harness.Result {
	t.Helper()
	cmd := exec.CommandContext(harness.Context(t), harness.Binary(t, "musterd"), args...)
	var stdout, stderr strings.Builder
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return harness.Result{Args: args, Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
}
