package upgrade

import (
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/testcharm"
)

// serviceCharm returns the path of a charm whose workload holds a lock while it
// lives, and dies if its output is closed. Only the start hook starts it.
func serviceCharm(t *testing.T) string {
	return testcharm.Named("service").With(testcharm.Files{
		"config.yaml":   "options: {greeting: {type: string, default: none}}\n",
		"hooks/install": "#!/bin/sh -e\necho install >>ran\nstate-set mark=kept\n",
		"hooks/start": `#!/bin/sh -e
echo start >>ran
touch wanted
exec 9>workload
flock 9
while [ -e wanted ] && echo serving; do sleep 0.2; done &
`,
		"hooks/config-changed": `#!/bin/sh -e
flock -n workload true && workload=down || workload=up
status-set active "$(config-get greeting): ran $(xargs <ran); workload $workload; state $(state-get mark); leads $(is-leader)"
`,
		"hooks/stop": "#!/bin/sh\nrm -f wanted\n",
	}).Archive(t)
}

// wantServiceUndisturbed has the unit run a hook, which must find its state and its first workload.
func wantServiceUndisturbed(t *testing.T, c *harness.Cluster, greeting string) {
	t.Helper()
	c.MustRun(t, "config", "service", "greeting="+greeting, "--wait")
	says(t, c.ModelStatus(t, "prod").Unit("service/0").Workload.Message, greeting+": ran install start; workload up; state kept; leads True")
}
