package machinecmd

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/describe"
)

func TestEnableHASaysWhatEachMachineDoes(t *testing.T) {
	var got strings.Builder
	err := writeHAChanges(&got, haChanges{
		Maintained: []string{"0", "1"}, Added: []string{"3", "4"}, Converted: []string{"2"}, Reconstrained: []string{"1"},
		Waiting:   map[string]string{"1": "waiting for a node"},
		Prospects: []describe.Prospect{{Machine: "3", Node: "node3", Zone: "az1"}, {Machine: "4", Shortfall: "none has tag ha"}},
	})
	want := `maintaining machines: 0, 1
adding machines: 3, 4
converting machines: 2
applying the new constraints to machines: 1
machine 1: waiting for a node
machine 3 would take node3 in zone az1
machine 4 would wait for a node: none has tag ha
`
	if diff := cmp.Diff(want, got.String()); diff != "" || err != nil {
		t.Fatal(diff, err)
	}
}

func TestOnlyReleasingAStartedMachineNeedsConfirming(t *testing.T) {
	for _, c := range []struct {
		removal *musterv1.Removal
		line    string
		asks    bool
	}{
		{&musterv1.Removal{Machine: "1", Started: true, Controller: true, InstanceId: "i1"}, "removing machine 1 (a controller), releasing i1", true},
		{&musterv1.Removal{Machine: "1", Started: true, KeepInstance: true, InstanceId: "i1"}, "removing machine 1, leaving i1 running", false},
		{&musterv1.Removal{Machine: "1", Started: true, Already: true}, "machine 1 is already being removed", false},
		{&musterv1.Removal{Machine: "1/lxd/0"}, "removing container 1/lxd/0", false},
	} {
		if line, asks := describe.Removal("removing", c.removal), releasesStarted(c.removal); line != c.line || asks != c.asks {
			t.Errorf("got %q, %v; want %q, %v", line, asks, c.line, c.asks)
		}
	}
}
