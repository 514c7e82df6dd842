package status

import (
	"strings"
	"testing"

	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/declaration"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

type change func(*domain.Provisioning)

// machine returns machine 4, as it is after add-machine and some changes.
func machine(changes ...change) domain.Provisioning {
	key := domain.MachineKey{ID: "4"}
	p := domain.Provisioning{Key: key, Machine: &domain.Machine{Key: key, Life: domain.Alive}}
	for _, apply := range changes {
		apply(&p)
	}
	return p
}

func attempt(phase domain.Phase, state plugins.State) change {
	return func(p *domain.Provisioning) {
		p.Machine.Claim = "claim"
		p.Attempts = []domain.Attempt{{Claim: "claim", Number: 1, Phase: phase, Instance: plugins.Instance{ID: "i-1", Name: "node1", State: state}}}
	}
}

func started(p *domain.Provisioning) {
	attempt(domain.Joined, plugins.StateRunning)(p)
	p.Machine.Agent = &domain.Agent{Version: "1.0.0"}
}

func failed(p *domain.Provisioning) {
	failure := &domain.Failure{Message: "it did not boot."}
	p.Machine.Obstacle, p.Machine.Failures = failure, 1
	p.Attempts = []domain.Attempt{{Claim: "old", Phase: domain.Released, Failure: failure}}
}

func life(life domain.Life) change { return func(p *domain.Provisioning) { p.Machine.Life = life } }

func view(agents presence.State) View {
	return View{
		Controllers: domain.Controllers{Cluster: domain.Cluster{Version: "1.0.0", ControllerModel: "controller"}},
		Model:       domain.Model{UUID: "prod", Name: "prod"},
		Settings:    config.ModelSettings{ProvisioningRetries: 3},
		Presence:    presence.Snapshot{Otherwise: agents},
	}
}

func TestInstanceStatus(t *testing.T) {
	halted := func(p *domain.Provisioning) { p.Machine.Halted = true }
	lost := func(p *domain.Provisioning) { p.Attempts[0].Lost = true }
	kept := func(p *domain.Provisioning) { p.Machine.KeepInstance = true }
	for name, test := range map[string]struct {
		machine domain.Provisioning
		want    string
	}{
		"new":           {machine(), "PENDING: choosing an instance"},
		"acquired":      {machine(attempt(domain.Acquired, plugins.StateHeld)), "ALLOCATING: starting node1"},
		"booted":        {machine(attempt(domain.Booting, plugins.StateRunning)), "RUNNING: waiting for the agent to join"},
		"to be retried": {machine(failed), "PROVISIONING_ERROR: it did not boot; retry 1 of 3 follows within " + domain.RetryDelay(1).String()},
		"given up":      {machine(failed, halted), "PROVISIONING_ERROR: it did not boot; muster has given up. To try again: muster retry-provisioning -m prod 4"},
		"started":       {machine(started), "RUNNING: "},
		"lost":          {machine(started, lost), "ERROR: the cloud no longer shows the instance as this machine's"},
		"removed early": {machine(life(domain.Dying)), "PENDING: being removed"},
		"dead":          {machine(started, life(domain.Dead)), "RELEASING: releasing"},
		"dead and kept": {machine(started, life(domain.Dead), kept), "RELEASING: keeping the instance"},
	} {
		instance := view(presence.Attached).Machine(test.machine).GetInstance()
		if got := strings.TrimPrefix(instance.GetState().String(), "INSTANCE_STATE_") + ": " + instance.GetMessage(); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestAgentStatus(t *testing.T) {
	older := func(p *domain.Provisioning) { p.Machine.Agent.Version = "0.9.0" }
	for name, test := range map[string]struct {
		machine  domain.Provisioning
		presence presence.State
		want     string
	}{
		"never started":              {machine(), presence.Absent, "PENDING: "},
		"attached":                   {machine(started), presence.Attached, "STARTED: "},
		"expected after an election": {machine(started), presence.Expected, "STARTED: "},
		"absent":                     {machine(started), presence.Absent, "DOWN: agent is not communicating with the server"},
		"dying":                      {machine(started, life(domain.Dying)), presence.Attached, "STARTED: waiting for the agent to stop, or to be seen down"},
		"dead":                       {machine(started, life(domain.Dead)), presence.Absent, "STOPPED: "},
		"behind":                     {machine(started, older), presence.Attached, "STARTED: upgrading from 0.9.0 to 1.0.0"},
	} {
		agent := view(test.presence).Machine(test.machine).GetAgent()
		if got := strings.TrimPrefix(agent.GetState().String(), "AGENT_STATE_") + ": " + agent.GetMessage(); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

// After a restore every agent is missing for a while, the healthy ones too.
func TestPruneTakesOnlyAnAbsentAgentForUnhealthy(t *testing.T) {
	for state, want := range map[presence.State]declaration.Health{
		presence.Attached: declaration.Healthy,
		presence.Expected: declaration.Undecided,
		presence.Missing:  declaration.Undecided,
		presence.Absent:   declaration.Unhealthy,
	} {
		if got := view(state).HealthOf(machine(started)); got != want {
			t.Errorf("%s: got %v, want %v", state, got, want)
		}
	}
}
