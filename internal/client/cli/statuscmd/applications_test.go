package statuscmd

import (
	"strings"
	"testing"

	"github.com/muster-ha/muster/internal/client/cli/statusfilter"
)

func withApplications(t *testing.T) report { return reportFrom(t, "applications-response.json") }

func TestStatusFormatsWithApplications(t *testing.T) {
	for _, format := range []string{"tabular", "yaml", "json", "line", "summary", ansibleFormat} {
		golden(t, "applications-"+format, statusFormats()[format], withApplications(t))
	}
}

func TestAStoppedRefreshSaysWhy(t *testing.T) {
	r := withApplications(t)
	r.Applications[2].Refresh.Stopped = "web/2 did not return to active"
	for _, format := range []string{"tabular", "yaml", "json"} {
		var got strings.Builder
		if err := statusFormats()[format](&got, r); err != nil || !strings.Contains(got.String(), "web/2 did not return to active") {
			t.Errorf("%s: %v\n%s", format, err, &got)
		}
	}
}

func TestSelectorsOfApplicationsAndUnits(t *testing.T) {
	for patterns, want := range map[string]string{
		"web":         "web web/2 web/10 1 2",
		"web/10":      "web web/10 2",
		"web/leader":  "web web/2 1",
		"db*/0":       "db-main db-main/0 0 0/lxd/0",
		"idle":        "db-main db-main/0 db-main/1 idle 0 0/lxd/0 1",
		"error":       "db-main db-main/1 1",
		"node1":       "db-main db-main/1 web web/2 1",
		"0":           "db-main db-main/0 0 0/lxd/0",
		"node3 web/2": "web web/2 1 3",
		"web/7":       "",
	} {
		r := withApplications(t)
		statusfilter.Selectors(strings.Fields(patterns)).Apply(r.StatusResponse)
		var got []string
		for _, application := range r.Applications {
			got = append(got, application.GetName())
			for _, unit := range application.GetUnits() {
				got = append(got, unit.GetName())
			}
		}
		for _, m := range r.Machines {
			got = append(got, m.GetId())
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s selects %v, want %s", patterns, got, want)
		}
	}
}
