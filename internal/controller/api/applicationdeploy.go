package api

import (
	"cmp"
	"context"
	"slices"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/controller/status"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
)

// Deploy checks what it cheaply can before it obtains the charm, which may take minutes. The command checks it all again.
func (s *ApplicationService) Deploy(ctx context.Context, request *musterv1.DeployRequest) (*musterv1.DeployResponse, error) {
	setting, err := findModel(ctx, s.Store, request.GetModel())
	if err != nil {
		return nil, err
	}
	command, err := s.parseDeploy(ctx, setting, request)
	if err != nil {
		return nil, err
	}
	wanted := charmRequest{Source: request.GetCharm(), Resources: request.GetResources(), Base: command.Base}
	var added store.AddedUnits
	var repeated bool
	// In one view, so that a name which the request itself took is never found without its outcome.
	err = s.Store.View(ctx, func(r store.Reader) (err error) {
		if added, repeated, err = earlierOutcome(ctx, r, request.GetDryRun(), command); err != nil {
			return err
		}
		if repeated {
			command.Charm.Definition, err = storedDefinition(r, added.Revision.SHA256)
			return err
		}
		if err := cmp.Or(checkFormatHasApplications(r), r.CheckApplicationNameFree(setting, command.Application.Name)); err != nil {
			return err
		}
		return s.choosePlatform(r, setting, &wanted, command.Constraints, placedOn(setting.Model.UUID, command.Placements))
	})
	if err == nil && !repeated {
		added, err = s.obtainAndDeploy(ctx, setting, wanted, &command, request.Count != nil, request.GetDryRun())
	}
	if err != nil {
		return nil, err
	}
	name, definition := cmp.Or(command.Application.Name, domain.ApplicationName(added.Revision.Name)), command.Charm.Definition
	ofTrust, err := trustWarnings(ctx, s.Store, setting.Model, name, command.Trust)
	if err != nil {
		return nil, err
	}
	response := &musterv1.DeployResponse{
		Application: string(name), Charm: status.Charm(added.Revision, definition), Base: constraints.FormatBase(added.Base),
		Warnings: append(charmWarnings(setting.Model.Name, name, added.Revision, definition), ofTrust...),
	}
	if response.Added, err = s.describeAdded(ctx, added, request.GetDryRun()); err != nil {
		return nil, err
	}
	response.Added.IgnoredConstraints = ignoredFor(setting.Cloud, command)
	return response, nil
}

// parseDeploy returns the command without its charm. It has no name yet if an uploaded charm is to give it.
func (s *ApplicationService) parseDeploy(ctx context.Context, setting store.ModelContext, request *musterv1.DeployRequest) (command store.Deploy, err error) {
	command = store.Deploy{
		Application: domain.ApplicationKey{Model: setting.Model.UUID}, UUID: domain.ApplicationUUID(domain.NewUUID()), Count: 1,
		Config: request.GetConfig(), Storage: parseStorage(request.GetStorage()), Trust: request.GetTrust(), Force: request.GetForce(),
	}
	if request.Count != nil {
		command.Count = int(request.GetCount())
	}
	source := request.GetCharm()
	switch {
	case (source.GetSha256() == "") == (source.GetName() == ""):
		return command, domain.NotValidf("give either the SHA-256 of a charm that has been uploaded, or a charm's name on Charmhub")
	case command.Count < 0:
		return command, domain.NotValidf("cannot deploy %d units", command.Count)
	}
	if name := cmp.Or(request.GetApplication(), source.GetName()); name != "" {
		if command.Application.Name, err = domain.ParseApplicationName(name); err != nil {
			return command, err
		}
	}
	if command.Base, err = constraints.ParseBase(request.GetBase()); err != nil {
		return command, invalid(err)
	}
	if command.Bindings, err = parseBindings(setting.Cloud, request.GetBindings()); err != nil {
		return command, err
	}
	command.Constraints, command.Placements, err = s.parsePlaces(ctx, setting.Cloud, request.GetConstraints(), request.GetPlacements())
	return command, err
}

func (s *ApplicationService) parsePlaces(ctx context.Context, cloud domain.Cloud, constraintText string, placements []string) (constraints.Value, []placement.Directive, error) {
	if slices.Contains(placements, "") {
		return constraints.Value{}, nil, domain.NotValidf("a placement is empty")
	}
	return s.Clouds.parseConstraints(ctx, cloud, constraintText, placements...)
}

// placedOn returns the existing machines that placements name, for units or for their containers.
func placedOn(model domain.ModelUUID, placements []placement.Directive) (machines []domain.MachineKey) {
	for _, to := range placements {
		if (to.Kind == placement.Machine || to.Kind == placement.Container) && to.Value != "" {
			machines = append(machines, domain.MachineKey{Model: model, ID: domain.MachineID(to.Value)})
		}
	}
	return machines
}

// obtainAndDeploy completes the command with its charm, and commits it.
func (s *ApplicationService) obtainAndDeploy(ctx context.Context, setting store.ModelContext, wanted charmRequest, command *store.Deploy, countGiven, dryRun bool) (none store.AddedUnits, _ error) {
	if name := wanted.Source.GetName(); name != "" && !command.Force {
		if err := s.checkHostIsOwn(setting.Cloud, name); err != nil {
			return none, err
		}
	}
	obtained, err := s.Charms.obtain(ctx, setting, wanted)
	if err != nil {
		return none, err
	}
	command.Charm, command.Revision = obtained.Charm, obtained.Revision
	if obtained.Charm.Definition.Subordinate && !countGiven {
		command.Count = 0
	}
	if command.Application.Name == "" {
		if command.Application.Name, err = domain.ParseApplicationName(obtained.Revision.Name); err != nil {
			return none, err
		}
	}
	return writeOrTry(ctx, s.Writer, dryRun, *command)
}

// ignoredFor returns the constraints that none of the machines of a deploy will honour.
func ignoredFor(cloud domain.Cloud, command store.Deploy) []string {
	wanted := command.Constraints
	if slices.ContainsFunc(command.Placements, func(to placement.Directive) bool { return to.Kind == placement.Container }) {
		wanted = wanted.Without(domain.ContainerConstraints...)
	}
	return cloud.Ignored(wanted)
}

func (s *ApplicationService) AddUnits(ctx context.Context, request *musterv1.AddUnitsRequest) (*musterv1.AddUnitsResponse, error) {
	setting, key, err := s.findApplication(ctx, request.GetModel(), request.GetApplication())
	if err != nil {
		return nil, err
	}
	_, to, err := s.parsePlaces(ctx, setting.Cloud, "", request.GetPlacements())
	if err != nil {
		return nil, err
	}
	count := cmp.Or(int(request.GetCount()), 1)
	if standsForControllers(setting, key.Name) {
		return s.addControllers(ctx, count, to, request.GetDryRun())
	}
	added, err := writeOrTry(ctx, s.Writer, request.GetDryRun(), store.AddUnits{Application: key, Count: count, Placements: to})
	if err != nil {
		return nil, err
	}
	return s.describeAdded(ctx, added, request.GetDryRun())
}

func (s *ApplicationService) describeAdded(ctx context.Context, added store.AddedUnits, dryRun bool) (_ *musterv1.AddUnitsResponse, err error) {
	response := &musterv1.AddUnitsResponse{
		Machines: domain.Strings(lists.Map(added.Machines, machineID)),
		Units: lists.Map(added.Units, func(unit store.PlacedUnit) *musterv1.PlacedUnit {
			return &musterv1.PlacedUnit{Unit: string(unit.Name), Machine: string(unit.Machine)}
		}),
	}
	if dryRun {
		hosts := lists.Filter(added.Machines, func(machine domain.Machine) bool { return !machine.Key.ID.IsContainer() })
		response.Prospects, err = s.Clouds.prospects(ctx, hosts)
	}
	return response, err
}
