//go:build released

package upgrade

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/internal/probe"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

// The last release, which every later build must upgrade and restore.
const (
	releasedCommit  = "437eb9e"
	releasedVersion = "0.1.0"
	releasedFormat  = 1
)

// released is the folder of that release's binaries.
type released string

func buildReleased(t *testing.T) released {
	source := t.TempDir()
	archive := filepath.Join(source, "source.tar")
	for _, command := range [][]string{
		{"git", "-C", checkout, "archive", "--output", archive, releasedCommit},
		{"tar", "-C", source, "-xf", archive},
		{"make", "-C", source, "build"},
	} {
		cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
		// A VERSION that this run was given is not for that build.
		cmd.Env = append(os.Environ(), "MAKEFLAGS=")
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("building release %s, which needs the repository's history: %s: %v\n%s", releasedVersion, command, err, output)
		}
	}
	return released(filepath.Join(source, "bin"))
}

// run gives a script the release's own muster.
func (r released) run(t *testing.T, sandbox *harness.Sandbox, script string) harness.Result {
	t.Helper()
	return sandbox.MustShell(t, fmt.Sprintf("PATH='%s':$PATH\n%s", r, script))
}

func TestTheReleasedBuild(t *testing.T) {
	old := buildReleased(t)
	present := strings.Fields(string(must(exec.CommandContext(t.Context(), harness.Binary(t, "musterd"), "--version").Output())(t)))
	t.Run("upgrades with writes running", func(t *testing.T) { testUpgradeFrom(t, old, present[len(present)-1]) })
	t.Run("has its backup restored", func(t *testing.T) { testRestoreFrom(t, old, present[len(present)-1]) })
	t.Run("keeps its state when it wakes after a restore", func(t *testing.T) { testWakingAfterARestore(t, old) })
}

func testUpgradeFrom(t *testing.T, old released, present string) {
	c := &harness.Cluster{Sandbox: harness.New(t), Name: "site"}
	// The story depends on who leads, so a busy machine must not cause an election.
	old.run(t, c.Sandbox, `
		muster bootstrap local site --config ha-election-timeout=2s
		muster enable-ha --wait
		muster controller-config ha-replace-after=45m
		muster add-user auditor
		muster add-model prod --config apt-mirror=http://mirror.example/secret-token/ubuntu
		muster add-machine -n 3 --wait
		muster remove-machine 2 --no-prompt --wait`)
	ids := []string{"0", "1", "2"}
	c.WaitForControllers(t, ids...)
	client, nodes := c.Dial(t), map[string]harness.Node{}
	for _, id := range ids {
		nodes[id] = c.Node(t, id)
	}
	wantVersions(t, client, "controller", releasedVersion, releasedVersion, releasedVersion)
	stopWriting := keepWriting(t, client, "prod")

	step(t, "this client works with it", func(t *testing.T) {
		c.MustRun(t, "doctor")
		c.MustRun(t, "add-machine", "--wait")
		c.MustRun(t, "remove-machine", "3", "--no-prompt", "--wait")
	})
	step(t, "the dashboard shows it, and says why that is not live", func(t *testing.T) { testDashboardOfRelease(t, c) })
	step(t, "this build leads beside it, and can go back", func(t *testing.T) {
		// The trial on the leader, which comes last, will not be able to begin.
		last := c.Leader(t)
		check(t, os.MkdirAll(filepath.Join(nodes[last].Dir, "upgrade", "notes"), 0o700))
		says(t, c.MustFail(t, "upgrade-controller", "-y").Stderr, "has stopped")
		want := []string{present, present, present}
		want[slices.Index(ids, last)] = releasedVersion
		wantVersions(t, client, "controller", want...)
		wantFormat(t, client, releasedFormat)
		c.MustRun(t, "add-machine", "--wait")
		c.MustRun(t, "remove-machine", "4", "--no-prompt", "--wait")
		probe.WaitForSameState(t, nodes["0"], nodes["1"], nodes["2"])

		c.MustRun(t, "upgrade-controller", "--agent-version", releasedVersion, "-y")
		wantVersions(t, client, "controller", releasedVersion, releasedVersion, releasedVersion)
		c.WaitForControllers(t, ids...)
		probe.WaitForSameState(t, nodes["0"], nodes["1"], nodes["2"])
	})
	step(t, "the controllers upgrade, and find a bit that flipped under it", func(t *testing.T) {
		// The release gives its entries no checksum, so only a comparison can tell.
		old.run(t, c.Sandbox, `
			muster add-machine -m controller -n 2 --wait
			muster remove-machine -m controller 4 --force --no-prompt --wait`)
		probe.WaitForSameState(t, nodes["0"], nodes["1"], nodes["2"])
		// The leader, which is upgraded last, hands over to the first other member.
		leader, victim := c.Leader(t), c.Node(t, "3")
		members := must(client.Controller().GetController(harness.Context(t), &musterv1.GetControllerRequest{}))(t).GetMembers()
		odd := members[slices.IndexFunc(members, func(m *musterv1.Member) bool { return m.GetMachine() != leader })].GetMachine()
		probe.Overwrite(t, probe.RaftLog(t, nodes[odd]), `"ids":["4"],"force":true`, `"ids":["3"],"force":true`)

		c.MustRun(t, "upgrade-controller", "-y")
		wantFormat(t, client, presentFormat(t))
		harness.Eventually(t, "the replica that differs to be replaced", func() error {
			if result := c.Run(t, "status", "-m", "controller"); !strings.Contains(result.Stdout, "differ from those of a majority") {
				return errors.New(result.String())
			}
			return nil
		})
		c.WaitForControllers(t, ids...)
		if _, err := os.Stat(victim.Dir); err != nil {
			t.Fatalf("machine 3 was released on the word of machine %s: %v", odd, err)
		}
		says(t, c.MustRun(t, "exec", "-m", "controller", "--machine", "3", "--", "echo", "answered").Stdout, "answered")
		c.MustRun(t, "remove-machine", "-m", "controller", "3", "--no-prompt", "--wait")
		wantVersions(t, client, "controller", present, present, present)
		probe.WaitForSameState(t, nodes["0"], nodes["1"], nodes["2"])
		says(t, c.MustRun(t, "controller-config", "ha-replace-after").Stdout, "45m")
	})
	step(t, "its agents and its client go on working", func(t *testing.T) {
		old.run(t, c.Sandbox, `muster add-machine --wait; muster status`)
		wantVersions(t, client, "prod", releasedVersion, releasedVersion, releasedVersion)
		says(t, c.MustRun(t, "exec", "--machine", "0", "--", "echo", "answered").Stdout, "answered")
	})
	step(t, "but its agents are given no input", func(t *testing.T) {
		says(t, c.RunWithInput(t, "lost", "exec", "--stdin", "--machine", "0", "cat").Stderr, "cannot pass standard input on", "upgrade-model -m prod")
		says(t, c.MustShell(t, `mkfifo open; muster exec --machine 0 'cat; echo answered' <>open`).Stdout, "answered")
		says(t, c.MustShell(t, `printf 'a\nb\n' | while read w; do muster exec --machine 0 "echo -n $w"; done | tr -d '\n'`).Stdout, "ab")
		says(t, c.MustShell(t, `f() { muster exec --machine 0 cat || echo failed; }; echo lost | f`).Stdout, "failed")
	})
	step(t, "its plugin cannot power-cycle a machine, but its agent is no obstacle", func(t *testing.T) {
		const plugin = "muster-provider-local"
		c.MustRun(t, "add-plugin", filepath.Join(string(old), plugin))
		// The controller that is asked may have yet to fetch the plugin.
		harness.Eventually(t, "a refusal", func() error {
			if result := c.MustFail(t, "power-cycle", "0", "--no-prompt"); !strings.Contains(result.Stderr, "plugin cannot switch its power") {
				return fmt.Errorf("it gave %s", result)
			}
			return nil
		})
		c.MustRun(t, "add-plugin", harness.Binary(t, plugin))
		harness.Eventually(t, "a power cycle", func() error {
			if result := c.Run(t, "power-cycle", "0", "--no-prompt", "--wait"); result.Code != 0 {
				return fmt.Errorf("it gave %s", result)
			}
			return nil
		})
	})
	charm := serviceCharm(t)
	step(t, "but its agents are given no unit", func(t *testing.T) {
		says(t, c.MustFail(t, "deploy", charm).Stderr, "upgrade-model -m prod")
		says(t, c.MustFail(t, "deploy", charm, "--to", "0").Stderr, "upgrade-model -m prod")
		if status := c.ModelStatus(t, "prod"); len(status.Applications) > 0 || len(status.Machines) != 3 {
			t.Fatalf("a refused deploy left %+v", status)
		}
	})
	step(t, "the model upgrades, with all that was stored", func(t *testing.T) {
		c.MustRun(t, "upgrade-model", "-y")
		wantVersions(t, client, "prod", present, present, present)
		stopWriting(t)
		says(t, c.MustRun(t, "exec", "--machine", "0", "--", "echo", "answered").Stdout, "answered")
		says(t, c.MustRun(t, "users").Stdout, "auditor")
		says(t, c.MustRun(t, "show-status-log", "0").Stdout, "pending", "started")
		audit := c.MustRun(t, "audit-log", "--action", "add-model").Stdout
		if says(t, audit, "mirror.example"); strings.Contains(audit, "secret-token") {
			t.Errorf("the audit log shows a secret:\n%s", audit)
		}
		c.MustRun(t, "doctor")
	})
	step(t, "a machine that it made runs hooks, though it fetched only the agent", func(t *testing.T) {
		c.MustRun(t, "deploy", charm, "--to", "0", "--wait")
		wantServiceUndisturbed(t, c, "hello")
	})
}

func testRestoreFrom(t *testing.T, old released, present string) {
	c := &harness.Cluster{Sandbox: harness.New(t), Name: "site"}
	backup := filepath.Join(c.Home, "backup.tar")
	old.run(t, c.Sandbox, `
		muster bootstrap local site
		muster add-user auditor
		muster add-model prod
		muster add-machine -n 2 --wait
		muster create-backup --filename backup.tar`)
	loseController := func(t *testing.T) {
		c.Node(t, c.Leader(t)).Scrap(t)
	}
	wantCluster := func(t *testing.T, version string, format int) {
		client := c.Dial(t)
		wantFormat(t, client, format)
		says(t, c.MustRun(t, "show-controller").Stdout, "agent-version: "+version)
		harness.Eventually(t, "the machines to come back", func() error {
			status, err := client.Machines().Status(harness.Context(t), &musterv1.StatusRequest{Model: "prod"})
			if result := c.Run(t, "exec", "-m", "prod", "--all", "--", "true"); err == nil && (result.Code != 0 || len(status.GetMachines()) != 2) {
				return errors.New(result.String())
			}
			return err
		})
	}

	step(t, "on this build, which lets in only the restoring client", func(t *testing.T) {
		loseController(t)
		c.MustRun(t, "restore-backup", backup, "--no-prompt")
		wantCluster(t, present, presentFormat(t))
		says(t, c.MustRun(t, "users").Stdout, "auditor", "suspended")
		wantVersions(t, c.Dial(t), "prod", releasedVersion, releasedVersion)
		c.MustRun(t, "upgrade-model", "-m", "prod", "-y")
		wantVersions(t, c.Dial(t), "prod", present, present)
	})
	step(t, "and on its own, as the way back", func(t *testing.T) {
		loseController(t)
		c.MustRun(t, "restore-backup", backup, "--no-prompt", "--agent-version", releasedVersion)
		wantCluster(t, releasedVersion, releasedFormat)
	})
}
