package guides

import (
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/balanced"
	"github.com/muster-ha/muster/acceptancetests/harness"
)

func TestRelatingTheExampleCharms(t *testing.T) {
	t.Parallel()
	c := harness.New(t).Bootstrap(t, "local", "relating")
	site, examples := balanced.Site{Cluster: c, Model: "controller"}, inCheckout(t, "docs/examples")
	c.MustRun(t, "deploy", examples+"/hello", "-n", "2")
	c.MustRun(t, "deploy", examples+"/balancer", "--to", "0")
	saysInOrder(t, c.MustFail(t, "deploy", examples+"/vitals", "-n", "1").Stderr, "subordinate")
	saysInOrder(t, c.MustRun(t, "deploy", examples+"/vitals", "--wait").Stderr, "muster integrate vitals")

	saysInOrder(t, c.MustRun(t, "integrate", "balancer", "hello", "--wait").Stderr, `added relation 0 \(hello:website balancer:backend\)`)
	saysInOrder(t, c.MustRun(t, "relate", "hello:website", "balancer").Stderr, "nothing changed")
	saysInOrder(t, c.MustRun(t, "add-relation", "vitals", "hello", "--wait").Stderr, `unit vitals/\d: active`)
	site.Check(t, "hello/0", "hello/1")

	// What the commands show.
	saysInOrder(t, c.MustRun(t, "expose", "hello", "--endpoints", "website", "--to-cidrs", "10.0.0.0/24").Stderr, "no firewall")
	saysInOrder(t, c.MustRun(t, "show-application", "hello", "vitals").Stdout,
		"principal: true", "exposed: true", `website:\s+expose-to-cidrs:\s+- 10.0.0.0/24`, "principal: false")
	saysInOrder(t, c.MustRun(t, "status", "hello/1", "--format", "yaml").Stdout, "exposed: true", `website:\s+- related-application: balancer`,
		"hello/1:", `subordinates:\s+vitals/\d:`, `subordinate-to:\s+- hello`)
	c.MustRun(t, "unexpose", "hello")
	saysInOrder(t, c.MustRun(t, "status", "hello", "--integrations").Stdout, `\nhello .* no `, "Integration provider")
	shown := c.MustRun(t, "show-unit", "balancer/0", "--endpoint", "backend", "--related-unit", "hello/1").Stdout
	saysInOrder(t, shown, "relation-id: 0", "endpoint: backend", "related-endpoint: website", "application-data: {}", `related-units:\s+hello/1:\s+in-scope: true`, `port: "8420"`)
	saysInOrder(t, c.MustFail(t, "show-unit", "balancer/0", "--endpoint", "backned").Stderr, `no endpoint "backned"; it has backend`)
	saysInOrder(t, c.MustRun(t, "remove-application", "hello", "--dry-run").Stdout, `vitals/\d, a subordinate of hello/\d`, "will remove relation hello:website balancer:backend")

	// A change of config reaches the balancer before the wait ends.
	site.Change(t, "config", "hello", "port=8421")
	site.Check(t, "hello/0", "hello/1")

	// A related unit whose machine is down does not hold up the balancer's own change.
	down := c.Status(t).Unit("hello/1").Machine
	c.Node(t, down).PowerCut(t)
	c.WaitForAgents(t, "down", down)
	saysInOrder(t, site.Change(t, "trust", "balancer").Stderr, "unit hello/1: not waited for, since its machine is down")
	site.Change(t, "remove-unit", "hello/1", "--no-prompt")
	if listed := site.Backends(t); !slices.Equal(listed, []string{"hello/0"}) {
		t.Errorf("the balancer lists %v", listed)
	}

	saysInOrder(t, c.MustRun(t, "remove-relation", "hello", "vitals", "--wait").Stderr, `removing subordinate unit vitals/\d`)
	c.MustRun(t, "remove-relation", "0", "--wait")
	if status := c.MustRun(t, "status", "--relations").Stdout; len(site.Backends(t)) > 0 || strings.Contains(status, "vitals/") || strings.Contains(status, "Integration") {
		t.Errorf("the balancer lists %v, and the status is:\n%s", site.Backends(t), status)
	}
}
