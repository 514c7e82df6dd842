package statuscmd

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster-ha/muster/agent/api/musterv1"
)

func TestInventoryHoldsOnlyUsableMachinesAndNoTemplates(t *testing.T) {
	machine := func(id string, state musterv1.AgentState) *musterv1.Machine {
		return &musterv1.Machine{Id: id, Life: musterv1.Life_LIFE_ALIVE, Agent: &musterv1.AgentStatus{State: state}, Addresses: []string{"192.0.2.1"}}
	}
	tagged, enlisted := machine("0/lxd/1", musterv1.AgentState_AGENT_STATE_STARTED), machine("1", musterv1.AgentState_AGENT_STATE_DOWN)
	tagged.Label, tagged.Instance = "no", &musterv1.InstanceStatus{Zone: "az-1", Tags: []string{"{{x}}"}}
	enlisted.Placement = "ssh:ops@host:2200"
	var got strings.Builder
	err := writeInventory(&got, report{sshPort: 22, StatusResponse: &musterv1.StatusResponse{
		Model:    &musterv1.ModelInfo{Name: "web"},
		Machines: []*musterv1.Machine{tagged, enlisted, machine("2", musterv1.AgentState_AGENT_STATE_PENDING)},
	}})
	const want = `all:
  hosts:
    web-0-lxd-1:
      ansible_host: 192.0.2.1
      ansible_user: ubuntu
      muster_model: web
      muster_machine: 0/lxd/1
      muster_label: "no"
    web-1:
      ansible_host: 192.0.2.1
      ansible_user: ops
      ansible_port: 2200
      muster_model: web
      muster_machine: "1"
  children:
    label_no:
      hosts:
        web-0-lxd-1: {}
    tag___x__:
      hosts:
        web-0-lxd-1: {}
    zone_az_1:
      hosts:
        web-0-lxd-1: {}
`
	if diff := cmp.Diff(want, got.String()); diff != "" || err != nil {
		t.Fatalf("%v\n%s", err, diff)
	}
}

// A placement leaves out port 22, and the model's ssh-port does not apply to a manual host.
func TestInventoryKeepsAManualHostOnTheUsualPort(t *testing.T) {
	for placement, want := range map[string]int{"": 2222, "ssh:ops@host": 22, "ssh:ops@host:2200": 2200} {
		if _, port := login(&musterv1.Machine{Placement: placement}, 2222); port != want {
			t.Errorf("placement %q: got port %d, want %d", placement, port, want)
		}
	}
}
