package api

import (
	"context"
	"slices"
	"strings"
	"time"

	"connectrpc.com/connect"
	"github.com/juju/clock"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/controller/admission"
	"github.com/muster-ha/muster/internal/controller/status"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// applicationWatchPace is the least time between two messages of a watch. Each makes its client read every unit again.
const applicationWatchPace = 100 * time.Millisecond

// ApplicationService deploys, changes, shows and removes a model's applications and units.
type ApplicationService struct {
	Store    *store.Store
	Writer   *Writer
	Clouds   *CloudReader
	Observer *Observer
	Charms   *CharmService
	Contact  *admission.LeaderContact
	Clock    clock.Clock
	// SharesHost means that this controller's agent is not its host's own. Its cloud is then a
	// simulator, whatever its traits say, and the other machines share that host too.
	SharesHost bool
}

func (s *ApplicationService) GetApplications(ctx context.Context, request *musterv1.GetApplicationsRequest) (*musterv1.GetApplicationsResponse, error) {
	stale, err := staleness(ctx, request.GetAllowStale())
	if err != nil {
		return nil, err
	}
	names, err := parseAll(request.GetApplications(), domain.ParseApplicationName)
	if err != nil {
		return nil, err
	}
	setting, err := findModel(ctx, s.Store, request.GetModel())
	if err != nil {
		return nil, err
	}
	var view status.View
	workloads, err := store.Read(ctx, s.Store, func(r store.Reader) (w status.Workloads, err error) {
		if view, err = readView(r, setting.Model.UUID); err != nil {
			return w, err
		}
		return readWorkloads(r, setting.Model.UUID, names, nil)
	})
	if err != nil {
		return nil, err
	}
	if view, err = s.Observer.observe(ctx, view, machinesOf(workloads), len(workloads.Machines) > manyUnits); err != nil {
		return nil, err
	}
	response := &musterv1.GetApplicationsResponse{Applications: view.Applications(workloads), Stale: stale}
	if slices.ContainsFunc(names, func(name domain.ApplicationName) bool { return standsForControllers(setting, name) }) {
		_, machines, err := s.Observer.describeControllers(ctx)
		if err != nil {
			return nil, err
		}
		response.Applications = append(response.Applications, view.ControllerApplication(machines))
		slices.SortFunc(response.GetApplications(), func(a, b *musterv1.Application) int { return strings.Compare(a.GetName(), b.GetName()) })
	}
	return response, nil
}

func (s *ApplicationService) WatchApplications(ctx context.Context, request *musterv1.WatchApplicationsRequest, stream *connect.ServerStream[musterv1.WatchApplicationsResponse]) error {
	setting, err := findModel(ctx, s.Store, request.GetModel())
	if err != nil {
		return err
	}
	// A unit's status also comes from its machine, and from the model's config.
	topics := []store.Topic{store.Applications(setting.Model.UUID), store.AnyProvisioning(), store.Settings()}
	if standsForControllers(setting, domain.ControllerApplication) {
		topics = append(topics, store.Controllers())
	}
	watch := s.Store.Watch(topics...)
	defer watch.Close()
	lostContact := s.Contact.LostForUser()
	for {
		// The watch keeps the keys of the machines that changed until they are taken.
		watch.Take()
		if err := stream.Send(&musterv1.WatchApplicationsResponse{}); err != nil {
			return err
		}
		if err := loop.Pause(ctx, s.Clock, applicationWatchPace, nil); err != nil {
			return err
		}
		select {
		case <-watch.Changed():
		case <-lostContact:
			return admission.ErrLostContact
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *ApplicationService) ReadUnitLog(ctx context.Context, request *musterv1.ReadUnitLogRequest) (*musterv1.ReadUnitLogResponse, error) {
	stale, err := staleness(ctx, request.GetAllowStale())
	if err != nil {
		return nil, err
	}
	name, err := domain.ParseUnitName(request.GetUnit())
	if err != nil {
		return nil, err
	}
	setting, err := findModel(ctx, s.Store, request.GetModel())
	if err != nil {
		return nil, err
	}
	if standsForControllers(setting, name.Application()) {
		return nil, domain.NotValidf("%s stands for a controller machine, and runs no hooks; use: muster show-status-log -m %s %d", name, setting.Model.Name, name.Number())
	}
	key := domain.UnitKey{Model: setting.Model.UUID, Name: name}
	events, err := store.Read(ctx, s.Store, func(r store.Reader) ([]store.UnitEvent, error) {
		if _, err := r.Unit(key); err != nil {
			return nil, err
		}
		return r.UnitEvents(key)
	})
	return &musterv1.ReadUnitLogResponse{Entries: status.UnitHistory(events), Stale: stale}, err
}

func (s *ApplicationService) RemoveUnits(ctx context.Context, request *musterv1.RemoveUnitsRequest) (*musterv1.RemoveUnitsResponse, error) {
	setting, err := findModel(ctx, s.Store, request.GetModel())
	if err != nil {
		return nil, err
	}
	command := store.RemoveUnits{Model: setting.Model.UUID, Force: request.GetForce(), DestroyStorage: request.GetDestroyStorage()}
	if command.Applications, err = parseAll(request.GetApplications(), domain.ParseApplicationName); err != nil {
		return nil, err
	}
	if command.Units, err = parseAll(request.GetUnits(), domain.ParseUnitName); err != nil {
		return nil, err
	}
	if len(command.Applications)+len(command.Units) == 0 {
		return nil, domain.NotValidf("name the applications or the units to remove")
	}
	if err := refuseRemovingControllers(setting, command); err != nil {
		return nil, err
	}
	if confirmed := request.GetConfirmed(); confirmed != nil {
		ids, err := parseIDs(confirmed.GetMachines())
		if err != nil {
			return nil, err
		}
		command.Confirmed = &ids
	}
	if command.Down, err = s.downMachines(ctx, setting, command); err != nil {
		return nil, err
	}
	removed, err := writeOrTry(ctx, s.Writer, request.GetDryRun(), command)
	return &musterv1.RemoveUnitsResponse{
		Applications: domain.Strings(removed.Applications), Machines: lists.Map(removed.Machines, wireRemoval),
		LockedMachines: domain.Strings(removed.Locked),
		Units: lists.Map(removed.Units, func(unit store.UnitRemoval) *musterv1.UnitRemoval {
			return &musterv1.UnitRemoval{Unit: string(unit.Name), Machine: string(unit.Machine), Storage: domain.Strings(unit.Storage), Already: unit.Already}
		}),
	}, err
}

func (s *ApplicationService) Resolve(ctx context.Context, request *musterv1.ResolveRequest) (*musterv1.ResolveResponse, error) {
	setting, err := findModel(ctx, s.Store, request.GetModel())
	if err != nil {
		return nil, err
	}
	units, err := parseAll(request.GetUnits(), domain.ParseUnitName)
	if err != nil {
		return nil, err
	}
	if request.GetAll() == (len(units) > 0) {
		return nil, domain.NotValidf("either name the units to resolve, or ask for all that are in error")
	}
	if unit, named := controllerUnitAmong(setting, units); named {
		return nil, domain.NotValidf("%s stands for a controller machine, and runs no hooks; to look for what is wrong: muster doctor", unit)
	}
	command := store.Resolve{Model: setting.Model.UUID, Units: units, Skip: request.GetNoRetry(), Serial: domain.Stamp(domain.NewUUID())}
	if request.GetDryRun() {
		return s.planResolve(ctx, command)
	}
	resolved, err := write(ctx, s.Writer, command)
	return &musterv1.ResolveResponse{Units: domain.Strings(resolved)}, err
}

// findApplication is findModel, and also returns the key of an application in it. The application need not exist.
func (s *ApplicationService) findApplication(ctx context.Context, model, application string) (store.ModelContext, domain.ApplicationKey, error) {
	setting, err := findModel(ctx, s.Store, model)
	key := domain.ApplicationKey{Model: setting.Model.UUID}
	if err == nil {
		key.Name, err = domain.ParseApplicationName(application)
	}
	return setting, key, err
}

func parseAll[T any](texts []string, parse func(string) (T, error)) (parsed []T, _ error) {
	for _, text := range texts {
		value, err := parse(text)
		if err != nil {
			return nil, err
		}
		parsed = append(parsed, value)
	}
	return parsed, nil
}

// earlierOutcome returns what the caller's request got, if it has been sent before.
func earlierOutcome[R any](ctx context.Context, r store.Reader, dryRun bool, command store.Command[R]) (none R, found bool, _ error) {
	if dryRun {
		return none, false, nil
	}
	who := CallerOf(ctx)
	return store.EarlierOutcome(r, store.Origin{User: who.User, Request: who.RequestID}, command)
}
