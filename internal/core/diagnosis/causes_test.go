package diagnosis

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster-ha/muster/internal/base/lists"
)

func TestFindingsWithOneCauseAreOne(t *testing.T) {
	findings := []Finding{{Check: Quorum, Severity: OK, Message: "fine"}}
	add := func(severity Severity, n int, model, message string) {
		findings = append(findings, Finding{Machines, severity, fmt.Sprintf("machine %d of model %s", n, model), message, fmt.Sprintf(`run "x -m %s %d"`, model, n)})
	}
	for n := range 10000 {
		add(Warning, n, "shop", fmt.Sprintf("no node has cores=%d", 4+n/9999))
	}
	for n := range 100 {
		add(Problem, n, "lab", fmt.Sprintf("node-%d has failed", n))
	}
	want := []Finding{
		{Machines, Problem, "100 machines (0-99) of model lab", "such as machine 0: node-0 has failed", `run "x -m lab 0"; likewise for the others`},
		{Machines, Warning, "9999 machines (0-9998) of model shop", "no node has cores=4", `run "x -m shop 0"; likewise for the others`},
		{Machines, Warning, "machine 9999 of model shop", "no node has cores=5", `run "x -m shop 9999"`},
		findings[0],
	}
	causes := ByCause(findings)
	if diff := cmp.Diff(want, lists.Map(causes, func(cause Cause) Finding { return cause.Finding })); diff != "" {
		t.Fatal(diff)
	}
	if noun, name, model := causes[0].Members[99].About(); noun != "machine" || name != "99" || model != "lab" {
		t.Errorf("the first cause's last member is about %s %s of %s", noun, name, model)
	}
}

func TestCausesThatAllDifferAreCounted(t *testing.T) {
	var findings []Finding
	for n := range 1000 {
		findings = append(findings, Finding{Machines, Problem, fmt.Sprint("machine ", n), "off", fmt.Sprint("start node-", n)})
	}
	if causes := ByCause(findings); len(causes) != mostCauses+1 || causes[mostCauses].Message != "and 975 more findings" {
		t.Errorf("got %d, ending with %+v", len(causes), causes[len(causes)-1])
	}
}
