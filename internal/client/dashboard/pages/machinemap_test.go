package pages

import (
	"slices"
	"testing"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
)

func TestALargeZoneLooksAsWellAsItIs(t *testing.T) {
	const total, room = 3000, 500
	running := &musterv1.InstanceStatus{State: musterv1.InstanceState_INSTANCE_STATE_RUNNING}
	up := &musterv1.Machine{Instance: running, Agent: &musterv1.AgentStatus{State: musterv1.AgentState_AGENT_STATE_STARTED}}
	down := &musterv1.Machine{Instance: running, Agent: &musterv1.AgentStatus{State: musterv1.AgentState_AGENT_STATE_DOWN}}
	for failed, want := range map[int]int{0: 0, 1: 1, 25: 25, 100: fewestCells, 900: 150, total: room} {
		machines := slices.Concat(slices.Repeat([]*musterv1.Machine{up}, total-failed), slices.Repeat([]*musterv1.Machine{down}, failed))
		drawn, rest := inProportion(machines, room)
		red := len(lists.Filter(drawn, func(m *musterv1.Machine) bool { return m == down }))
		if red != want || len(drawn) != room || len(rest) != total-room {
			t.Errorf("with %d down, %d of %d cells are, and %d machines have none; want %d of %d", failed, red, len(drawn), len(rest), want, room)
		}
	}
}
