package trust

import (
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

// testLimits needs the token of a machine that is booting.
func testLimits(t *testing.T, c *harness.Cluster, token papers) {
	ours := adminPapers(t, c)
	huge := `{"model": "` + strings.Repeat("x", 1<<20) + `"}`
	tooBig := ours.as(ours).call(t, "MachineService/Status", huge).want(t, "a huge request", exhausted)
	ours.as(ours).call(t, "MachineService/WatchMachines", huge).want(t, "a huge request for a stream", exhausted)
	ours.as(ours).call(t, "MachineService/AddMachines", `{"model": "controller", "count": 1001, "dryRun": true}`).want(t, "too many machines", invalid)
	if err := errors.Join(
		holds(tooBig.Message, "1 MiB"),
		holds(c.MustFail(t, "add-machine", "-n", "1001").Stderr, "1000"),
		holds(c.MustFail(t, "enable-ha", "-n", "9").Stderr, "7"),
	); err != nil {
		t.Error(err)
	}

	late, _ := addBooting(t, c)
	c.MustRun(t, "controller-config", "agent-ratelimit-max=1", "agent-ratelimit-rate=1m")
	joiner := newNewcomer()
	for range 3 {
		joiner.join(t, ours.as(papers{})).want(t, "joining with no token", unauthenticated)
		joiner.join(t, ours.as(papers{Token: token.Token + "0"})).want(t, "joining with a forged token", unauthenticated)
	}
	joiner.join(t, ours.as(token)).want(t, "the first good join", succeeded)
	limited := joiner.join(t, ours.as(token)).want(t, "the second", exhausted)
	if seconds, _ := strconv.Atoi(limited.header.Get("Retry-After")); seconds < 1 || seconds > 60 {
		t.Errorf("Retry-After is %q", limited.header.Get("Retry-After"))
	}

	// A new rate comes with a full bucket, which the test empties ahead of a real agent.
	c.MustRun(t, "controller-config", "agent-ratelimit-rate=4s")
	joiner.join(t, ours.as(token)).want(t, "a join at the new rate", succeeded)
	c.FinishBoot(t, late)
}
