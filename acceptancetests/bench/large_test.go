//go:build bench

package bench

import (
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/maassim"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

var (
	ownNodes = flag.Int("own", readyNodes, "machines that the cluster has on the large MAAS of LargeMAAS/own")
	idling   = flag.Duration("idling", time.Minute, "how long to measure what an idle cluster costs MAAS")
)

const (
	promptly = 5 * time.Second
	// idleShare is of one MAAS worker.
	idleShare = 0.05
)

// BenchmarkLargeMAAS has three sites, so that two restores can sit out their fixed
// wait for late releases while the third is measured.
func BenchmarkLargeMAAS(b *testing.B) {
	own, restored, others := newLargeSite(b, "127.76.0.0/16", ""), newLargeSite(b, "127.77.0.0/16", maassim.DefaultUser), newLargeSite(b, "127.78.0.0/16", maassim.DefaultUser)
	var endings []func(*testing.B)
	b.Run("own", func(b *testing.B) {
		own.fill(b)
		own.measurePromptness(b, "among its own")
		own.measureIdle(b, fmt.Sprintf("an idle cluster of %d", *ownNodes))
		own.finishes(b, "doctor", "doctor")
		endings = append(endings, own.restore(b, "among its own"))
	})
	b.Run("restore", func(b *testing.B) {
		restored.bootstrap(b, "--to", restored.nextName())
		restored.MustRun(b, "add-machine", restored.nextName(), "--wait")
		endings = append(endings, restored.restore(b, "among others'"))
	})
	b.Run("others", others.measureAmongOthers)
	for _, end := range endings {
		end(b)
	}
}

func (s *largeSite) bootstrap(b *testing.B, flags ...string) {
	s.finishes(b, fmt.Sprint("bootstrap ", flags), append([]string{"bootstrap", "maas", s.Name}, flags...)...)
	s.client = s.Dial(b)
	s.booter.on.Store(true)
}

// fill gives the cluster its own 1,000 machines, on a MAAS that is quick meanwhile.
func (s *largeSite) fill(b *testing.B) {
	s.bootstrap(b, "--to", s.nextName())
	s.sim.SetNodeCost(0)
	await(b, s.client, s.add(b, &musterv1.AddMachinesRequest{Count: int32(*ownNodes), Constraints: "tags=" + inUseTag}), hasStarted)
	s.settle(b)
	s.sim.SetNodeCost(maassim.RealNodeCost)
	// The leader sizes each reading by the last, so it takes one to learn that MAAS is slow.
	slow := maassim.Match{Since: time.Now(), Where: func(r maassim.Request) bool { return r.Busy > 0 && r.Code != 0 && r.Params.Has("owner") }}
	harness.Eventually(b, "two readings at the real cost", func() error {
		if count := s.sim.Count(slow); count < 2 {
			return fmt.Errorf("there have been %d", count)
		}
		return nil
	})
}

func (s *largeSite) measureAmongOthers(b *testing.B) {
	s.bootstrap(b)
	s.booter.on.Store(false)
	s.MustRun(b, "enable-ha", "--to", s.nextName()+","+s.nextName(), "--wait")
	s.client = s.Dial(b)
	s.booter.on.Store(true)
	leaving := s.measurePromptness(b, "on a quiet MAAS")

	period, first := s.begin(), s.add(b, &musterv1.AddMachinesRequest{})
	s.awaitFullListing(b, period)
	s.measurePlacements(b, "during a full listing")
	s.measureRemoval(b, "during a full listing", leaving)
	after := period.first(b, deploying(first...))
	judge(period.fullListings() <= 1, "a leader's first unconstrained machine is deploying after %s; %s", after, period)

	period = s.begin()
	after = period.first(b, deploying(s.add(b, &musterv1.AddMachinesRequest{})...))
	judge(period.fullListings() == 0, "the next is deploying after %s; %s", after, period)
	s.measureDryRun(b, "a dry run", 0)
	s.measureDryRun(b, "a dry run of 100", 0, "-n", "100")

	s.changeLeader(b)
	s.measureDryRun(b, "a new leader's first dry run", 1)

	s.changeLeader(b)
	period = s.begin()
	hundred := s.add(b, &musterv1.AddMachinesRequest{Count: 100})
	s.awaitFullListing(b, period)
	s.measurePlacements(b, "while 100 others wait for a listing")
	await(b, s.client, hundred, hasStarted)
	judge(period.listings() <= 2, "a new leader's first 100 machines have started after %s, for %.2f listings of Ready nodes (at most 2); %s",
		period.took(), period.listings(), period)

	s.measureIdle(b, "an idle cluster of 110")
	var waiting []string
	for _, request := range []*musterv1.AddMachinesRequest{
		{Placement: "no-such-node"}, {Constraints: "tags=no-such-tag"}, {Constraints: "tags=" + inUseTag}, {Constraints: "mem=1T"}, {Constraints: "root-disk=9T"},
	} {
		waiting = append(waiting, s.add(b, request)...)
	}
	s.measureIdle(b, "the same, with five machines that wait for nodes that MAAS lacks")
	s.MustRun(b, append([]string{"remove-machine", "--no-prompt", "--wait"}, waiting...)...)

	s.finishes(b, "doctor", "doctor")
	s.measureAdoption(b)
	s.kill(b, "among others'")
}

// measurePromptness returns a machine that has started, and may be removed.
func (s *largeSite) measurePromptness(b *testing.B, when string) (machine string) {
	added := s.measurePlacements(b, when)
	await(b, s.client, added, hasStarted)
	s.measureRemoval(b, when, added[0])
	return added[1]
}

func (s *largeSite) measurePlacements(b *testing.B, when string) (added []string) {
	for how, request := range map[string]*musterv1.AddMachinesRequest{"name": {Placement: s.nextName()}, "a rare tag": {Constraints: "tags=" + rareTag}} {
		period, ids := s.begin(), s.add(b, request)
		after := period.first(b, deploying(ids...))
		judge(after <= promptly, "a machine placed by %s, %s, is deploying after %s (at most %s)", how, when, after, promptly)
		added = append(added, ids...)
	}
	return added
}

func (s *largeSite) measureRemoval(b *testing.B, when, machine string) {
	period := s.begin()
	s.MustRun(b, "remove-machine", machine, "--no-prompt")
	after := period.first(b, maassim.Match{Op: "release"})
	judge(after <= promptly, "a removal, %s, is sent after %s (at most %s)", when, after, promptly)
}

func (s *largeSite) measureDryRun(b *testing.B, what string, mostListings int, flags ...string) {
	period := s.begin()
	s.MustRun(b, append([]string{"add-machine", "--dry-run"}, flags...)...)
	judge(period.fullListings() <= mostListings, "%s takes %s; %s", what, period.took(), period)
}

func (s *largeSite) measureIdle(b *testing.B, what string) {
	s.settle(b)
	period := s.begin()
	time.Sleep(*idling)
	judge(period.share() < idleShare, "%s uses %.1f%% of a MAAS worker (under %.0f%%); %s", what, 100*period.share(), 100*idleShare, period)
}

func (s *largeSite) awaitFullListing(b *testing.B, period period) {
	harness.Eventually(b, "a full listing to begin", func() error {
		if period.fullListings() == 0 {
			return errors.New("none has")
		}
		return nil
	})
}

// changeLeader leaves the cluster with a plugin that remembers nothing.
func (s *largeSite) changeLeader(b *testing.B) {
	s.settle(b)
	leader := s.Node(b, s.Leader(b))
	leader.PowerCut(b)
	leader.PowerOn(b)
	s.WaitForControllers(b, "0", "1", "2")
}

func (s *largeSite) measureAdoption(b *testing.B) {
	public, private, err := ed25519.GenerateKey(nil)
	must(b, err)
	block, err := ssh.MarshalPrivateKey(private, "")
	must(b, err)
	key, err := ssh.NewPublicKey(public)
	must(b, err)
	keyFile := filepath.Join(s.Home, "operator-key")
	must(b, os.WriteFile(keyFile, pem.EncodeToMemory(block), 0o600))
	s.booter.on.Store(false)
	byName, byTag := s.nextName(), s.nextName()
	must(b, s.sim.Operator.SetTags(byTag, "legacy"))
	for _, hostname := range []string{byName, byTag} {
		must(b, s.sim.Operator.Deploy(hostname, maassim.Tenant{
			User: maassim.DefaultUser, UserData: fmt.Sprintf("#cloud-config\nssh_authorized_keys:\n- %s", ssh.MarshalAuthorizedKey(key)),
		}))
	}
	harness.Eventually(b, "the nodes to be deployed", func() error {
		if node, _ := s.sim.Node(byTag); node.Status != maassim.Deployed {
			return fmt.Errorf("one is %s", node.Status)
		}
		return nil
	})
	adopt := []string{"adopt-machine", byName, "--tag", "legacy", "--private-key", keyFile, "--accept-new-host-keys"}
	s.finishes(b, "adopt-machine --dry-run, of two nodes", append(adopt, "--dry-run")...)
	s.finishes(b, "adopt-machine, of two nodes", adopt...)

	// Nothing runs on these, so there is only the plan to time.
	period := s.begin()
	plan, err := s.client.Adoptions().PlanAdoption(harness.Context(b), &musterv1.PlanAdoptionRequest{Model: model, Tags: []string{inUseTag}})
	must(b, err)
	judge(len(plan.GetAdoptions()) == readyNodes, "the plan to adopt %d nodes by their tag takes %s; %s", len(plan.GetAdoptions()), period.took(), period)
}

// restore loses the controller and begins to restore it. What it returns sees that
// through, and then kills the cluster.
func (s *largeSite) restore(b *testing.B, where string) (end func(*testing.B)) {
	backup := filepath.Join(s.Home, "backup.tar")
	s.MustRun(b, "create-backup", "--filename", backup, "--unencrypted")
	// Agents with no controller would keep this process busy while another site is measured.
	for _, agent := range s.booter.agents.all() {
		agent.stop()
	}
	s.Node(b, "0").PowerCut(b)
	s.booter.on.Store(false)
	report := s.launch(b, "restore-backup, "+where, "restore-backup", backup, "--no-prompt")
	return func(b *testing.B) {
		report(b)
		s.kill(b, where)
	}
}

func (s *largeSite) kill(b *testing.B, where string) {
	s.finishes(b, fmt.Sprintf("kill-controller of %d nodes, %s", len(s.sim.Owned()), where), "kill-controller", s.Name, "--no-prompt")
	if owned, wrong := s.sim.Owned(), s.sim.MisdirectedReleases(); len(owned)+len(wrong) > 0 {
		b.Fatalf("%d nodes have leaked, and %d of others' were released", len(owned), len(wrong))
	}
}
