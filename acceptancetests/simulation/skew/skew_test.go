package skew

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/juju/clock"
	"github.com/juju/worker/v4/dependency"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/agent"
	"github.com/muster-ha/muster/internal/core/diagnosis"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
	"github.com/muster-ha/muster/internal/machine/logging"
	"github.com/muster-ha/muster/manifolds"
)

type hourAhead struct{ clock.Clock }

func (c hourAhead) Now() time.Time { return c.Clock.Now().Add(time.Hour) }

// runSkewed runs a node's agent an hour ahead, until stop is called.
func runSkewed(t *testing.T, node harness.Node) (stop func()) {
	log, err := os.OpenFile(filepath.Join(node.Dir, "musterd.log"), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		t.Fatal(err)
	}
	logs, skewed := logging.New(log), hourAhead{clock.WallClock}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		defer func() { _ = log.Close() }()
		err := agent.Run(ctx, agent.Config{
			DataDir: node.Dir, Logs: logs, Clock: skewed,
			Graph: func(live *agentconfig.Live) dependency.Manifolds {
				return manifolds.Graph(manifolds.Config{Agent: live, Logs: logs, Clock: skewed})
			},
		})
		if err != nil {
			t.Errorf("the skewed agent failed: %v", err)
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}

// The hour is more than both ha-replace-after and provisioning-timeout.
func TestAnHourOfSkewCostsOneWarning(t *testing.T) {
	c := harness.New(t).Bootstrap(t, "local", "skew")
	c.MustRun(t, "enable-ha", "--wait")
	const skewed = "2"
	nodes := map[string]harness.Node{"0": c.Node(t, "0"), "1": c.Node(t, "1"), skewed: c.Node(t, skewed)}
	unharmed := func(machines ...string) {
		t.Helper()
		if got := c.WaitForControllers(t, "0", "1", "2").IDs(); !slices.Equal(got, machines) {
			t.Fatalf("the machines are %v; want %v", got, machines)
		}
	}
	nodes[skewed].PowerCut(t)
	stop := runSkewed(t, nodes[skewed])
	defer stop()
	unharmed("0", "1", "2")
	awaitOneWarning(t, c, "machine "+skewed)

	// With one controller in maintenance and another off, the skewed one must lead.
	c.MustRun(t, "maintenance", "1", "--for", "30m")
	nodes["0"].PowerCut(t)
	c.WaitFor(t, "the skewed controller to lead", func(s harness.Status) error {
		if !s.Machines[skewed].Leader {
			return fmt.Errorf("it is %+v", s.Machines[skewed])
		}
		return nil
	})
	nodes["0"].PowerOn(t)
	unharmed("0", "1", "2")
	if result := c.MustRun(t, "maintenance", "1", "--done"); !strings.Contains(result.Output(), "is out of maintenance") {
		t.Errorf("half an hour of maintenance did not outlast the change of clock:\n%s", result)
	}
	c.MustRun(t, "add-machine", "--wait")
	unharmed("0", "1", "2", "3")
	awaitOneWarning(t, c, "machine "+skewed)

	// The next leader inherits records that were stamped in its future.
	stop()
	nodes[skewed].PowerOn(t)
	c.MustRun(t, "add-machine", "--wait")
	unharmed("0", "1", "2", "3", "4")
	for id, node := range nodes {
		want := 0
		if id == skewed {
			want = 1
		}
		if got := strings.Count(node.Log(), "clock differs"); got != want {
			t.Errorf("machine %s logged %d warnings about its clock; want %d", id, got, want)
		}
		if strings.Contains(node.Log(), "demot") {
			t.Errorf("machine %s demoted a controller:\n%s", id, node.Log())
		}
	}
}

func awaitOneWarning(t *testing.T, c *harness.Cluster, subject string) {
	t.Helper()
	harness.Eventually(t, "doctor to give one warning", func() error {
		result := c.Run(t, "doctor", "--format", "json")
		var report struct{ Findings []diagnosis.Finding }
		if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil {
			return err
		}
		// How full the disk is depends on where the test runs.
		wrong := slices.DeleteFunc(report.Findings, func(f diagnosis.Finding) bool { return f.Severity == diagnosis.OK || f.Check == diagnosis.Disks })
		if len(wrong) != 1 || wrong[0].Severity != diagnosis.Warning || wrong[0].Subject != subject || !strings.Contains(wrong[0].Message, "ahead") {
			return fmt.Errorf("%s", result)
		}
		return nil
	})
}
