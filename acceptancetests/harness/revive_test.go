package harness

import (
	"testing"

	"github.com/muster-ha/muster/agent/api/musterv1"
)

func TestARevivedClusterAnswersAtOnce(t *testing.T) {
	c := New(t).Bootstrap(t, "local", "revived")
	c.MustRun(t, "enable-ha", "--wait")
	if !c.inService(t) {
		t.Fatal("a running cluster is not in service")
	}
	client, lost := c.Dial(t), []Node{c.Node(t, "1"), c.Node(t, "2")}
	for _, node := range lost {
		node.PowerCut(t)
	}
	// The first call outlasts the survivor's lead, and the second its patience.
	for range 2 {
		c.MustFail(t, "model-config", "provisioning-retries=1")
	}

	c.revive(t)
	if _, err := client.Controller().GetController(Context(t), &musterv1.GetControllerRequest{}); err != nil {
		t.Error(err)
	}
}
