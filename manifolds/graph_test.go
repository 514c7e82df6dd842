package manifolds

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/juju/worker/v4/dependency"
)

func ancestors(graph dependency.Manifolds, name string) []string {
	var all []string
	for _, input := range graph[name].Inputs {
		all = append(append(all, input), ancestors(graph, input)...)
	}
	return all
}

func TestEachWorkerRunsInItsRole(t *testing.T) {
	graph := Graph(Config{})
	if err := dependency.Validate(graph); err != nil {
		t.Fatal(err)
	}
	for _, role := range []struct {
		workers      []string
		needs, never []string
	}{
		{[]string{identityName, machinerName, deployerName}, []string{apiCallerName}, []string{isControllerName}},
		// An operator must be able to look at a machine whose units cannot run.
		{[]string{execRunnerName, upgraderName}, nil, []string{deployerName}},
		// A cluster must come up cold, and keep answering through an election.
		{[]string{replicaName, presenceName, apiServerName}, []string{isControllerName}, []string{apiCallerName, isLeaderName}},
		{[]string{peergrouperName, reaperName, providerName, provisionerName, instancePollerName}, []string{isLeaderName}, []string{apiCallerName}},
		// A cloud that is down must not stop votes from moving.
		{[]string{peergrouperName, reaperName}, nil, []string{providerName}},
		// Nor must logs that cannot be kept stop anything else.
		{[]string{apiServerName, peergrouperName, reaperName, provisionerName, rolloutName}, nil, []string{logKeeperName}},
	} {
		for _, name := range role.workers {
			inputs := ancestors(graph, name)
			for _, input := range slices.Concat(role.needs, role.never) {
				if got, want := slices.Contains(inputs, input), slices.Contains(role.needs, input); got != want {
					t.Errorf("%s depends on %s: %t, want %t", name, input, got, want)
				}
			}
		}
	}
}

func TestTheDocsDescribeEachWorker(t *testing.T) {
	page, err := os.ReadFile("../docs/explanation/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	for name := range Graph(Config{}) {
		doesWork := !slices.Contains([]string{agentName, isControllerName, isLeaderName}, name)
		if doesWork && !strings.Contains(string(page), "\n| "+name+" | ") {
			t.Errorf("%s needs a row in docs/explanation/architecture.md", name)
		}
	}
}
