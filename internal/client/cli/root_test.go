package cli_test

import (
	"strings"
	"testing"

	"github.com/muster-ha/muster/internal/client/cli"
	"github.com/muster-ha/muster/internal/client/cli/command"
)

func run(t *testing.T, args ...string) (status int, stdout, stderr string) {
	t.Helper()
	t.Setenv("MUSTER_DATA", t.TempDir())
	t.Setenv("MUSTER_CONTROLLER", "")
	t.Setenv("MUSTER_MODEL", "")
	var out, errs strings.Builder
	status = cli.Run(t.Context(), &command.Env{Stdin: strings.NewReader(""), Stdout: &out, Stderr: &errs}, args)
	return status, out.String(), errs.String()
}

func TestEveryCommandsHelpHasAnExample(t *testing.T) {
	root := cli.NewRoot(&command.Env{})
	root.InitDefaultHelpCmd()
	for _, cmd := range root.Commands() {
		if cmd.Hidden {
			continue
		}
		status, help, _ := run(t, "help", cmd.Name())
		if _, examples, _ := strings.Cut(help, "\nExamples:\n"); status != 0 || !strings.Contains(examples, "muster "+cmd.Name()) {
			t.Errorf("the help of %s has no example:\n%s", cmd.Name(), help)
		}
	}
}

func TestBadUsageIsOneLineAndStatusTwo(t *testing.T) {
	for line, want := range map[string]string{
		"statsu --format json":                  `unknown command "statsu"; did you mean "status"?`,
		"help enable-ah":                        `did you mean "enable-ha"?`,
		"status --fromat json":                  `unknown flag --fromat for status; did you mean "--format"?`,
		"status --format xml":                   "json, line,",
		"status --model=":                       "want a name",
		"status -c a -m b:c":                    `-c names controller "a" but -m names "b"`,
		"enable-ha -n 0":                        "must be odd",
		"enable-ha -n -1":                       "must be odd",
		"ensure-availability -n 4":              "must be odd",
		"enable-ha -n three":                    "want a whole number",
		"enable-ha 3":                           `unexpected argument "3"`,
		"enable-ha -m web":                      `controllers are in model "controller"`,
		"enable-ha --wait --dry-run":            "cannot be used with",
		"add-machine -n 0":                      "at least 1",
		"add-machine --constraints memm=1":      `unknown constraint "memm"`,
		"add-machine --timeout 1m":              "needs --wait",
		"remove-machine":                        "no machine given",
		"remove-machine 01":                     `"01"`,
		"remove-machine 1 --no-wait":            "needs --force",
		"retry-provisioning 01":                 `"01"`,
		"show-machine 1 01":                     `"01"`,
		"show-status-log 01":                    `"01"`,
		"engine-report 01":                      `"01"`,
		"maintenance 01":                        `"01"`,
		"exec --machine 01 true":                `"01"`,
		"wait-for machine 01":                   `"01"`,
		"wait-for model a -m b":                 "not both",
		"wait-for model --query life=":          "write == to compare",
		"add-machine -n 2 ssh:me@node1":         "on the one host",
		"add-machine --host-key x":              "only for a host",
		"show-model web -m db":                  "not both",
		"add-user bob --expires 0":              "more than zero",
		"retry-provisioning 1 --all":            "not both",
		"model-config a=1 a=2":                  "given twice",
		"model-config a b=1":                    "cannot read",
		"deploy":                                "no charm given",
		"deploy web Shop":                       "not an application name",
		"deploy web --to 1,2":                   "add -n 2",
		"deploy web --to ssh:me@node1":          "muster add-machine ssh:me@node1",
		"deploy . --channel edge":               "a local one",
		"deploy ch:amd64/jammy/web-3":           "--revision",
		"deploy web --dry-run --wait":           "cannot be used with",
		"add-unit web -n 0":                     "at least 1",
		"remove-unit web":                       "not a unit name",
		"remove-application web/0":              "not an application name",
		"config web a b=1":                      "cannot read",
		"config web --wait":                     "needs a change",
		"config port=80":                        "not an application name",
		"refresh web --batch 0":                 "at least 1",
		"refresh web --batch-timeout 1m":        "needs --batch",
		"refresh web --path . --switch db":      "cannot be used with",
		"attach-resource web":                   "no resource given",
		"attach-resource web site":              "name=path",
		"resolved":                              "no unit given",
		"resolve web/0 --all":                   "not both",
		"bind web":                              "no binding given",
		"set-constraints web":                   "no constraints given",
		"wait-for unit web":                     "not a unit name",
		"wait-for unit web/0 --query status==1": `unknown name "status"`,
		"completion csh":                        "unknown shell",
	} {
		status, stdout, stderr := run(t, strings.Fields(line)...)
		if status != 2 || stdout != "" || !strings.HasPrefix(stderr, "ERROR ") || strings.Count(stderr, "\n") != 1 || !strings.Contains(stderr, want) {
			t.Errorf("muster %s: status %d, stdout %q, stderr %q; want %q", line, status, stdout, stderr, want)
		}
	}
}

func TestWithoutAControllerTheErrorNamesBootstrap(t *testing.T) {
	if status, _, stderr := run(t, "status"); status != 1 || !strings.Contains(stderr, "muster bootstrap") {
		t.Fatalf("status %d, stderr %q", status, stderr)
	}
}

func TestOnlyTheCommandsAboutMusterWorkWithoutAFolder(t *testing.T) {
	t.Setenv("MUSTER_DATA", "")
	t.Setenv("HOME", "")
	for _, line := range []string{"version", "completion bash", "help status", "status --help", "__complete status -c x", "__complete bootstrap x"} {
		expect(t, line, "", 0)
	}
	for _, line := range []string{"status", "clouds", "wait-for machine 3"} {
		expect(t, line, "", 1, "set MUSTER_DATA")
	}
}

func TestShellsCanAskForCompletions(t *testing.T) {
	if status, stdout, _ := run(t, "__complete", "enable"); status != 0 || !strings.HasPrefix(stdout, "enable-ha") {
		t.Fatalf("status %d, stdout %q", status, stdout)
	}
}
