package statuscmd

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mattn/go-runewidth"

	"github.com/muster-ha/muster/agent/api/musterv1"
)

// site has 200 machines and their units. Most are well, 50 wait for one reason, some are down and one has failed.
func site(t *testing.T) report {
	r := sample(t)
	web := &musterv1.Application{Name: "web", Status: &musterv1.WorkloadStatus{State: musterv1.WorkloadState_WORKLOAD_STATE_ACTIVE}}
	r.Machines, r.Applications = nil, []*musterv1.Application{web}
	for n := range 200 {
		id := fmt.Sprint(n)
		m := &musterv1.Machine{
			Id: id, Label: "web", Base: "ubuntu@24.04", Addresses: []string{fmt.Sprint("10.100.100.", n)},
			Agent: &musterv1.AgentStatus{State: musterv1.AgentState_AGENT_STATE_STARTED},
			Instance: &musterv1.InstanceStatus{
				State: musterv1.InstanceState_INSTANCE_STATE_RUNNING, Message: "Deployed", DisplayName: fmt.Sprintf("web-r%d-%03d", n%3, n), Zone: fmt.Sprint("r", n%3),
			},
		}
		unit := &musterv1.Unit{
			Name: "web/" + id, Machine: id, Leader: n == 0, Address: m.Addresses[0], OpenPorts: []string{"80/tcp"},
			Agent:    &musterv1.UnitAgentStatus{State: musterv1.UnitAgentState_UNIT_AGENT_STATE_IDLE},
			Workload: &musterv1.WorkloadStatus{State: musterv1.WorkloadState_WORKLOAD_STATE_ACTIVE, Message: "準備完了: serving every page that it has been asked for"},
		}
		switch {
		case n >= 150:
			m.Label, m.Addresses, m.Agent.State = "ceph", nil, musterv1.AgentState_AGENT_STATE_PENDING
			m.Instance = &musterv1.InstanceStatus{State: musterv1.InstanceState_INSTANCE_STATE_PENDING, Message: "no free node has tags=ceph mem=65536M; looking again within 10s"}
			unit.Workload, unit.Agent.State = &musterv1.WorkloadStatus{State: musterv1.WorkloadState_WORKLOAD_STATE_WAITING}, musterv1.UnitAgentState_UNIT_AGENT_STATE_ALLOCATING
			unit.Waiting = "waiting for machine " + id + ": " + m.Instance.Message
		case n%20 == 7:
			m.Agent = &musterv1.AgentStatus{State: musterv1.AgentState_AGENT_STATE_DOWN, Message: "agent is not communicating with the server"}
			unit.Workload, unit.Agent.State = &musterv1.WorkloadStatus{State: musterv1.WorkloadState_WORKLOAD_STATE_UNKNOWN}, musterv1.UnitAgentState_UNIT_AGENT_STATE_LOST
			unit.Waiting = "waiting for the agent of machine " + id + ", which is down"
		case n == 99:
			unit.Workload = &musterv1.WorkloadStatus{State: musterv1.WorkloadState_WORKLOAD_STATE_ERROR, Message: `hook failed: "install"`}
			unit.Waiting = `hook failed: "install" (exit code 1); the next try is at 10:00:05 UTC. To try it now: muster resolved -m shop web/99`
		}
		r.Machines, web.Units = append(r.Machines, m), append(web.Units, unit)
	}
	return r
}

func TestALargeSiteOnATerminal(t *testing.T) {
	r := site(t)
	r.width = 80
	golden(t, "site-tabular", writeStatusTables, r)
	golden(t, "site-summary", writeSummary, r)
}

func TestNoLineIsWiderThanTheTerminal(t *testing.T) {
	for _, r := range []report{site(t), sample(t), reportFrom(t, "applications-response.json"), reportFrom(t, "relations-response.json")} {
		r.allRelations = true
		for r.width = 40; r.width <= 160; r.width += 5 {
			for _, format := range []string{"tabular", "summary"} {
				var text strings.Builder
				if err := statusFormats()[format](&text, r); err != nil {
					t.Fatal(err)
				}
				for line := range strings.Lines(text.String()) {
					if runewidth.StringWidth(strings.TrimSuffix(line, "\n")) > r.width {
						t.Fatalf("%s at %d columns has %q", format, r.width, line)
					}
				}
			}
		}
	}
}

func TestAPipeGetsEveryRowInOrder(t *testing.T) {
	var text strings.Builder
	if err := writeMachineTable(&text, site(t)); err != nil {
		t.Fatal(err)
	}
	rows := strings.Split(strings.TrimSpace(text.String()), "\n")[1:]
	for n, row := range rows {
		if len(rows) != 200 || !strings.HasPrefix(row, fmt.Sprint(n, " ")) {
			t.Fatalf("row %d of %d is %q", n, len(rows), row)
		}
	}
}
