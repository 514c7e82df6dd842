package maas

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/maassim"
)

var waitingUntil = regexp.MustCompile(`node-b: waiting until ([\d:]{8})`)

// waitingRestore starts a restore, and returns once it says that it waits for late
// releases. hangUp returns when it has cleaned up.
func (s *site) waitingRestore(t *testing.T, backup, says string) (hangUp func()) {
	t.Helper()
	log := s.file(t, "restore.log", "")
	started := s.MustShell(t, "muster restore-backup "+backup+" --no-prompt --to node-b >"+log+" 2>&1 & echo $!")
	pid, err := strconv.Atoi(strings.TrimSpace(started.Stdout))
	must(t, err)
	await := func(text string) {
		harness.Eventually(t, "the restore to say "+text, func() error {
			if output := read(t, log); !strings.Contains(output, text) {
				return errors.New(output)
			}
			return nil
		})
	}
	await(says)
	return func() {
		must(t, syscall.Kill(pid, syscall.SIGHUP))
		await("ERROR")
	}
}

func TestARestoreTakesNoNodeThatALateReleaseCouldWipe(t *testing.T) {
	t.Parallel()
	s := newSite(t, maassim.Config{Inventory: inventory(t, "three-nodes")})
	s.bootstrap(t, "--to", "node-a")
	backup := filepath.Join(s.Home, "backup.tar")
	s.MustRun(t, "create-backup", "--unencrypted", "--filename", backup)
	s.MustRun(t, "add-machine", "node-b", "--wait")
	late := s.sim.Faults.Abandon(maassim.Match{Op: "release"})
	s.remove(t, "1")
	s.Node(t, "0").PowerCut(t)

	hangUp := s.waitingRestore(t, backup, "machine 101: waiting until")
	s.sim.wantOwned(t, "node-a")
	late.Resume()
	hangUp()
	s.MustRun(t, "kill-controller", s.Name, "--no-prompt")
}

func TestARestoreGivesNoStateToANodeThatALateReleaseCouldWipe(t *testing.T) {
	t.Parallel()
	s := newSite(t, maassim.Config{Inventory: inventory(t, "three-nodes")})
	s.shortenDoubt(t)
	s.bootstrap(t, "--to", "node-a")
	// A call that the old controller has begun may send its release an hour later.
	s.MustRun(t, "add-model", "slow", "--no-switch", "--config", "provider-call-timeout=1h")
	backup := filepath.Join(s.Home, "backup.tar")
	s.MustRun(t, "create-backup", "--unencrypted", "--filename", backup)
	s.Node(t, "0").PowerCut(t)

	hangUp := s.waitingRestore(t, backup, "node-b: waiting until")
	until := waitingUntil.FindStringSubmatch(read(t, filepath.Join(s.Home, "restore.log")))[1]
	end, err := time.Parse(time.TimeOnly, until)
	must(t, err)
	now, err := time.Parse(time.TimeOnly, strings.TrimSpace(s.MustShell(t, "date +%T").Stdout))
	must(t, err)
	const day = 24 * time.Hour
	if left := (end.Sub(now) + day) % day; left < 30*time.Minute || left > 2*time.Hour {
		t.Errorf("it waits until %s, and the time is %s", until, now.Format(time.TimeOnly))
	}
	if _, err := os.Stat(filepath.Join(s.sim.NodeDir("node-b"), "musterd")); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the agent is installed already: %v", err)
	}
	hangUp()
	s.sim.wantOwned(t, "node-a")
	s.MustRun(t, "kill-controller", s.Name, "--no-prompt")
}
