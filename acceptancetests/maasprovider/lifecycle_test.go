package maasprovider

import (
	"testing"
	"time"

	"github.com/muster-ha/muster/acceptancetests/maassim"
	"github.com/muster-ha/muster/plugins"
)

func TestFailedDeploymentGivesItsReasonAndTheNodeCanComeBack(t *testing.T) {
	for _, version := range []string{"3.3.11", "3.7.3"} {
		s := newSite(t, maassim.Config{Version: version})
		must(t, s.Operator.FailDeploys("metal", 1))
		first := s.attempt(inZone("zone1"))
		must(t, first.acquire())
		must(t, first.start())
		says(t, s.await(plugins.StateFailed).Message, "Failed deployment: ")
		must(t, first.start())
		equal(t, "deploy requests", s.Count(deploy), 1)
		first.finish()

		second := s.running(inZone("zone1"))
		equal(t, "instance", second.id, first.id)
		progress, err := first.release()
		must(t, err)
		equal(t, "the old attempt is done", progress.Done, true)
		equal(t, "mark", s.await(plugins.StateRunning).Mark, second.Mark)
		second.finish()
	}
}

func TestAbortedDeploymentHasFailedAndIsNotRestarted(t *testing.T) {
	s := newSite(t, maassim.Config{Inventory: maassim.Inventory{DeployTime: time.Hour}})
	a := s.attempt(inZone("zone1"))
	must(t, a.acquire())
	must(t, a.start())
	s.await(plugins.StateBooting)
	must(t, s.Operator.SetStatus("metal", maassim.Allocated))
	s.relaunch()
	must(t, a.start())
	says(t, s.await(plugins.StateFailed).Message, "aborted")
	equal(t, "deploy requests", s.Count(deploy), 1)
	a.finish()
}

func TestImagesAreThoseThatMAASHas(t *testing.T) {
	s := newSite(t, maassim.Config{Images: []string{"ubuntu/jammy", "custom/gold"}})
	a := s.attempt(inZone("zone1"))
	must(t, a.acquire())
	fails(t, a.start(), plugins.Invalid, "ubuntu/jammy")
	a.Spec.Constraints.ImageID = "custom/gold"
	must(t, a.start())
	equal(t, "series", s.Owned()[0].Series, "gold")
	a.finish()
}

func TestNodeTakenAwayByHandIsLeftAlone(t *testing.T) {
	reuse := func(user maassim.User, agentName string) func(*site) error {
		return func(s *site) error {
			must(s.t, s.Operator.Release("metal"))
			return s.Operator.Allocate("metal", user, agentName)
		}
	}
	for name, takeAway := range map[string]func(*site) error{
		"released":               func(s *site) error { return s.Operator.Release("metal") },
		"marked broken":          func(s *site) error { return s.Operator.MarkBroken("metal") },
		"given to another user":  reuse(maassim.OtherUser, ""),
		"reused by our user":     reuse(maassim.DefaultUser, ""),
		"reused by another tool": reuse(maassim.DefaultUser, "other-tool"),
	} {
		t.Run(name, func(t *testing.T) {
			for _, admin := range []bool{false, true} {
				s := newSite(t, maassim.Config{Admin: admin})
				a := s.attempt(inZone("zone1"))
				must(t, a.acquire())
				must(t, takeAway(s))
				annotated := s.Count(annotate)
				equal(t, "instances", len(s.list())+len(a.lookUp()), 0)
				fails(t, a.start(), plugins.NotFound, "no longer")
				fails(t, s.provider.Mark(t.Context(), a.id, a.Mark), plugins.NotFound, "no longer")
				a.finish()
				equal(t, "changes", s.Count(deploy)+s.Count(release)+s.Count(annotate)-annotated, 0)
			}
		})
	}
}

func TestLateDeployStaysWithinTheClaimsReach(t *testing.T) {
	s := newSite(t, maassim.Config{})
	a := s.attempt(inZone("zone1"))
	must(t, a.acquire())
	late := s.Faults.Abandon(deploy)
	fails(t, a.start(), plugins.Transient, "no reply")
	a.finish()
	late.Resume()
	s.awaitAnswers(deploy)
	equal(t, "instances", len(a.lookUp()), 1)
	a.finish()
}

func TestReleaseOutlastsTheLossOfAgentName(t *testing.T) {
	s := newSite(t, maassim.Config{})
	a := s.attempt(inZone("zone1"))
	// The node is never marked, as after a crash in Acquire.
	s.Faults.Inject(maassim.Fault{Match: allocateNode, LoseReply: true})
	fails(t, a.acquire(), plugins.Transient, "no reply")
	a.id = a.lookUp()[0].ID
	s.Faults.Inject(maassim.Fault{Match: release, Fail: maassim.NoRackConnection})
	_, err := a.release()
	fails(t, err, plugins.Transient, "rack controller")
	equal(t, "agent_name", s.Owned()[0].AgentName, "")
	s.relaunch()
	equal(t, "instances listed", len(s.list()), 1)
	equal(t, "instances found", len(a.lookUp()), 1)
	a.finish()
}

func TestSlowReleaseShowsItsStateAndCompletes(t *testing.T) {
	for status, message := range map[maassim.Status]string{maassim.DiskErasing: "Disk erasing", maassim.Releasing: "Releasing", 99: "status 99"} {
		s := newSite(t, maassim.Config{})
		a := s.running(inZone("zone1"))
		resume := s.Operator.StallReleases(status)
		for range 3 {
			progress, err := a.release()
			must(t, err)
			equal(t, "done", progress.Done, false)
			says(t, progress.Message, message)
			says(t, s.list()[0].Message, message)
		}
		equal(t, "release requests", s.Count(release), 1)
		resume()
		a.finish()
	}
}

func TestFailedReleaseIsAskedForAgain(t *testing.T) {
	const failedReleasing, failedErasing maassim.Status = 13, 15
	for failure, stage := range map[maassim.Status]maassim.Status{failedReleasing: maassim.Releasing, failedErasing: maassim.DiskErasing} {
		s := newSite(t, maassim.Config{})
		a := s.running(inZone("zone1"))
		resume := s.Operator.StallReleases(stage)
		_, err := a.release()
		must(t, err)
		must(t, s.Operator.SetStatus("metal", failure))
		progress, err := a.release()
		must(t, err)
		says(t, progress.Message, "trying again")
		equal(t, "release requests", s.Count(release), 2)
		resume()
		a.finish()
	}
}

func TestOlderGenerationChangesNothing(t *testing.T) {
	s := newSite(t, maassim.Config{})
	a := s.attempt(inZone("zone1"))
	must(t, a.acquire())
	id, newer := a.id, a.Mark
	newer.Generation++
	must(t, s.provider.Mark(t.Context(), id, newer))
	_, err := a.release()
	fails(t, err, plugins.Fenced, "generation 2")
	fails(t, a.start(), plugins.Fenced, "generation 2")
	fails(t, a.acquire(), plugins.Fenced, "generation 2")
	equal(t, "mark", s.await(plugins.StateHeld).Mark, newer)
	a.id, a.Mark = id, newer
	a.finish()
}

func TestListingCostsTheSameForAnyNumberOfNodes(t *testing.T) {
	s := newSite(t, maassim.Config{})
	var costs []int
	for range 4 {
		must(t, s.attempt(inZone("zone2")).acquire())
		before := s.Count(maassim.Match{})
		equal(t, "instances", len(s.list()), len(costs)+1)
		costs = append(costs, s.Count(maassim.Match{})-before)
	}
	equal(t, "requests for four", costs[3], costs[0])
}
