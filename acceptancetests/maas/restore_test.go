package maas

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/internal/runbook"
	"github.com/muster-ha/muster/acceptancetests/maassim"
	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

func TestRestoreAndRecoveryOnMAAS(t *testing.T) {
	t.Parallel()
	s := newSite(t, maassim.Config{Inventory: inventory(t, "three-nodes")})
	s.shortenDoubt(t)
	s.bootstrap(t, "--to", "node-a", "--config", calmElections)
	s.MustRun(t, "add-machine", "node-b", "--wait")
	leaving := s.Node(t, "1")
	harness.Eventually(t, "the agent to listen for redirects", func() error { return agentConfig(t, leaving).listens() })
	backup := filepath.Join(s.Home, "prod.tar.age")
	restore := []string{"restore-backup", backup, "--no-prompt", "--to", "node-c", "--passphrase-file", s.file(t, "passphrase", "a few words\r\n")}
	revokeKey := func() string {
		s.revoked = append(s.revoked, s.sim.APIKey(maassim.DefaultUser))
		return s.sim.ReplaceKey(maassim.DefaultUser)
	}
	const restored = "102"

	step(t, "a backup catches a removal under way", func(t *testing.T) {
		says(t, s.MustFail(t, "create-backup", "--passphrase").Stderr, "no terminal", "--passphrase-file")
		says(t, s.MustFail(t, "create-backup", "--passphrase-file", s.file(t, "empty", "\n")).Stderr, "has no passphrase")
		controller := s.Node(t, "0")
		leaving.Freeze(t)
		s.MustRun(t, "remove-machine", "1", "--no-prompt")
		s.MustRun(t, "create-backup", "--filename", backup, "--passphrase-file", s.file(t, "same", "a few words"))
		controller.PowerCut(t)
		leaving.PowerCut(t)
	})
	step(t, "a restore needs the passphrase, and a key that works", func(t *testing.T) {
		says(t, s.MustFail(t, "restore-backup", backup, "--passphrase-file", s.file(t, "wrong", "other words")).Stderr, "does not open this backup")
		fresh := strings.Replace(read(t, s.credentialsFile(t, revokeKey())), "muster:", "fresh:", 1)
		says(t, s.MustFail(t, restore...).Stderr, "the API key was refused", "--credential")
		s.sim.wantOwned(t, "node-a", "node-b")

		s.MustRun(t, "add-credential", "maas", "-f", s.file(t, "fresh.yaml", fresh), "--client")
		says(t, s.MustRun(t, append(restore, "--credential", "fresh")...).Stderr, "machine 1 (", ") of model controller was being added or removed, and is held")
		s.WaitForControllers(t, restored)
		s.sim.wantOwned(t, "node-a", "node-b", "node-c")
	})
	step(t, "the held removal does not reach the agent until an operator repeats it", func(t *testing.T) {
		beforeRestore := agentConfig(t, leaving)
		leaving.PowerOn(t)
		machine := s.WaitForAgents(t, "started", "1").Machines["1"]
		equal(t, "life", machine.Agent.Life, "dying")
		says(t, machine.Instance.Message, "held since a restore")
		harness.Eventually(t, "the agent to renew its certificate", func() error {
			if agentConfig(t, leaving).Certificate == beforeRestore.Certificate {
				return errors.New("it has the old one")
			}
			return nil
		})
		for certificate, agent := range map[string]agentFile{"old": beforeRestore, "new": agentConfig(t, leaving)} {
			equal(t, "the life told to the "+certificate+" certificate", agent.assignment(t, s).GetLife(), musterv1.Life_LIFE_ALIVE)
		}
		s.sim.wantOwned(t, "node-a", "node-b", "node-c")

		s.remove(t, "1")
		s.MustRun(t, "remove-machine", "0", "--force", "--no-prompt", "--wait")
		s.sim.wantOwned(t, "node-c")
	})

	controller := s.Node(t, restored)
	octets := netip.MustParseAddr(s.Status(t).Machines[restored].Addresses[0]).As4()
	octets[3] ^= 0x80
	moved := netip.AddrFrom4(octets).String()
	var key string
	step(t, "a recovery takes an operator's word for what the cloud cannot say", func(t *testing.T) {
		controller.PowerCut(t)
		key = revokeKey()
		for refusal, flags := range map[string][]string{
			"add --generation 3":               nil,
			"generation 2 has been used":       {"--generation", "2"},
			"generation 3333 is too far ahead": {"--generation", "3333"},
			"is not a machine's address":       {"--address", "0.0.0.0"},
		} {
			result := runbook.Musterd(t, "y\n", append([]string{"recover", "--data-dir", controller.Dir}, flags...)...)
			equal(t, "exit code", result.Code, 1)
			says(t, result.Stderr, refusal)
		}
		result := runbook.Musterd(t, "", "recover", "--data-dir", controller.Dir, "--generation", "3", "--address", moved, "--no-prompt")
		says(t, result.Output(), "as generation 3", "muster reconnect "+moved, "Recovered")
		controller.PowerOn(t)
		harness.Eventually(t, "the controller to answer", func() error {
			_, err := s.Dial(t, moved+":17070").Controller().GetController(harness.Context(t), &musterv1.GetControllerRequest{})
			return err
		})
		s.MustRun(t, "reconnect", moved)
	})
	step(t, "and keeps that address while MAAS shows the old one", func(t *testing.T) {
		s.MustRun(t, "update-credential", "maas", "-f", s.file(t, "fresh.yaml", strings.Replace(read(t, s.credentialsFile(t, key)), "muster:", "fresh:", 1)))
		// Only a listing, which shows the old address too, can tell that the node is broken.
		must(t, s.sim.Operator.SetStatus("node-c", maassim.Broken))
		s.WaitFor(t, "the controller's node to be listed", func(status harness.Status) error {
			if instance := status.Machines[restored].Instance; instance.Current != "error" {
				return fmt.Errorf("it is %+v", instance)
			}
			return nil
		})
		must(t, s.sim.Operator.SetStatus("node-c", maassim.Deployed))
		wantSet(t, "API addresses", s.Show(t).Details.APIEndpoints, moved+":17070")
	})
	step(t, "no free node is taken while an old release could land on it", func(t *testing.T) {
		// Its controller was down when it was removed.
		says(t, s.MustRun(t, "unquarantine", "node-a").Output(), "may be taken again")
		// The recovery could not ask the cloud which numbers were used, and skipped some.
		s.MustRun(t, "add-machine", "node-a")
		s.WaitFor(t, "the machine to say why it waits", func(status harness.Status) error {
			if message := status.Machines["203"].Instance.Message; !strings.Contains(message, "no free node is taken for 1m31s") {
				return errors.New(message)
			}
			return nil
		})
		s.sim.wantOwned(t, "node-c")
	})
}

// agentFile is part of an agent's config.
type agentFile struct {
	CACert      string   `json:"ca-cert"`
	Certificate string   `json:"certificate"`
	Key         string   `json:"key"`
	Redirect    []string `json:"redirect-addresses"`
}

func agentConfig(t *testing.T, node harness.Node) (config agentFile) {
	t.Helper()
	must(t, json.Unmarshal([]byte(read(t, filepath.Join(node.Dir, "agent.json"))), &config))
	return config
}

func (f agentFile) listens() error {
	if len(f.Redirect) == 0 {
		return errors.New("it has no address to listen on")
	}
	return nil
}

// assignment returns what the controller tells this agent.
func (f agentFile) assignment(t *testing.T, s *site) *musterv1.AttachResponse {
	t.Helper()
	certificate, err := tls.X509KeyPair([]byte(f.Certificate), []byte(f.Key))
	must(t, err)
	client, err := api.New(api.Config{
		Addresses: s.Show(t).Details.APIEndpoints, CACert: f.CACert, Certificate: func() (*tls.Certificate, error) { return &certificate, nil },
	})
	must(t, err)
	defer client.Close()
	stream, err := client.Agent().Attach(harness.Context(t), &musterv1.AttachRequest{})
	must(t, err)
	defer func() { _ = stream.Close() }()
	if !stream.Receive() {
		t.Fatalf("it is told nothing: %v", stream.Err())
	}
	return stream.Msg()
}
