package status

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
)

// History returns a machine's status after each stored snapshot of it and each change
// in its agent's presence, oldest first. It leaves out a status that repeats the last.
func History(model string, settings config.ModelSettings, snapshots []store.StatusSnapshot, changes []presence.Change) (entries []*musterv1.StatusLogEntry) {
	slices.SortFunc(changes, func(a, b presence.Change) int { return a.At.Compare(b.At) })
	// The present state of the cluster, such as an upgrade, says nothing of the past.
	v := View{Model: domain.Model{Name: model}, Settings: settings, Presence: presence.Snapshot{Otherwise: presence.Attached}}
	var machine domain.Provisioning
	var lastAgent, lastInstance *musterv1.StatusLogEntry
	record := func(at time.Time) {
		agent, instance := v.agentStatus(*machine.Machine), v.instanceStatus(machine, ShownAttempt(machine))
		agent.Since, instance = nil, &musterv1.InstanceStatus{State: instance.GetState(), Message: instance.GetMessage()}
		if now := (&musterv1.StatusLogEntry{Status: &musterv1.StatusLogEntry_Agent{Agent: agent}, Life: Life(machine.Machine.Life)}); !proto.Equal(now, lastAgent) {
			lastAgent = proto.CloneOf(now)
			agent.Since, entries = timestamppb.New(at), append(entries, now)
		}
		if now := (&musterv1.StatusLogEntry{Status: &musterv1.StatusLogEntry_Instance{Instance: instance}}); !proto.Equal(now, lastInstance) {
			lastInstance = proto.CloneOf(now)
			instance.Since, entries = timestamppb.New(at), append(entries, now)
		}
	}
	for len(snapshots)+len(changes) > 0 {
		snapshotIsNext := len(changes) == 0 || len(snapshots) > 0 && !snapshots[0].At.After(changes[0].At)
		if snapshotIsNext {
			machine = snapshots[0].Provisioning
			record(snapshots[0].At)
			snapshots = snapshots[1:]
			continue
		}
		if v.Presence.Otherwise = presence.Attached; changes[0].Down {
			v.Presence.Otherwise = presence.Absent
		}
		if machine.Machine != nil {
			record(changes[0].At)
		}
		changes = changes[1:]
	}
	return entries
}
