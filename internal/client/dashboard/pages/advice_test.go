package pages

import (
	"slices"
	"testing"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/diagnosis"
)

func TestWhichNextStepsBecomeButtons(t *testing.T) {
	findings := lists.Map([]string{
		`run "muster retry-provisioning -m prod 3" or "muster remove-machine --force -m prod 3"`,
		`run "muster retry-provisioning -m prod 4"`,
		`run "muster retry-provisioning -m lab 4"`,
		`run "muster resume-operation -m prod 7"`,
		`run "muster resume-operation -m prod 8"`,
		`run "muster remove-machine -m lab 0 1 2 3 4 5 6 7 8 9"`,
		`run "muster remove-machine -m lab 10"`,
		`run "muster remove-machine --keep-instance -m prod 5", "muster reboot 5" or "muster destroy-model -m prod"`,
	}, func(step string) diagnosis.Finding { return diagnosis.Finding{NextStep: step} })
	findings = append(findings, diagnosis.Finding{Message: `the charm says: run "muster remove-unit -m prod web/0"`})
	want := []string{
		"prod: Retry 2 machines", "prod: Force the removal of machine 3", "lab: Retry machine 4", "prod: Resume operation 7", "prod: Resume operation 8",
	}
	if got := lists.Map(remedies(findings), func(r remedy) string { return r.model + ": " + r.label() }); !slices.Equal(got, want) {
		t.Errorf("the buttons are %q", got)
	}
}
