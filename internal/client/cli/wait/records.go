package wait

import (
	"cmp"
	"slices"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/client/cli/wait/internal/query"
)

// These functions say what a query can ask about.

func lifeOf(life musterv1.Life) query.Text { return query.Text(cmp.Or(describe.Life(life), "alive")) }

func machineRecord(m *musterv1.Machine) query.Record {
	return query.Record{
		"id":              query.Text(m.GetId()),
		"life":            lifeOf(m.GetLife()),
		"status":          query.Text(describe.Agent(m)),
		"instance-status": query.Text(describe.Instance(m)),
		"instance-id":     query.Text(m.GetInstance().GetId()),
		"base":            query.Text(m.GetBase()),
		"zone":            query.Text(m.GetInstance().GetZone()),
		"label":           query.Text(m.GetLabel()),
		"vote":            query.Text(describe.Vote(m)),
	}
}

func machineList(machines []*musterv1.Machine) query.List {
	return lists.Map(machines, machineRecord)
}

func modelRecord(status *musterv1.StatusResponse) query.Record {
	model := status.GetModel()
	return query.Record{
		"name":          query.Text(model.GetName()),
		"life":          lifeOf(model.GetLife()),
		"status":        query.Text(describe.ModelStatus(model)),
		"is-controller": query.Bool(model.GetIsController()),
		"machines":      machineList(status.GetMachines()),
	}
}

func controllerRecord(cluster *musterv1.GetControllerResponse) query.Record {
	state, verdict := query.Text("available"), judgeHA(nil, cluster)
	switch machines := cluster.GetMachines(); {
	case cluster.GetDestroying():
		state = "destroying"
	case verdict.has(Failed) || slices.ContainsFunc(machines, isDown):
		state = "degraded"
	case verdict.has(Waiting) || slices.ContainsFunc(machines, isLeaving):
		state = "changing"
	}
	var leader query.Text
	for _, m := range cluster.GetMachines() {
		if m.GetController().GetLeader() {
			leader = query.Text(m.GetId())
		}
	}
	return query.Record{
		"status":        state,
		"version":       query.Text(cluster.GetVersion()),
		"leader":        leader,
		"voters":        query.Number(countVoters(cluster)),
		"wanted-voters": query.Number(cluster.GetWantedVoters()),
		"machines":      machineList(cluster.GetMachines()),
	}
}
