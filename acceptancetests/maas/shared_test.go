package maas

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/internal/runbook"
	"github.com/muster-ha/muster/acceptancetests/maassim"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

// neighbours is how many other nodes muster's MAAS user has deployed.
const neighbours = 100

// sharedSite has three controllers' worth of free nodes among the neighbours.
func sharedSite(t *testing.T) *site {
	t.Helper()
	nodes := inventory(t, "three-nodes")
	for i := range neighbours {
		nodes.Nodes = append(nodes.Nodes, maassim.Node{
			Name: fmt.Sprint("neighbour-", i), Cores: 2, Mem: 4096, Spaces: []string{"space-first"}, DeployedBy: string(maassim.DefaultUser),
		})
	}
	s := newSite(t, maassim.Config{Inventory: nodes})
	s.shortenDoubt(t)
	return s
}

// wholeListings returns how many replies have described the neighbours, since some time.
func (sim *simulator) wholeListings(since time.Time) int {
	return sim.Count(maassim.Match{Since: since, Where: func(r maassim.Request) bool { return r.Nodes >= neighbours }})
}

func (sim *simulator) generationOf(t *testing.T, hostname string) string {
	t.Helper()
	return sim.node(t, hostname).Annotations["muster-generation"]
}

func TestOnlyASearchForUnknownNodesListsAllOfTheUsers(t *testing.T) {
	t.Parallel()
	s := sharedSite(t)
	ids := []string{"0", "1", "2"}

	step(t, "a cluster's daily work lists none of the neighbours", func(t *testing.T) {
		s.bootstrap(t, "--bootstrap-constraints", "tags=openstack-ha", "--config", calmElections)
		s.MustRun(t, "enable-ha", "--constraints", "tags=openstack-ha", "--wait")
		s.remove(t, s.addMachine(t, "untagged", "--wait"))
		s.MustRun(t, "update-credential", "maas", "-f", s.sim.CredentialsFile())
		leader := s.Node(t, s.Leader(t))
		leader.PowerCut(t)
		leader.PowerOn(t)
		s.WaitForControllers(t, ids...)
		s.remove(t, s.addMachine(t, "untagged", "--wait"))
		equal(t, "whole listings", s.sim.wholeListings(time.Time{}), 0)
	})
	step(t, "a doctor that is run again waits for the listing that it gave up", func(t *testing.T) {
		whole := maassim.Match{Path: "machines/", Where: func(r maassim.Request) bool { return r.Params.Has("owner") && len(r.Params) == 1 }}
		listing := s.sim.Faults.HoldBefore(whole)
		defer listing.Resume()
		first := s.Start(t, "doctor")
		reached(t, listing)
		first.Signal(t, syscall.SIGINT)
		first.Wait()
		logins := maassim.Match{Op: "whoami", Since: time.Now()}
		again := s.Start(t, "doctor")
		harness.Eventually(t, "each controller to check its plugin", func() error {
			if count := s.sim.Count(logins); count < len(ids) {
				return fmt.Errorf("%d have", count)
			}
			return nil
		})
		equal(t, "listings asked for", s.sim.Count(whole), 1)
		listing.Resume()
		says(t, again.Wait().Stdout, "3 checked; none is lost or unknown")
	})
	step(t, "a recovery marks the other controllers before its agent starts", func(t *testing.T) {
		nodes := []harness.Node{s.Node(t, "0"), s.Node(t, "1"), s.Node(t, "2")}
		for _, node := range nodes {
			node.PowerCut(t)
		}
		result := runbook.Musterd(t, "y\n", "recover", "--data-dir", nodes[0].Dir)
		equal(t, result.String(), result.Code, 0)
		for _, hostname := range []string{"node-a", "node-b", "node-c"} {
			equal(t, "the generation of "+hostname, s.sim.generationOf(t, hostname), "2")
		}
		s.MustRun(t, "reconnect", "--generation", "2")
		s.MustRun(t, "kill-controller", s.Name, "--no-prompt")
	})
}

func TestARestoreFencesAControllerThatTheBackupDoesNotHave(t *testing.T) {
	t.Parallel()
	s := sharedSite(t)
	// The restore waits out the longest call of the old controller.
	s.bootstrap(t, "--to", "node-a", "--config", calmElections, "--config", "provider-call-timeout=8s")
	backup := filepath.Join(s.Home, "backup.tar")
	s.MustRun(t, "create-backup", "--unencrypted", "--filename", backup)
	s.MustRun(t, "enable-ha", "--to", "node-b,node-c", "--wait")
	s.remove(t, "0", "2")
	s.WaitForControllers(t, "1")
	hostname, controller := s.hostnames(t, "1")[0], s.Node(t, "1")
	// The restore changes the client's files.
	client := s.Dial(t)
	write := func() error {
		_, err := client.Models().SetConstraints(harness.Context(t), &musterv1.SetConstraintsRequest{Model: "controller"})
		return err
	}
	controller.PowerCut(t)
	must(t, s.sim.Operator.SetLocked(hostname, true))
	deployment := s.sim.Faults.HoldBefore(deploy)
	defer deployment.Resume()
	restore := s.Start(t, "restore-backup", backup, "--no-prompt", "--to", "untagged")

	step(t, "it deploys nothing until the controller's node has taken the note", func(t *testing.T) {
		harness.Eventually(t, "the note to be refused twice", func() error {
			notes := s.sim.Requests(maassim.Match{Op: "set_workload_annotations", Node: hostname})
			if refused := slices.DeleteFunc(notes, func(r maassim.Request) bool { return r.Code < 400 }); len(refused) < 2 {
				return errors.New("it has not been")
			}
			return nil
		})
		equal(t, "deployments", s.sim.Count(maassim.Match{Op: "deploy", Node: "untagged"}), 0)
		must(t, s.sim.Operator.SetLocked(hostname, false))
		reached(t, deployment)
	})
	step(t, "the old controller refuses its first write, having read only its own node and the restore's", func(t *testing.T) {
		since := time.Now()
		controller.PowerOn(t)
		harness.Eventually(t, "a write to be refused", func() error {
			err := write()
			if err == nil {
				t.Fatal("a write was taken while the cluster was being restored")
			}
			if strings.Contains(err.Error(), "or is being restored") {
				return nil
			}
			return err
		})
		equal(t, "whole listings", s.sim.wholeListings(since), 0)
	})
	step(t, "it carries on once the restore has given way", func(t *testing.T) {
		deployment.Resume()
		says(t, restore.Wait().Stderr, "locked in MAAS; unlock it", "nothing was restored")
		equal(t, "the old controller's generation", s.sim.generationOf(t, hostname), "1")
		harness.Eventually(t, "a write to be taken", write)
		s.sim.wantOwned(t, hostname)
	})
}
