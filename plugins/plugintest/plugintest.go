// Package plugintest is the conformance suite for providers. It runs a plugin
// as muster does, and tests the promises of [plugins.Provider] and of each
// optional interface that the plugin implements.
//
// The suite really acquires, starts and releases instances. It needs one free
// instance at a time, or two with [Config.Spare], touches no others, and releases
// all that it takes. Its agent is a shell script that idles, its install script
// does nothing, and its uninstall script deletes the folder that it lies in.
package plugintest

import (
	"cmp"
	"testing"
	"time"

	"github.com/muster-ha/muster/plugins"
)

// Config says which plugin to test, and on which cloud.
type Config struct {
	// Binary is the path of the built plugin.
	Binary string
	Cloud  plugins.Cloud
	// Spec is an instance that the cloud can supply. Settings that it leaves
	// out get their defaults, and no Arches means all of them.
	Spec plugins.Spec
	// Timeout bounds each call and each wait, such as for a boot. It defaults
	// to two minutes.
	Timeout time.Duration

	// Processes says that instances are processes on this host. The suite then
	// also tests that the agent runs, only once, and ends on release.
	Processes bool
	// Spare says that the cloud can supply a second instance at once. With it the
	// suite tests that a [plugins.PartialLister] lists an instance's successors.
	Spare bool
	// Refused, if set, is the cloud with a credential that it does not accept.
	Refused *plugins.Cloud
	// Silent, if set, is a cloud whose endpoint accepts connections and never
	// answers. With it the suite tests that the provider heeds deadlines.
	Silent *plugins.Cloud
	// EmptyListings, if set, makes the cloud answer its listings with nothing,
	// until restore is called. With it the suite tests that an [plugins.Inspector]
	// never takes that to mean that an instance is gone.
	EmptyListings func() (restore func())
}

// Run runs the suite as subtests of t, one after another.
func Run(t *testing.T, config Config) {
	t.Helper()
	config.Timeout = cmp.Or(config.Timeout, 2*time.Minute)
	probe := newHarness(t, config)
	abilities := probe.plugin.client.Abilities()
	probe.plugin.client.Close()

	type promise struct {
		name    string
		test    func(*harness)
		applies bool
	}
	// These get a plugin that is not yet configured.
	first := []promise{
		{"DescribeNeedsNoCloud", testDescribe, true},
		{"ConfigureChecksTheCredential", testRefusedCredential, config.Refused != nil},
		{"DeadlinesAreHeeded", testSilentCloud, config.Silent != nil},
	}
	for i, promise := range append(first, []promise{
		{"AcquireHoldsWithoutBooting", testAcquire, true},
		{"AcquireIsSafeToRepeat", testAcquireRepeated, true},
		{"AcquireIsSafeBesideItself", testAcquireConcurrently, true},
		{"AcquireIsSafeToAbandon", testAcquireAbandoned, true},
		{"OnlyListedArchesAreSupplied", testArches, true},
		{"LookupFindsOnlyTheClaim", testLookup, true},
		{"MarkIsStored", testMark, true},
		{"MarkNeedsTheClaim", testMarkUnderAnotherClaim, true},
		{"MarkIsFenced", testMarkFenced, true},
		{"ListShowsOnlyTheCluster", testList, true},
		{"StartNeedsTheClaim", testStartUnderAnotherClaim, true},
		{"StartBootsOnce", testStart, true},
		{"ReleaseIsSafeToRepeat", testRelease, true},
		{"ReleaseNeedsTheClaim", testReleaseUnderAnotherClaim, true},
		{"ReleaseIsFenced", testReleaseFenced, true},
		{"ReleaseSparesTheKept", testReleaseSparesKept, true},
		{"LateCallsSpareTheNextHolder", testLateCalls, true},
		{"InspectFindsOnlyTheClaim", testInspect, abilities.Inspect},
		{"AnEmptyListingIsNoProof", testEmptyListings, abilities.Inspect && config.EmptyListings != nil},
		{"ListOnlyAgreesWithList", testListOnly, abilities.ListOnly},
		{"NoteSuccessorLeavesTheMark", testNoteSuccessor, abilities.ListOnly},
		{"SuccessorsAreListed", testSuccessorsAreListed, abilities.ListOnly && config.Spare},
		{"EraseOnReleaseNeedsTheClaim", testEraseOnRelease, abilities.Erase},
		{"PowerNeverStartsAnInstance", testPowerNeverStarts, abilities.Power},
		{"PowerIsSwitchedOnlyForTheClaim", testPowerCycle, abilities.Power},
		{"CheckReinstallChangesNothing", testCheckReinstall, abilities.CheckReinstall},
		{"CandidatesChangeNothing", testCandidates, abilities.Candidates},
		{"ZonesHoldTheInstances", testZones, abilities.Zones},
		{"SpacesHoldTheInterfaces", testSpaces, abilities.Spaces},
		{"InstallNeedsTheClaim", testInstallUnderAnotherClaim, abilities.Install},
		{"InstallIsSafeToRepeat", testInstall, abilities.Install},
		{"DelegationsLastUntilRevoked", testDelegate, abilities.Delegate},
		{"AdoptTakesNothingFromOthers", testAdoptRefusals, abilities.Adopt},
		{"OnlyASurrenderReleasesTheAdopted", testAdoptedOutlivesRelease, abilities.Adopt},
		{"AClaimMayAdoptWhatItAcquired", testAdoptUnderTheSameClaim, abilities.Adopt},
		{"KeepStandsInForAdoption", testKeptInsteadOfAdopted, !abilities.Adopt},
	}...) {
		if promise.applies {
			t.Run(promise.name, func(t *testing.T) {
				h := newHarness(t, config)
				if i >= len(first) {
					h.plugin.configure()
				}
				promise.test(h)
			})
		}
	}
}
