package guides

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

// This reads the suites' source for calls such as Run(t, "status", ...), so it
// catches a command that was forgotten, and not one that is tested badly.
func TestEveryCommandIsRunBySomeTest(t *testing.T) {
	call := regexp.MustCompile(`\(t, (?:[^"\n]*, |"[^"\n]*\\n", )?(?:append\(\[\]string{)?"([a-z-]+)"`)
	run := map[string]bool{}
	err := fs.WalkDir(os.DirFS(".."), ".", func(path string, _ fs.DirEntry, err error) error {
		if err == nil && strings.HasSuffix(path, ".go") {
			for _, match := range call.FindAllStringSubmatch(read(t, "..", path), -1) {
				run[match[1]] = true
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	commands := regexp.MustCompile(`(?m)^([a-z-]+)\t`).FindAllStringSubmatch(harness.New(t).MustRun(t, "__complete", "").Stdout, -1)
	if len(commands) == 0 {
		t.Fatal("muster lists no commands")
	}
	for _, command := range commands {
		if !run[command[1]] {
			t.Errorf("no acceptance test runs muster %s", command[1])
		}
	}
}

func TestCommandsThatNeedNoController(t *testing.T) {
	s := harness.New(t)
	saysInOrder(t, s.MustRun(t, "version").Stdout, `^\d+\.\d+\.\d+.*-linux-\w+\n$`)
	saysInOrder(t, s.MustRun(t, "bootstrap", "--clouds").Stdout, "local ", "localhost")
	saysInOrder(t, s.MustRun(t, "bootstrap", "--regions", "localhost").Stdout, "^localhost\n$")
	saysInOrder(t, s.MustRun(t, "help", "enable-ha").Stdout, "Usage:", "Examples:", "--constraints")
	saysInOrder(t, s.MustRun(t, "completion", "bash").Stdout, "complete .*__start_muster muster")
	saysInOrder(t, s.MustFail(t, "ad-machine").Stderr, `did you mean "add-machine"\?`)
	saysInOrder(t, s.MustFail(t, "offer", "mysql:db").Stderr, "no offers")
}

func TestThePageForJujuUsersListsExactlyTheSharedCommands(t *testing.T) {
	_, table, _ := strings.Cut(read(t, checkout, "docs/reference/from-juju.md"), "| Subject | Commands |")
	table, _, _ = strings.Cut(table, "\n\n")
	listed := map[string]bool{}
	for _, name := range regexp.MustCompile("`([a-z-]+)`").FindAllStringSubmatch(table, -1) {
		listed[name[1]] = true
	}
	jujus := read(t, checkout, "internal/client/cli/testdata/juju-3.6.txt")
	for _, command := range regexp.MustCompile(`(?m)^([a-z-]+)\t`).FindAllStringSubmatch(harness.New(t).MustRun(t, "__complete", "").Stdout, -1) {
		name := command[1]
		if shared := regexp.MustCompile(`(?m)^` + name + `( |$)`).MatchString(jujus); shared != listed[name] {
			t.Errorf("%s: Juju has it: %t; the page lists it: %t", name, shared, listed[name])
		}
		delete(listed, name)
	}
	if len(listed) > 0 {
		t.Errorf("the page lists commands that muster lacks: %v", listed)
	}
}
