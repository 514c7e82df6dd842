package live

import (
	"context"
	"maps"
	"slices"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/domain"
)

// Status is a model's status. After the first read, only what has changed is fetched.
func Status(model string) Query[*musterv1.StatusResponse] {
	return Query[*musterv1.StatusResponse]{
		key: "status " + model,
		schedule: schedule{concerns: inModel(model, func(changes *musterv1.ModelChanges) bool {
			return changes.GetAllMachines() || changes.GetApplications() || len(changes.GetMachines()) > 0
		})},
		read: func(ctx context.Context, conn *command.Conn, previous *musterv1.StatusResponse, news News) (*musterv1.StatusResponse, error) {
			changes := changesTo(model, news)
			if previous == nil || previous.GetStale() != nil || changes.GetAllMachines() {
				request := &musterv1.StatusRequest{Model: model}
				return command.CallOrStale(ctx, conn.Machines().Status, request, &request.AllowStale)
			}
			return readChanges(ctx, conn, previous, changes)
		},
	}
}

// mostNamed is how many changed machines are read by name. More are read faster as a whole.
const mostNamed = 1000

// changesTo sums up what the news says of one model.
func changesTo(model string, news News) *musterv1.ModelChanges {
	sum, machines := &musterv1.ModelChanges{Model: model}, map[string]bool{}
	for _, message := range news {
		sum.AllMachines = sum.AllMachines || message.GetEverything()
		if changes, found := lists.Find(message.GetModels(), func(c *musterv1.ModelChanges) bool { return c.GetModel() == model }); found {
			sum.AllMachines = sum.AllMachines || changes.GetAllMachines()
			sum.Applications = sum.Applications || changes.GetApplications()
			for _, id := range changes.GetMachines() {
				machines[id] = true
			}
		}
	}
	sum.Machines, sum.AllMachines = slices.Sorted(maps.Keys(machines)), sum.AllMachines || len(machines) > mostNamed
	return sum
}

func readChanges(ctx context.Context, conn *command.Conn, previous *musterv1.StatusResponse, changes *musterv1.ModelChanges) (*musterv1.StatusResponse, error) {
	next := &musterv1.StatusResponse{
		Model: previous.GetModel(), Machines: previous.GetMachines(), Applications: previous.GetApplications(),
		Superseded: previous.GetSuperseded(), Timestamp: previous.GetTimestamp(),
	}
	if ids := changes.GetMachines(); len(ids) > 0 {
		some, err := conn.ReadStatus(ctx, changes.GetModel(), ids...)
		if err != nil {
			return nil, err
		}
		next.Machines, next.Timestamp = withChanges(previous.GetMachines(), ids, some.GetMachines()), some.GetTimestamp()
	}
	if changes.GetApplications() {
		all, err := command.Call(ctx, conn.Applications().GetApplications, &musterv1.GetApplicationsRequest{Model: changes.GetModel()})
		if err != nil {
			return nil, err
		}
		next.Applications = all.GetApplications()
	}
	return next, nil
}

// withChanges returns the machines after some were read again. That read also gave their containers,
// and left out what has gone. Both lists are in the order of Status, and so is the result.
func withChanges(machines []*musterv1.Machine, asked []string, found []*musterv1.Machine) []*musterv1.Machine {
	replaced := map[domain.MachineID]bool{}
	for _, id := range asked {
		replaced[domain.MachineID(id)] = true
	}
	machines = lists.Filter(machines, func(m *musterv1.Machine) bool {
		id := domain.MachineID(m.GetId())
		return !replaced[id] && !replaced[id.Host()]
	})
	for _, m := range found {
		place, _ := slices.BinarySearchFunc(machines, m, compareIDs)
		machines = slices.Insert(machines, place, m)
	}
	return machines
}

// FindMachine returns nil if the status lacks the machine.
func FindMachine(status *musterv1.StatusResponse, id domain.MachineID) *musterv1.Machine {
	m, _ := lists.Find(status.GetMachines(), func(m *musterv1.Machine) bool { return m.GetId() == string(id) })
	return m
}

func compareIDs(a, b *musterv1.Machine) int {
	return domain.MachineID(a.GetId()).Compare(domain.MachineID(b.GetId()))
}
