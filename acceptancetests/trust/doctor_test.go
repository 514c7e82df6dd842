package trust

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

type finding struct {
	Check    string `json:"check"`
	Severity string `json:"severity"`
	Subject  string `json:"subject"`
	NextStep string `json:"next-step"`
}

// awaitDiagnosis runs doctor until it finds just these things wrong, each
// written as "severity check subject".
func awaitDiagnosis(t *testing.T, c *harness.Cluster, want ...string) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("doctor to find %q", want), func() error {
		result := c.Run(t, "doctor", "--format", "json")
		var report struct {
			Findings []finding `json:"findings"`
		}
		if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil {
			t.Fatalf("%v\n%s", err, result)
		}
		var got []string
		wantCode := 0
		for _, found := range report.Findings {
			if (found.Severity == "ok") != (found.NextStep == "") {
				t.Fatalf("%+v has the wrong next step", found)
			}
			if found.Severity == "problem" {
				wantCode = 1
			}
			// How full the disk is depends on where the test runs.
			if found.Severity != "ok" && found.Check != "disks" {
				got = append(got, strings.TrimSpace(found.Severity+" "+found.Check+" "+found.Subject))
			}
		}
		if result.Code != wantCode {
			t.Fatalf("want exit code %d:\n%s", wantCode, result)
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("it found %q:\n%s", got, result)
		}
		return nil
	})
}

// plantInstance leaves a copy of an instance's record in the local cloud, under another claim.
func plantInstance(t *testing.T, c *harness.Cluster, like harness.Node, generation int) harness.Node {
	t.Helper()
	var record map[string]any
	if err := json.Unmarshal(must(os.ReadFile(filepath.Join(like.Dir, "instance.json"))), &record); err != nil {
		t.Fatal(err)
	}
	mark := record["mark"].(map[string]any)
	mark["claim"], mark["machine"], mark["generation"] = "forgotten", "77", generation
	planted, staging := c.Instance(fmt.Sprintf("local-%012d", generation)), filepath.Join(c.Home, "staging")
	err := errors.Join(os.Mkdir(staging, 0o700),
		os.WriteFile(filepath.Join(staging, "instance.json"), must(json.Marshal(record)), 0o600), os.Rename(staging, planted.Dir))
	if err != nil {
		t.Fatal(err)
	}
	return planted
}

func TestDoctor(t *testing.T) {
	t.Parallel()
	c := harness.New(t).Bootstrap(t, "local", "patient")
	awaitDiagnosis(t, c, "warning quorum")
	if err := errors.Join(
		holds(c.Run(t, "doctor").Stdout, `next: run "muster enable-ha"`),
		holds(c.Run(t, "doctor", "--format", "yaml").Stdout, "check: quorum"),
	); err != nil {
		t.Error(err)
	}
	c.MustRun(t, "enable-ha", "--wait")
	c.MustRun(t, "add-machine", "--wait")
	awaitDiagnosis(t, c)
	nodes := []harness.Node{c.Node(t, "0"), c.Node(t, "1"), c.Node(t, "2"), c.Node(t, "3")}

	unknown := plantInstance(t, c, nodes[3], 1)
	nodes[3].Scrap(t)
	awaitDiagnosis(t, c, "problem instances machine 3", "problem instances instance local-000000000001")
	c.MustRun(t, "remove-machine", "3", "--force", "--no-prompt", "--wait")
	if !unknown.Exists() {
		t.Fatal("the unknown instance was released")
	}
	unknown.Scrap(t)

	binaries := filepath.Join(nodes[1].Dir, "binaries")
	if err := errors.Join(os.Rename(binaries, binaries+".away"), os.WriteFile(binaries, nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	if err := holds(c.MustFail(t, "doctor", "--format", "json").Stdout, `"check":"plugins","severity":"problem","subject":"machine 1"`); err != nil {
		t.Error(err)
	}
	if err := errors.Join(os.Remove(binaries), os.Rename(binaries+".away", binaries)); err != nil {
		t.Fatal(err)
	}

	nodes[2].PowerCut(t)
	awaitDiagnosis(t, c, "warning quorum", "problem controllers machine 2")
	nodes[1].PowerCut(t)
	awaitDiagnosis(t, c, "problem quorum", "problem controllers machine 1", "problem controllers machine 2")
	newer := plantInstance(t, c, nodes[0], 2)
	awaitDiagnosis(t, c, "problem quorum", "problem controllers machine 1", "problem controllers machine 2", "problem fencing")
	newer.Scrap(t)
	nodes[0].PowerCut(t)
	awaitDiagnosis(t, c, "problem controllers")
	// The instance of the newer generation has gone, so the cluster carries on.
	for _, node := range nodes[:3] {
		node.PowerOn(t)
	}
	awaitDiagnosis(t, c)
}
