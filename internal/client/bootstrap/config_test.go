package bootstrap

import (
	"strings"
	"testing"
	"time"

	"github.com/muster-ha/muster/internal/core/config"
)

func TestTheCloudsConfigLiesUnderTheOperatorsInEveryScope(t *testing.T) {
	site := metal()
	site.cloud.Description.Traits.ConfigKeys = []string{"request-lifetime"}
	site.cloud.Spec.Config = map[string]string{
		"api-port": "17171", "raft-port": "1", "bootstrap-timeout": "60", "default-series": "jammy",
		"request-lifetime": "1s", "request-lifetme": "1s", "http-proxy:http://me:hunter2@p": "", "test-mode": "true",
	}
	p := must(newPlan(Request{Config: config.Values{"raft-port": "2", "state-port": "3"}}, site, "amd64"))
	if got := p.Cluster.Settings(); got.APIPort != 17171 || got.RaftPort != 2 || p.settings.Timeout != time.Minute || p.Machine.Base.Channel != "22.04" {
		t.Errorf("got %+v, %+v and base %v", got, p.settings, p.Machine.Base)
	}
	warnings := strings.Join(p.warnings, "\n")
	for text, want := range map[string]bool{
		"no use for: state-port, test-mode": true, `"request-lifetme" (did you mean "request-lifetime"?)`: true,
		`"request-lifetime",`: false, "hunter2": false,
	} {
		if strings.Contains(warnings, text) != want {
			t.Errorf("holding %q should be %v:\n%s", text, want, warnings)
		}
	}

	site.cloud.Spec.Config = map[string]string{"api-port": "many"}
	_, err := newPlan(Request{}, site, "amd64")
	wantError(t, err, `config of cloud "metal": bad value for api-port`)
}
