package harness

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

// Context returns a context for API calls, with a generous deadline.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

// Dial returns a Go client that acts as the sandbox's user. It starts from the
// addresses given, or else from those in the client files.
func (c *Cluster) Dial(t testing.TB, addresses ...string) *api.Client {
	t.Helper()
	path := filepath.Join(c.Data, "controllers", c.Name, "controller.json")
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var file struct {
		Addresses []string `json:"api-addresses"`
		CACert    string   `json:"ca-cert"`
		Cert      string   `json:"cert"`
		Key       string   `json:"key"`
	}
	if err := json.Unmarshal(content, &struct{ Data any }{&file}); err != nil {
		t.Fatalf("%s: %v", path, err)
	}
	certificate, err := tls.X509KeyPair([]byte(file.Cert), []byte(file.Key))
	if err != nil {
		t.Fatalf("%s: %v", path, err)
	}
	if len(addresses) == 0 {
		addresses = file.Addresses
	}
	client, err := api.New(api.Config{
		Addresses:   addresses,
		CACert:      file.CACert,
		Certificate: func() (*tls.Certificate, error) { return &certificate, nil },
	})
	if err != nil {
		t.Fatalf("%s: %v", path, err)
	}
	t.Cleanup(client.Close)
	return client
}

// WaitForControllers waits until the cluster is at rest with exactly these
// controllers: each answers, as many vote as an odd number allows, and the
// records, raft and the published addresses agree.
func (c *Cluster) WaitForControllers(t testing.TB, ids ...string) Status {
	t.Helper()
	client := c.Dial(t)
	defer client.Close()
	Eventually(t, fmt.Sprintf("controllers %v to be at rest", ids), func() error {
		controller, err := client.Controller().GetController(Context(t), &musterv1.GetControllerRequest{})
		if err != nil {
			return err
		}
		if err := atRest(controller, ids); err != nil {
			return fmt.Errorf("%w\n%v", err, controller)
		}
		return c.eachAnswers(t, controller)
	})
	return c.WaitFor(t, fmt.Sprintf("status to show controllers %v at rest", ids), func(s Status) error {
		if voters, standbys := s.WithVote("has-vote"), s.WithVote("no-vote"); len(voters) != votersFor(ids) || len(standbys) != len(ids)-len(voters) {
			return fmt.Errorf("%v vote, and %v stand by", voters, standbys)
		}
		return s.agentsAre("started", ids)
	})
}

func votersFor(ids []string) int { return len(ids) - 1 + len(ids)%2 }

// eachAnswers asks the controllers themselves, since a new leader shows one that
// is off as up until its grace period ends.
func (c *Cluster) eachAnswers(t testing.TB, controller *musterv1.GetControllerResponse) error {
	t.Helper()
	for _, machine := range controller.GetMachines() {
		client := c.Dial(t, slices.DeleteFunc(slices.Clone(controller.GetApiAddresses()), func(address string) bool {
			host, _, _ := net.SplitHostPort(address)
			return !slices.Contains(machine.GetAddresses(), host)
		})...)
		_, err := client.Controller().GetControllerConfig(Context(t), &musterv1.GetControllerConfigRequest{})
		if client.Close(); err != nil {
			return fmt.Errorf("machine %s: %w", machine.GetId(), err)
		}
	}
	return nil
}

func atRest(controller *musterv1.GetControllerResponse, ids []string) error {
	var recorded, members, voters, shownVoters, hosts []string
	for _, member := range controller.GetMembers() {
		members = append(members, member.GetMachine())
		if member.GetVoter() {
			voters = append(voters, member.GetMachine())
		}
	}
	for _, address := range controller.GetApiAddresses() {
		host, _, err := net.SplitHostPort(address)
		if err != nil {
			return err
		}
		hosts = append(hosts, host)
	}
	for _, machine := range controller.GetMachines() {
		id, role := machine.GetId(), machine.GetController()
		recorded = append(recorded, id)
		switch {
		case machine.GetLife() != musterv1.Life_LIFE_ALIVE, machine.GetAgent().GetState() != musterv1.AgentState_AGENT_STATE_STARTED:
			return fmt.Errorf("machine %s is not alive and started", id)
		case role.GetHaState() == musterv1.HAState_HA_STATE_DOWN, role.GetHaState() == musterv1.HAState_HA_STATE_PENDING:
			return fmt.Errorf("machine %s is %v", id, role.GetHaState())
		case role.GetVote() == musterv1.Vote_VOTE_HAS_VOTE:
			shownVoters = append(shownVoters, id)
		case role.GetVote() != musterv1.Vote_VOTE_NO_VOTE:
			return fmt.Errorf("machine %s is %v", id, role.GetVote())
		}
		published := len(hosts)
		hosts = slices.DeleteFunc(hosts, func(host string) bool { return slices.Contains(machine.GetAddresses(), host) })
		if len(hosts) == published {
			return fmt.Errorf("no address of machine %s is published", id)
		}
	}
	switch wantVoters := votersFor(ids); {
	case !sameItems(recorded, ids):
		return fmt.Errorf("the records name %v", recorded)
	case !sameItems(members, ids):
		return fmt.Errorf("raft names %q", members)
	case len(voters) != wantVoters:
		return fmt.Errorf("%v vote; want %d voters", voters, wantVoters)
	case !sameItems(voters, shownVoters):
		return errors.New("the records and raft differ on who votes")
	case len(hosts) > 0:
		return fmt.Errorf("%v are published, and belong to no controller", hosts)
	}
	return nil
}

func sameItems(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}
