package cli_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/internal/client/cli"
	"github.com/muster-ha/muster/internal/client/cli/command"
)

// jujuCommands reads Juju 3.6's commands and aliases, each with its flags.
func jujuCommands(t *testing.T) map[string][]string {
	t.Helper()
	table, err := os.ReadFile("testdata/juju-3.6.txt")
	if err != nil {
		t.Fatal(err)
	}
	commands := map[string][]string{}
	for line := range strings.Lines(string(table)) {
		if words := strings.Fields(line); len(words) > 0 && words[0] != "#" {
			commands[words[0]] = words[1:]
		}
	}
	return commands
}

// commandsByName fails the test if a name has two meanings, as when muster gains
// a command that is still listed as missing.
func commandsByName(t *testing.T) map[string]*cobra.Command {
	t.Helper()
	root := cli.NewRoot(&command.Env{})
	root.InitDefaultHelpCmd()
	byName := map[string]*cobra.Command{}
	for _, cmd := range root.Commands() {
		for _, name := range append([]string{cmd.Name()}, cmd.Aliases...) {
			if byName[name] != nil {
				t.Errorf("two commands are named %s", name)
			}
			byName[name] = cmd
		}
	}
	return byName
}

func hasFlag(cmd *cobra.Command, spelling string) bool {
	if name, long := strings.CutPrefix(spelling, "--"); long {
		return cmd.Flag(name) != nil
	}
	return cmd.Flags().ShorthandLookup(spelling[1:]) != nil
}

func TestEveryCommandAndFlagOfJujusIsKnown(t *testing.T) {
	byName := commandsByName(t)
	for name, flags := range jujuCommands(t) {
		switch cmd := byName[name]; {
		case cmd == nil:
			t.Errorf("%s is neither a command nor listed as missing", name)
		case !cmd.Hidden:
			for _, flag := range flags {
				if !hasFlag(cmd, flag) {
					t.Errorf("%s neither takes nor refuses %s", name, flag)
				}
			}
		}
	}
}

func TestAMissingCommandSaysWhatToUse(t *testing.T) {
	byName := commandsByName(t)
	for name, cmd := range byName {
		if !cmd.Hidden {
			continue
		}
		var message string
		for _, args := range [][]string{{name}, {"--debug", name, "-m", "web", "--anything", "x"}, {name, "--help"}, {"help", name}} {
			status, stdout, stderr := run(t, args...)
			if message = stderr; status != 2 || stdout != "" || !strings.Contains(stderr, `"`+name+`" is a Juju command that muster does not have`) {
				t.Errorf("muster %s: status %d, stdout %q, stderr %q", args, status, stdout, stderr)
			}
		}
		suggestions := strings.Split(message, `"muster `)[1:]
		if len(suggestions) == 0 {
			t.Errorf("%s suggests no command: %s", name, message)
		}
		for _, suggestion := range suggestions {
			line, _, _ := strings.Cut(suggestion, `"`)
			words := strings.Fields(line)
			suggested := byName[words[0]]
			if suggested == nil || suggested.Hidden {
				t.Errorf("%s suggests %s, which muster lacks", name, words[0])
				continue
			}
			for _, word := range words[1:] {
				if strings.HasPrefix(word, "-") && !hasFlag(suggested, word) {
					t.Errorf("%s suggests %s, but there is no such flag", name, line)
				}
			}
		}
	}
}

func TestFlagsThatCannotBeHonouredAreRefused(t *testing.T) {
	for line, want := range map[string]string{
		"add-machine --disks 10G":                               "add-machine does not support Juju's --disks: muster manages no disks",
		"add-cloud maas clouds.yaml -c prod":                    "Juju's --controller",
		"bootstrap local --build-agent":                         "Juju's --build-agent",
		"deploy web --overlay x.yaml":                           "are for a bundle",
		"remove-unit web --num-units 2":                         "name the units to remove",
		"remove-application web --no-wait":                      "--no-wait needs --force",
		"exec --all --background -- true":                       "systemd-run",
		"status --log-file x":                                   "Juju's --log-file",
		"destroy-model web --destroy-storage --release-storage": "cannot be used with",
		"destroy-model web --timeout 0":                         "more than zero",
		"destroy-controller prod --no-wait":                     "--no-wait needs --force",
		"destroy-model web --no-wait":                           "--no-wait needs --force",
		"remove-machine 1 --force --no-wait --wait":             "--no-wait cannot be used with --wait",
		"destroy-controller prod --model-timeout 0":             "--model-timeout needs --force",
		"show-status-log 0 --days 2 -n 5":                       "only one of",
		"show-status-log 0 --from-date yesterday":               "want a time",
		"switch web -c prod":                                    "only one of",
		"switch -":                                              "not remembered",
	} {
		if status, stdout, stderr := run(t, strings.Fields(line)...); status != 2 || stdout != "" || !strings.Contains(stderr, want) {
			t.Errorf("muster %s: status %d, stdout %q, stderr %q; want %q", line, status, stdout, stderr, want)
		}
	}
}

func TestLinesFromJujusScriptsGetAsFarAsTheController(t *testing.T) {
	for _, line := range []string{
		"destroy-controller -y prod --destroy-all-models --destroy-storage",
		"destroy-controller prod --yes --release-storage --force --no-wait --model-timeout 0",
		"destroy-model web --no-prompt --destroy-storage --force --no-wait -t 0",
		"kill-controller -t 0 -y prod",
		"-B --show-log status --relations --integrations --storage --retry-count 2",
		"debug-log --limit 0 --color",
		"remove-user bob --yes",
		"deploy ch:ubuntu web --num-units 2 --to 0,0 --constraints mem=4G --constraints cores=2 --storage data=lxd,1,3G --revision 24 --channel edge --trust",
		"remove-application --no-prompt web db --destroy-storage --force --no-wait",
		"refresh web --base ubuntu@22.04 --force --force-base --force-units --trust=false",
		"config --format json web",
		"show-unit web/0 --format json",
		`wait-for application web --query forEach(units,u=>u.workload-status=="active"&&len(u.machines)==1)`,
		`wait-for model web --query forEach(applications,a=>a.status=="active")&&len(units)>0`,
		"upgrade-controller --build-agent=false --yes",
	} {
		if status, _, stderr := run(t, strings.Fields(line)...); status != 1 || !strings.Contains(stderr, "no controller") && !strings.Contains(stderr, "not found") {
			t.Errorf("muster %s: status %d, stderr %q", line, status, stderr)
		}
	}
}

func TestCloudLXDIsLocalhost(t *testing.T) {
	// The unknown region ends the command before it looks for a daemon.
	if status, _, stderr := run(t, "bootstrap", "lxd/nowhere"); status != 1 || !strings.Contains(stderr, `cloud "localhost": unknown region "nowhere"`) {
		t.Errorf("status %d, stderr %q", status, stderr)
	}
}

func TestEveryWayToAskTheVersionAgrees(t *testing.T) {
	_, want, _ := run(t, "version")
	if status, got, _ := run(t, "--version"); status != 0 || got != want {
		t.Errorf("--version: status %d, %q; want %q", status, got, want)
	}
	var all struct{ Version string }
	var short string
	_, withAll, _ := run(t, "version", "--all", "--format", "json")
	_, without, _ := run(t, "version", "--format", "json")
	if json.Unmarshal([]byte(withAll), &all) != nil || json.Unmarshal([]byte(without), &short) != nil || all.Version != short || short+"\n" != want {
		t.Errorf("got %s and %s; want %s", withAll, without, want)
	}
}
