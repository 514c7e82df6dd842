package plugintest_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/plugins/plugintest"
)

const (
	pluginName = "muster-provider-rack"
	// faultVariable makes TestARackConforms run on a faulty rack instead.
	faultVariable = "RACK_FAULT"
)

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == pluginName {
		plugins.Serve(&rack{})
		return
	}
	m.Run()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestARackConforms(t *testing.T) {
	t.Parallel()
	self, err := os.Executable()
	check(t, err)
	dir, broken := t.TempDir(), os.Getenv(faultVariable)
	cloud := plugins.Cloud{Endpoint: filepath.Join(dir, "nodes"), Config: map[string]string{"fault": broken}}
	refused, silent := cloud, cloud
	refused.Credential.Attributes = map[string]string{"key": "an-expired-api-key"}
	silent.Name = "silent"
	config := plugintest.Config{Binary: filepath.Join(dir, pluginName), Cloud: cloud, Refused: &refused, Silent: &silent}
	config.EmptyListings = func() func() {
		check(t, os.WriteFile(cloud.Endpoint+emptySuffix, nil, 0o600))
		return func() { check(t, os.Remove(cloud.Endpoint+emptySuffix)) }
	}
	check(t, os.Symlink(self, config.Binary))

	// One node is enough for the suite, but some faults need a second to show.
	nodes := []*node{newNode("one")}
	if broken != "" {
		nodes = append(nodes, newNode("two"))
		config.Spare = true
	}
	// These show only as a wait that runs out.
	if config.Processes = broken == "leaves the agent running"; config.Processes || broken == "boots again" {
		config.Timeout = 15 * time.Second
	}
	before, err := json.Marshal(nodes)
	check(t, err)
	check(t, os.WriteFile(cloud.Endpoint, before, 0o600))

	plugintest.Run(t, config)

	if after, err := os.ReadFile(cloud.Endpoint); err != nil || string(after) != string(before) {
		t.Errorf("the suite left the rack as %s, %v", after, err)
	}
}

func TestFaultyProvidersFail(t *testing.T) {
	t.Parallel()
	self, err := os.Executable()
	check(t, err)
	for broken, caught := range map[fault]struct{ by, saying string }{
		"accepts any credential":         {"ConfigureChecksTheCredential", `want kind "unauthorised"`},
		"quotes the credential":          {"ConfigureChecksTheCredential", "gives away"},
		"ignores the deadline":           {"DeadlinesAreHeeded", "past its deadline"},
		"boots on acquire":               {"AcquireHoldsWithoutBooting", "in state held"},
		"forgets on restart":             {"AcquireHoldsWithoutBooting", "Lookup found []"},
		"acquires again":                 {"AcquireIsSafeToRepeat", "want one instance"},
		"checks, then acquires":          {"AcquireIsSafeBesideItself", "one claim got both"},
		"offers any architecture":        {"OnlyListedArchesAreSupplied", `supplied "amd64"`},
		"lookup ignores the claim":       {"LookupFindsOnlyTheClaim", "another claim"},
		"drops part of the mark":         {"MarkIsStored", "Keep:true"},
		"mark ignores the claim":         {"MarkNeedsTheClaim", `want kind "not-found"`},
		"mark ignores the generation":    {"MarkIsFenced", `want kind "fenced"`},
		"lists every cluster":            {"ListShowsOnlyTheCluster", "another cluster has"},
		"start ignores the claim":        {"StartNeedsTheClaim", `want kind "not-found"`},
		"boots again":                    {"StartBootsOnce", "still booting"},
		"leaves the agent running":       {"StartBootsOnce", "outlived"},
		"is done too early":              {"ReleaseIsSafeToRepeat", "yet the claim holds"},
		"fails to release what is gone":  {"ReleaseIsSafeToRepeat", "failed as not-found"},
		"release ignores the claim":      {"ReleaseNeedsTheClaim", "Lookup found []"},
		"release ignores the generation": {"ReleaseIsFenced", `want kind "fenced"`},
		"inspect ignores the claim":      {"InspectFindsOnlyTheClaim", `want kind "not-found"`},
		"inspects by listing":            {"AnEmptyListingIsNoProof", "Inspect failed as not-found"},
		"releases by listing":            {"AnEmptyListingIsNoProof", "yet the claim holds"},
		"lists more than it is asked":    {"ListOnlyAgreesWithList", "for another instance"},
		"notes by marking":               {"NoteSuccessorLeavesTheMark", "Generation:3"},
		"forgets successors":             {"SuccessorsAreListed", "after NoteSuccessor"},
		"reserves what it offers":        {"CandidatesChangeNothing", "took it off"},
		"hides a zone":                   {"ZonesHoldTheInstances", `zone "east"`},
		"hides a space":                  {"SpacesHoldTheInterfaces", `space "public"`},
		"install ignores the claim":      {"InstallNeedsTheClaim", `want kind "not-found"`},
	} {
		t.Run(string(broken), func(t *testing.T) {
			t.Parallel()
			suite := exec.CommandContext(t.Context(), self, "-test.run", "TestARackConforms/"+caught.by)
			suite.Env = append(os.Environ(), faultVariable+"="+string(broken))
			output, err := suite.CombinedOutput()
			if err == nil || !strings.Contains(string(output), "--- FAIL: TestARackConforms/"+caught.by) ||
				!strings.Contains(string(output), caught.saying) {
				t.Errorf("the suite ended with %v; want %s to fail, saying %q:\n%s", err, caught.by, caught.saying, output)
			}
		})
	}
}
