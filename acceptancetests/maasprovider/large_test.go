package maasprovider

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster-ha/muster/acceptancetests/maassim"
	"github.com/muster-ha/muster/plugins"
)

// many is enough Ready nodes for the provider to count a listing of them as slow.
const many = 90

var (
	listing = maassim.Match{Method: http.MethodGet, Path: "machines/"}
	// fullListing is one with no filter but the status.
	fullListing = maassim.Match{Path: "machines/", Where: func(r maassim.Request) bool { return r.Kind() == "GET machines/?status" }}
)

// newLargeSite adds n00 to n89, in zones a, b and c, and 40 nodes that the same user has deployed.
func newLargeSite(t *testing.T) *site {
	t.Helper()
	t.Parallel()
	s := newSite(t, maassim.Config{})
	must(t, s.Operator.Allocate("metal", maassim.OtherUser, ""))
	for i := range many {
		s.addNode(maassim.Node{Name: fmt.Sprintf("n%02d", i), Zone: string(rune('a' + i%3))})
	}
	for i := range 40 {
		s.addNode(maassim.Node{Name: fmt.Sprintf("old%d", i), Zone: "a", Tags: []string{"old"}, DeployedBy: string(maassim.DefaultUser)})
	}
	return s
}

// addNode enlists a node, and fills in whatever it needs to be usable.
func (s *site) addNode(node maassim.Node) {
	s.t.Helper()
	node.Cores, node.Mem = max(node.Cores, 4), max(node.Mem, 8192)
	if node.Spaces == nil {
		node.Spaces = []string{"first"}
	}
	must(s.t, s.Operator.AddNode(node))
}

// returns checks how many nodes MAAS lists, at most, while some work is done.
func (s *site) returns(what string, most int, work func()) {
	s.t.Helper()
	before := s.Load(listing).Nodes
	work()
	if got := s.Load(listing).Nodes - before; got > most {
		s.t.Fatalf("%s: MAAS listed %d nodes; want at most %d", what, got, most)
	}
}

func constrained(c plugins.Constraints) plugins.Spec {
	spec := inZone("")
	spec.Constraints, spec.Settings = c, map[string]string{"maas-compose": "never"}
	return spec
}

func placedOn(host string) plugins.Spec {
	spec := inZone("")
	spec.Placement.Host = host
	return spec
}

func only(names ...string) plugins.Filter { return plugins.Filter{Include: names} }

// best names the first candidate of each zone.
func best(offer plugins.Offer) string {
	var names, zones []string
	for _, candidate := range offer.Candidates {
		if !slices.Contains(zones, candidate.Hardware.Zone) {
			names, zones = append(names, candidate.Name), append(zones, candidate.Hardware.Zone)
		}
	}
	return fmt.Sprint(names)
}

func TestAListingOutlivesItsCallerAndHoldsUpNoOther(t *testing.T) {
	s := newLargeSite(t)
	must(t, s.Operator.SetTags("n50", "gpu"))
	slow := s.Faults.Hold(fullListing)
	defer slow.Resume()
	polling := inZone("")
	polling.Polling = true
	offer := s.offer(polling)
	equal(t, "pending", offer.Pending, true)
	says(t, offer.Shortfall, "still listing")
	<-slow.Reached()

	ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	_, err := s.provider.Candidates(ctx, constrained(plugins.Constraints{Cores: 2}))
	equal(t, "the kind of a caller's timeout", plugins.KindOf(err), plugins.Transient)
	s.returns("a name and a tag", 2, func() {
		equal(t, "by name", best(s.offer(placedOn("N07.maas"))), "[n07]")
		equal(t, "by tag", best(s.offer(constrained(plugins.Constraints{Tags: only("gpu")}))), "[n50]")
	})

	// The listing still has n00 in it.
	must(t, s.Operator.Allocate("n00", maassim.OtherUser, ""))
	slow.Resume()
	eventually(t, "the listing", func() bool { offer = s.offer(polling); return !offer.Pending })
	equal(t, "the best", best(offer), "[n01 n02 n03]")
	equal(t, "full listings", s.Count(fullListing), 1)
}

func TestALostListingIsNotRepeatedAtOnce(t *testing.T) {
	s := newLargeSite(t)
	s.Faults.Inject(maassim.Fault{Match: fullListing, Count: maassim.Always, LoseReply: true})
	// Each pause also grows with the time that its listing took, so only its least is known.
	pauses, began := map[int]time.Duration{}, time.Now()
	for len(pauses) < 2 {
		_, err := s.provider.Candidates(t.Context(), inZone(""))
		fails(t, err, plugins.Transient, "will not ask again for ")
		_, promised, _ := strings.Cut(err.Error(), "will not ask again for ")
		pauses[s.Count(fullListing)], err = time.ParseDuration(promised)
		must(t, err)
		equal(t, "by name", best(s.offer(placedOn("n07"))), "[n07]")
	}
	if waited := time.Since(began); pauses[1] < time.Second || waited < pauses[1] || pauses[2] < min(4*pauses[1], time.Minute) {
		t.Errorf("promised pauses of %v, and listed again within %s", pauses, waited)
	}
}

func TestManyKindsOfMachineCostTwoListings(t *testing.T) {
	s := newLargeSite(t)
	s.returns("ten specs", 2*many+10*3, func() {
		failures := make(chan error)
		for i := range 10 {
			go func() {
				_, err := s.provider.Candidates(t.Context(), constrained(plugins.Constraints{MemMiB: 1024 + uint64(i)}))
				failures <- err
			}()
		}
		for range 10 {
			must(t, <-failures)
		}
	})
}

func TestAnOldListingStillGivesTheRightOffer(t *testing.T) {
	s := newLargeSite(t)
	anything := inZone("")
	s.returns("the first offer", many+3, func() { equal(t, "the best", best(s.offer(anything)), "[n00 n01 n02]") })
	s.returns("the next", 3, func() { equal(t, "the best", best(s.offer(anything)), "[n00 n01 n02]") })

	for i := 0; i < 60; i += 3 {
		must(t, s.Operator.Allocate(fmt.Sprintf("n%02d", i), maassim.OtherUser, ""))
	}
	must(t, s.Operator.SetZone("n01", "c"))
	s.addNode(maassim.Node{Name: "z-new", Zone: "d"})
	s.returns("after others' changes", 30, func() { equal(t, "the best", best(s.offer(anything)), "[n01 n04 n60 z-new]") })

	must(t, s.Operator.Release("n03"))
	eventually(t, "a node that is free again", func() bool { return best(s.offer(anything)) == "[n01 n03 n04 z-new]" })

	// A dry run of five may take all five from one zone.
	must(t, s.Operator.Allocate("n10", maassim.OtherUser, ""))
	five := inZone("")
	five.Count = 5
	s.returns("five", 30, func() {
		equal(t, "n10 on offer", slices.ContainsFunc(s.offer(five).Candidates, func(c plugins.Candidate) bool { return c.Name == "n10" }), false)
	})
	equal(t, "full listings", s.Count(fullListing), 1)
}

func TestNoVMIsOfferedWhileAnUnlistedNodeIsFree(t *testing.T) {
	s := newLargeSite(t)
	s.offer(inZone(""))
	for _, node := range s.Nodes() {
		if node.Status == maassim.Ready {
			must(t, s.Operator.Allocate(node.Hostname, maassim.OtherUser, ""))
		}
	}
	s.addNode(maassim.Node{Name: "last", Zone: "a"})
	s.returns("the last node", 1, func() { equal(t, "the best", best(s.offer(inZone(""))), "[last]") })
	must(t, s.Operator.Allocate("last", maassim.OtherUser, ""))
	equal(t, "the best", best(s.offer(inZone(""))), "[pod]")
}

func TestWaitingCostsOneListingAtMost(t *testing.T) {
	s := newLargeSite(t)
	s.returns("names that MAAS lacks", 1, func() {
		says(t, s.offer(placedOn("late")).Shortfall, "no ready node is named late; MAAS has no such node")
		says(t, s.offer(placedOn("old1")).Shortfall, "old1 is Deployed")
		says(t, s.offer(constrained(plugins.Constraints{Tags: only("gpu")})).Shortfall, `MAAS has no tag "gpu"; no ready node has tag gpu`)
		says(t, s.offer(constrained(plugins.Constraints{Spaces: only("nope")})).Shortfall, `MAAS has no space "nope"`)
	})
	wishes := map[string]plugins.Constraints{
		"has tag old":                  {Tags: only("old")},
		"has 64 or more cores":         {Cores: 64},
		"has 65536M or more of memory": {MemMiB: 65536},
		"has a root disk of 500000M":   {RootDiskMiB: 500000},
		"has a root disk tagged nvme":  {RootDiskSource: "nvme"},
		"is in second":                 {Spaces: only("second")},
		"is in zone zone1 or nowhere":  {Zones: only("zone1", "nowhere")},
		"is outside zone a":            {Zones: plugins.Filter{Exclude: []string{"a", "b", "c", "nowhere"}}},
	}
	s.returns("three looks for each", many, func() {
		for range 3 {
			for wish, c := range wishes {
				says(t, s.offer(constrained(c)).Shortfall, "no ready node "+wish)
			}
		}
	})
	s.addNode(maassim.Node{
		Name: "late", Zone: "zone1", Tags: []string{"old"}, Cores: 64, Mem: 65536, Spaces: []string{"second"},
		Disks: []maassim.Disk{{Size: 525, Tags: []string{"nvme"}}},
	})
	for wish, c := range wishes {
		equal(t, wish, best(s.offer(constrained(c))), "[late]")
	}
}

// MAAS cannot filter out the nodes that have an address in a space.
func TestNearMissesAreNotReadAtEachLook(t *testing.T) {
	s := newLargeSite(t)
	outside := constrained(plugins.Constraints{Spaces: plugins.Filter{Exclude: []string{"first"}}})
	s.returns("three looks", many, func() {
		for range 3 {
			says(t, s.offer(outside).Shortfall, "90 nodes ready; none of those is outside first; to spare MAAS, 90 nodes that come close are read only every 1m30s")
		}
	})
	s.addNode(maassim.Node{Name: "late", Spaces: []string{"second"}})
	s.returns("a newcomer", 1, func() { equal(t, "the best", best(s.offer(outside)), "[late]") })

	must(t, s.Operator.Allocate("late", maassim.OtherUser, ""))
	outside.Settings = nil
	equal(t, "the best", best(s.offer(outside)), "[pod]")
	equal(t, "full listings, of which the second was to justify a VM", s.Count(fullListing), 2)
}

func TestANewcomerIsFoundAmongMoreNearMissesThanARequestCanName(t *testing.T) {
	s := newLargeSite(t)
	const foreign = 410
	for i := range foreign {
		s.addNode(maassim.Node{Name: fmt.Sprintf("arm%d", i), Arch: "arm64", Spaces: []string{"second"}})
	}
	outside := constrained(plugins.Constraints{Spaces: plugins.Filter{Exclude: []string{"first"}}})
	s.returns("two looks", many+foreign+1, func() {
		says(t, s.offer(outside).Shortfall, "muster has no agent for arm64")
		s.addNode(maassim.Node{Name: "late", Spaces: []string{"second"}})
		equal(t, "the best", best(s.offer(outside)), "[late]")
	})
}

func TestAZoneHasItsHostsMisplacedVMs(t *testing.T) {
	s := newLargeSite(t)
	s.addNode(maassim.Node{Name: "idle", VMHost: "pod"})
	s.addNode(maassim.Node{Name: "unzoned"})
	s.returns("one zone", 1, func() { equal(t, "the best", best(s.offer(inZone("zone2"))), "[idle]") })
}

func TestLookupAndAdopteesReadOnlyTheirNodes(t *testing.T) {
	s := newLargeSite(t)
	for _, spec := range []plugins.Spec{placedOn("n07"), inZone("zone2")} {
		a := s.attempt(spec)
		must(t, a.acquire())
		s.returns("Lookup", 1, func() {
			found, err := s.provider.Lookup(t.Context(), plugins.LookupRequest{Claim: a.Mark.Claim, Candidate: a.Candidate})
			must(t, err)
			equal(t, "instances", len(found), 1)
		})
	}
	must(t, s.Operator.SetTags("old3", "web"))
	must(t, s.Operator.SetTags("n03", "web"))
	byID, _ := s.Node("old2")
	names := []string{"OLD1.maas", byID.SystemID, "n01", "old3"}
	for i := range 2000 {
		names = append(names, fmt.Sprintf("absent-%d", i))
	}
	for want, query := range map[string]plugins.AdopteeQuery{
		"[n01 old1 old2 old3]": {Names: names, Tags: []string{"web"}},
		"[]":                   {Tags: []string{"nope"}},
	} {
		s.returns("FindAdoptees", 5, func() {
			adoptees, err := s.provider.FindAdoptees(t.Context(), query)
			must(t, err)
			var found []string
			for _, adoptee := range adoptees {
				found = append(found, adoptee.Instance.Name)
			}
			equal(t, "adoptees", fmt.Sprint(slices.Sorted(slices.Values(found))), want)
		})
	}
}
