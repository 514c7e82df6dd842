package remotecmd

import (
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
)

func TestResultsAreKeyedByUnit(t *testing.T) {
	for format, want := range map[string][2]string{
		"json": {
			`{"3":{"id":"x","machine":"3","status":"completed","results":{"return-code":0,"stdout":"hi\n"}},` +
				`"web/0":{"id":"x","unit":"web/0","status":"failed","message":"exit code 1","results":{"return-code":1,"stdout":"hi\n"}}}` + "\n",
			"the command did not succeed on 1 of 2 machines and units: web/0 (task failed)",
		},
		plainFormat: {"3: hi\nweb/0: hi\n", "the command did not succeed on 1 of 2 machines and units: web/0"},
	} {
		var stdout, stderr strings.Builder
		env := &command.Env{Stdout: &stdout, Stderr: &stderr}
		report := &execReport{
			env: env, output: command.OutputFlags(env, &cobra.Command{}, format, command.Formats[results]{plainFormat: writePlain}),
			id: "x", labelled: true, streaming: true, kept: results{},
		}
		for code, target := range []execTarget{"3", "web/0"} {
			result := &musterv1.ExecResult{Outcome: musterv1.ExecOutcome_EXEC_OUTCOME_EXITED, ExitCode: int32(code), Stdout: &musterv1.ExecOutput{Data: []byte("hi\n")}}
			if err := report.add(target, result); err != nil {
				t.Fatal(err)
			}
		}
		if err := report.finish(); err == nil || err.Error() != want[1] || stdout.String() != want[0] {
			t.Errorf("%s: got %s and %v", format, &stdout, err)
		}
	}
}

func TestAResumedCallNamesOnlyWhatIsLeft(t *testing.T) {
	left := []execTarget{"web/10", "10", "web/2", "2"}
	slices.SortFunc(left, execTarget.compare)
	request := &musterv1.ExecRequest{Units: []string{"web/leader"}, Applications: []string{"db"}, Machines: []string{"1"}}
	resumeOn(request, left)
	if !request.GetResumed() || request.GetApplications() != nil ||
		!slices.Equal(request.GetMachines(), []string{"2", "10"}) || !slices.Equal(request.GetUnits(), []string{"web/2", "web/10"}) {
		t.Errorf("got %v", request)
	}
}
