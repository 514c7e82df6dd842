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

func unitRecord(application *musterv1.Application, unit *musterv1.Unit, machines map[string]*musterv1.Machine) query.Record {
	return query.Record{
		"name":             query.Text(unit.GetName()),
		"application":      query.Text(application.GetName()),
		"life":             lifeOf(unit.GetLife()),
		"base":             query.Text(cmp.Or(machines[unit.GetMachine()].GetBase(), application.GetBase())),
		"charm-url":        query.Text(cmp.Or(unit.GetUpgradingFrom(), application.GetCharm().GetUrl())),
		"public-address":   query.Text(unit.GetAddress()),
		"private-address":  query.Text(unit.GetAddress()),
		"machine-id":       query.Text(unit.GetMachine()),
		"principal":        query.Text(unit.GetPrincipal()),
		"subordinate":      query.Bool(unit.GetPrincipal() != ""),
		"workload-status":  query.Text(describe.Workload(unit.GetWorkload())),
		"workload-message": query.Text(unit.GetWorkload().GetMessage()),
		"agent-status":     query.Text(describe.UnitAgent(unit.GetAgent())),
		"leader":           query.Bool(unit.GetLeader()),
		"settled":          query.Bool(unit.GetSettled()),
		"machines":         machinesOf(machines, unit),
	}
}

func unitList(application *musterv1.Application, machines map[string]*musterv1.Machine) query.List {
	return lists.Map(application.GetUnits(), func(unit *musterv1.Unit) query.Record { return unitRecord(application, unit, machines) })
}

func machinesOf(machines map[string]*musterv1.Machine, units ...*musterv1.Unit) (list query.List) {
	for _, id := range machineIDs(units) {
		if m, found := machines[id]; found {
			list = append(list, machineRecord(m))
		}
	}
	return list
}

func machineIDs(units []*musterv1.Unit) []string {
	return slices.Compact(slices.Sorted(slices.Values(lists.Map(units, (*musterv1.Unit).GetMachine))))
}

func applicationRecord(application *musterv1.Application, machines map[string]*musterv1.Machine) query.Record {
	return query.Record{
		"name":             query.Text(application.GetName()),
		"life":             lifeOf(application.GetLife()),
		"status":           query.Text(describe.Workload(application.GetStatus())),
		"charm-url":        query.Text(application.GetCharm().GetUrl()),
		"workload-version": query.Text(application.GetVersion()),
		"exposed":          query.Bool(application.GetExposed()),
		"subordinate":      query.Bool(application.GetSubordinate()),
		"min-units":        query.Number(0),
		"units":            unitList(application, machines),
		"machines":         machinesOf(machines, application.GetUnits()...),
	}
}

// sampleModel has one of everything, so that each name in a query can be checked.
func sampleModel() *musterv1.StatusResponse {
	return &musterv1.StatusResponse{Machines: []*musterv1.Machine{{}}, Applications: []*musterv1.Application{{Units: []*musterv1.Unit{{}}}}}
}

func modelRecord(status *musterv1.StatusResponse) query.Record {
	model, machines := status.GetModel(), describe.ByID(status.GetMachines())
	var applications, units query.List
	for _, application := range status.GetApplications() {
		applications = append(applications, applicationRecord(application, machines))
		units = append(units, unitList(application, machines)...)
	}
	return query.Record{
		"name":          query.Text(model.GetName()),
		"life":          lifeOf(model.GetLife()),
		"status":        query.Text(describe.ModelStatus(model)),
		"is-controller": query.Bool(model.GetIsController()),
		"machines":      machineList(status.GetMachines()),
		"applications":  applications,
		"units":         units,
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
