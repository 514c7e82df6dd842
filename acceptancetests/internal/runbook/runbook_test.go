package runbook

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

func TestSomeTestFollowsEachPartOfTheRunbook(t *testing.T) {
	unfollowed := commands(t, filepath.Join("..", "..", "..", "docs", "how-to", "runbook.md"))
	suites, err := filepath.Glob(filepath.Join("..", "..", "*", "*_test.go"))
	if err != nil || len(unfollowed) == 0 {
		t.Fatalf("found %d parts: %v", len(unfollowed), err)
	}
	call := regexp.MustCompile(`runbook\.Follow\(t, [\w.]+, "([^"]+)"`)
	for _, path := range suites {
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range call.FindAllSubmatch(source, -1) {
			delete(unfollowed, string(match[1]))
		}
	}
	for heading := range unfollowed {
		t.Errorf("no test runs the commands under %q", heading)
	}
}
