package maassim_test

import (
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/maassim"
)

// inSection returns a pattern's first group, for each match under a heading of the reference page.
func inSection(t *testing.T, heading, pattern string) []string {
	t.Helper()
	page, err := os.ReadFile("../../docs/reference/maassim.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(page), "# "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n#")
	return groups(pattern, section)
}

func groups(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// wantRows checks that a table's rows begin with exactly these names.
func wantRows(t *testing.T, heading string, want []string) {
	t.Helper()
	got := inSection(t, heading, "(?m)^\\| `([\\w-]+)")
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Errorf("under %q the page lists %q; want %q", heading, got, want)
	}
}

func TestThePageListsEveryKeyAndFlag(t *testing.T) {
	t.Parallel()
	for heading, described := range map[string]reflect.Type{
		"The inventory": reflect.TypeFor[maassim.Inventory](),
		"Nodes":         reflect.TypeFor[maassim.Node](),
		"Disks":         reflect.TypeFor[maassim.Disk](),
		"VM hosts":      reflect.TypeFor[maassim.VMHost](),
	} {
		var keys []string
		for field := range described.Fields() {
			keys = append(keys, field.Tag.Get("yaml"))
		}
		wantRows(t, heading, keys)
	}
	// Only --help has a short form, and so is not indented this far.
	wantRows(t, "Flags", groups(`(?m)^ {6}(--[\w-]+)`, harness.New(t).MustShell(t, "maassim --help").Stdout))
}

func TestThePagesExampleRuns(t *testing.T) {
	t.Parallel()
	script := strings.Join(inSection(t, "Example", "(?s)```bash\n(.*?)```"), "")
	// The script would wait long for a simulator that refused its inventory.
	if _, err := maassim.ReadInventory(writeExample(t, script)); err != nil {
		t.Fatal(err)
	}
	result := harness.New(t).MustShell(t, script)
	for _, want := range []string{`\n0 +started .*small`, `\n1 +started .*large`, `op=release +2 `} {
		if !regexp.MustCompile(want).MatchString(result.Stdout) {
			t.Errorf("nothing matches %q in:\n%s", want, result)
		}
	}
}

// writeExample saves the inventory that the script would write, and returns its path.
func writeExample(t *testing.T, script string) string {
	t.Helper()
	path := t.TempDir() + "/site.yaml"
	if err := os.WriteFile(path, []byte(strings.Join(groups("(?s)<<'END'\n(.*?)END\n", script), "")), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
