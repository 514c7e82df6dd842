package trust

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

func expiryOf(p papers) time.Time { return p.keyPair().Leaf.NotAfter }

func awaitExpiry(t *testing.T, held ...papers) {
	t.Helper()
	harness.Eventually(t, "the certificates to expire", func() error {
		for _, p := range held {
			if left := time.Until(expiryOf(p)); left >= 0 {
				return fmt.Errorf("one has %s left", left)
			}
		}
		return nil
	})
}

func TestCertificatesRenewThemselves(t *testing.T) {
	t.Parallel()
	c := harness.New(t).Bootstrap(t, "local", "renewal")
	c.MustRun(t, "enable-ha", "--wait")
	c.MustRun(t, "controller-config", "certificate-lifetime=8s")
	c.MustRun(t, "add-machine", "-n", "2", "--wait")
	ours := adminPapers(t, c)
	nodes := map[string]harness.Node{}
	for _, id := range []string{"0", "1", "2", "3", "4"} {
		nodes[id] = c.Node(t, id)
	}
	renewedAfter := func(id string, old papers) {
		t.Helper()
		harness.Eventually(t, "machine "+id+" to hold a new, short certificate", func() error {
			if expires := expiryOf(agentPapers(t, nodes[id])); expires.Equal(expiryOf(old)) || time.Until(expires) > 8*time.Second {
				return fmt.Errorf("it expires at %v", expires)
			}
			return nil
		})
	}

	// Machine 4 is removed while it is off, and is left its folder.
	nodes["4"].PowerCut(t)
	removed, first := agentPapers(t, nodes["4"]), agentPapers(t, nodes["3"])
	c.MustRun(t, "remove-machine", "4", "--force", "--keep-instance", "--no-prompt", "--wait")
	for _, id := range []string{"0", "1", "2", "3"} {
		renewedAfter(id, first)
	}

	held := []papers{removed}
	for _, id := range []string{"0", "1", "2", "3"} {
		nodes[id].PowerCut(t)
		held = append(held, agentPapers(t, nodes[id]))
	}
	awaitExpiry(t, held...)
	for _, id := range []string{"0", "1", "2"} {
		nodes[id].PowerOn(t)
	}
	// The rest of the test should not race with expiry.
	harness.Eventually(t, "the controllers to find each other", func() error {
		if result := c.Run(t, "controller-config", "certificate-lifetime=1h"); result.Code != 0 {
			return fmt.Errorf("%s", result)
		}
		return nil
	})
	c.WaitForControllers(t, "0", "1", "2")
	ours.Addresses = agentPapers(t, nodes["0"]).Addresses

	expired := ours.as(agentPapers(t, nodes["3"]))
	harness.Eventually(t, "the controller to serve", func() error {
		return holds(string(expired.call(t, "AgentService/Renew", "{}").Code), string(succeeded))
	})
	for name, row := range methods {
		if row.audience == anybody || name == "AgentService/Renew" {
			continue
		}
		if got := expired.call(t, name, "{}"); got.Code != unauthenticated && got.Code != denied {
			t.Errorf("%s with an expired certificate: got %v", name, got)
		}
	}
	ours.as(removed).call(t, "AgentService/Renew", "{}").want(t, "renewing a removed machine's certificate", denied)
	var renewed papers
	got := expired.call(t, "AgentService/Renew", fmt.Sprintf(`{"member": %q}`, held[1].keyPair().Leaf.URIs[0].Query().Get("member")))
	if err := json.Unmarshal([]byte(got.body), &renewed); err != nil {
		t.Fatal(got)
	}
	if renewed.Key = held[4].Key; renewed.keyPair().Leaf.URIs[0].Query().Get("member") != "" {
		t.Error("an expired certificate was traded for a controller's")
	}

	nodes["3"].PowerOn(t)
	harness.Eventually(t, "machine 3 to renew", func() error {
		if left := time.Until(expiryOf(agentPapers(t, nodes["3"]))); left < time.Minute {
			return fmt.Errorf("its certificate has %s left", left)
		}
		return nil
	})
	c.WaitForAgents(t, "started", "3")
	nodes["4"].PowerOn(t)
	harness.Eventually(t, "the removed machine to erase its key", func() error {
		if _, err := os.Stat(filepath.Join(nodes["4"].Dir, "agent.json")); !os.IsNotExist(err) {
			return fmt.Errorf("its config is there:\n%s", nodes["4"].Log())
		}
		return nil
	})
	nodes["4"].Scrap(t)

	c.MustRun(t, "renew-certificate")
	if adminPapers(t, c).Certificate == ours.Certificate {
		t.Error("renew-certificate left the old certificate")
	}
	c.Status(t)
}
