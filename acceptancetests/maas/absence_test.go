package maas

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/maassim"
)

// emptyListings is enough of them for several rounds of any call that is repeated.
const emptyListings = 12

// whileMAASListsNothing calls begin, and then check once muster has seen many empty listings.
func (sim *simulator) whileMAASListsNothing(t *testing.T, begin, check func()) {
	t.Helper()
	fault := sim.Faults.EmptyListings()
	defer fault.Remove()
	begin()
	harness.Eventually(t, "muster to list the nodes again and again", func() error {
		if hits := fault.Hits(); hits < emptyListings {
			return fmt.Errorf("%d listings so far", hits)
		}
		return nil
	})
	check()
}

// wantErased checks which nodes have had their disks erased by a release.
func (sim *simulator) wantErased(t *testing.T, hostnames ...string) {
	t.Helper()
	var erased []string
	for _, release := range sim.Releases() {
		if release.Erased && !slices.Contains(erased, release.Hostname) {
			erased = append(erased, release.Hostname)
		}
	}
	wantSet(t, "nodes erased", erased, hostnames...)
}

func succeeds(t *testing.T, command *harness.Command) string {
	t.Helper()
	result := command.Wait()
	equal(t, result.String(), result.Code, 0)
	return result.Output()
}

func TestEmptyListingsLoseNoNode(t *testing.T) {
	t.Parallel()
	s := newSite(t, maassim.Config{Inventory: inventory(t, "three-nodes")})
	s.bootstrap(t, "--to", "node-a")
	var id string

	step(t, "a booting machine keeps its node", func(t *testing.T) {
		s.MustRun(t, "model-config", "cloudinit-userdata=preruncmd: [exit 1]")
		id = s.addMachine(t, "untagged")
		s.waitUntilSaid(t, "waiting for the agent", id)
		s.sim.whileMAASListsNothing(t, func() {}, func() {
			equal(t, "attempts", len(s.machine(t, id).Attempts), 1)
			equal(t, "why the attempt failed", s.machine(t, id).Attempts[0].Reason, "")
		})
		s.sim.wantOwned(t, "node-a", "untagged")
		s.MustRun(t, "model-config", "--reset", "cloudinit-userdata")
	})
	step(t, "remove-machine waits until the node is released", func(t *testing.T) {
		var removal *harness.Command
		s.sim.whileMAASListsNothing(t, func() {
			removal = s.Start(t, "remove-machine", id, "--no-prompt", "--wait")
			s.waitUntilSaid(t, "MAAS does not list it", id)
		}, func() { s.sim.wantOwned(t, "node-a", "untagged") })
		succeeds(t, removal)
		s.sim.wantOwned(t, "node-a")
	})
	step(t, "destroy-controller waits until every node is released", func(t *testing.T) {
		s.MustRun(t, "add-model", "work")
		id = s.addMachine(t, "untagged", "--wait")
		var destroy *harness.Command
		s.sim.whileMAASListsNothing(t, func() {
			destroy = s.Start(t, "destroy-controller", s.Name, "--destroy-all-models", "--no-prompt")
			harness.Eventually(t, "the removal to say what it waits for", func() error {
				if status := s.MustRun(t, "status").Stdout; !strings.Contains(status, "MAAS does not list it") {
					return errors.New(status)
				}
				return nil
			})
		}, func() { s.sim.wantOwned(t, "node-a", "untagged") })
		says(t, succeeds(t, destroy), "machine 0 of model controller: node-a", "machine "+id+" of model work: ", "untagged")
		s.sim.wantOwned(t)
		s.sim.wantErased(t, "node-a")
	})
}

func TestEmptyListingsDoNotEndAController(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"kill-controller", "destroy-controller"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, maassim.Config{Inventory: inventory(t, "three-nodes")})
			s.bootstrap(t, "--to", "node-a")
			held, named := []string{"node-a"}, []string{"machine 0 of model controller: node-a"}
			if name == "kill-controller" {
				s.MustRun(t, "add-model", "work")
				s.addMachine(t, "untagged", "--wait")
				s.MAASNode("node-a").PowerCut(t)
				held, named = append(held, "untagged"), append(named, "machine 0 of model work: untagged")
			}
			var ending *harness.Command
			s.sim.whileMAASListsNothing(t, func() {
				says(t, s.MustFail(t, name, s.Name, "--no-prompt", "--timeout", "2s").Stderr, "timed out")
				wantSet(t, "controllers", s.Controllers(t), s.Name)
				ending = s.Start(t, name, s.Name, "--no-prompt")
			}, func() { s.sim.wantOwned(t, held...) })
			says(t, succeeds(t, ending), named...)
			wantSet(t, "controllers", s.Controllers(t))
			s.sim.wantOwned(t)
			s.sim.wantErased(t, "node-a")
		})
	}
}

func TestEmptyListingsDoNotHideAControllersLastNode(t *testing.T) {
	t.Parallel()
	s := newSite(t, maassim.Config{Inventory: inventory(t, "three-nodes")})
	s.bootstrap(t, "--to", "node-a")
	release := s.sim.Faults.HoldBefore(maassim.Match{Op: "release"})
	defer release.Resume()
	kill := s.Start(t, "kill-controller", s.Name, "--no-prompt")
	harness.Eventually(t, "the controller's release to be sent", func() error {
		select {
		case <-release.Reached():
			return nil
		default:
			return errors.New("it has not been")
		}
	})
	s.addMachine(t, "untagged", "--wait")
	s.sim.whileMAASListsNothing(t, release.Resume, func() { wantSet(t, "controllers", s.Controllers(t), s.Name) })
	succeeds(t, kill)
	s.sim.wantOwned(t)
}

func TestEmptyListingsHideNothingFromARestore(t *testing.T) {
	t.Parallel()
	s := newSite(t, maassim.Config{Inventory: inventory(t, "three-nodes")})
	s.shortenDoubt(t)
	s.bootstrap(t, "--to", "node-a")
	backup := filepath.Join(s.Home, "prod.tar")
	s.MustRun(t, "create-backup", "--filename", backup, "--unencrypted")
	s.addMachine(t, "node-b", "--wait")
	s.MAASNode("node-a").PowerCut(t)
	var restore *harness.Command
	s.sim.whileMAASListsNothing(t, func() {
		restore = s.Start(t, "restore-backup", backup, "--no-prompt", "--to", "node-c")
	}, func() { s.sim.wantOwned(t, "node-a", "node-b") })
	says(t, succeeds(t, restore), "it lists none of the controller's instances", "the backup has no record of it")
	s.MustRun(t, "kill-controller", s.Name, "--no-prompt")
	s.sim.wantErased(t, "node-a", "node-c")
}
