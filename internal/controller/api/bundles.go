package api

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/declaration"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/storedjson"
)

const (
	// MaxBundleRequest leaves room for the files that a bundle includes in its options.
	MaxBundleRequest = 8 << 20
	// maxBundleCommand bounds the one log entry, which also has the definition of each new charm.
	maxBundleCommand = 24 << 20
	// charmsAtOnce is how many of a bundle's charms are fetched at a time.
	charmsAtOnce = 4
)

// BundleService deploys a file's applications in one commit, and describes a model as such a file would.
type BundleService struct {
	Applications *ApplicationService
	Declarations *DeclarationService
}

func (s *BundleService) DeployBundle(ctx context.Context, request *musterv1.DeployBundleRequest) (*musterv1.DeployBundleResponse, error) {
	state, dryRun := s.Applications.Store, request.GetDeclaration().GetDryRun()
	setting, err := findModel(ctx, state, request.GetDeclaration().GetModel())
	if err != nil {
		return nil, err
	}
	command, err := parseBundle(setting, request)
	if err != nil {
		return nil, err
	}
	if group, found := lists.Find(command.Declare.Declaration.Machines, declaration.Group.NeedsFormat2); found && !command.Labelled {
		return nil, domain.NotValidf(`machine %s has keys that only apply takes; add "deploy: true" to the file, and use muster apply`, group.Label)
	}
	// An application's constraints are checked as those of its machines.
	shapes := slices.Clone(command.Declare.Declaration.Machines)
	for _, application := range command.Workloads.Applications {
		shape := declaration.Group{Constraints: application.Constraints}
		if slices.ContainsFunc(application.To, func(t declaration.Target) bool { return t.Container }) {
			shape.Constraints = shape.Constraints.Without(domain.ContainerConstraints...)
		}
		shapes = append(shapes, shape)
	}
	ignored, err := s.Declarations.checkGroups(ctx, setting.Cloud, shapes)
	if err != nil {
		return nil, err
	}
	var done store.BundleOutcome
	var repeated bool
	var needs []charmNeed
	err = state.View(ctx, func(r store.Reader) (err error) {
		if done, repeated, err = earlierOutcome(ctx, r, dryRun, command); err != nil || repeated {
			return err
		}
		if err := checkFormatHasApplications(r); err != nil {
			return err
		}
		needs, err = s.findNeeds(r, setting, command, request.GetApplications())
		return err
	})
	if err != nil {
		return nil, err
	}
	response := &musterv1.DeployBundleResponse{}
	var said remarks
	wanted := &demand{setting: setting}
	if !repeated {
		if response.Warnings, err = s.supply(ctx, setting, &command, needs); err != nil {
			return nil, err
		}
		// This comes after the downloads, so that the machines' health is fresh.
		if command.Labelled {
			if said, err = s.Declarations.review(ctx, setting, &command.Declare); err != nil {
				return nil, err
			}
		}
		if writer := s.Applications.Writer; dryRun && command.Labelled {
			done, err = store.TryAndRead(state, writer.Clock.Now(), triedBy(ctx), command,
				func(after store.Reader, done store.BundleOutcome) error {
					return wanted.read(after, done.Declared, done.Hosts)
				})
		} else {
			done, err = writeOrTry(ctx, writer, dryRun, command)
		}
		if err != nil {
			return nil, err
		}
	}
	for _, application := range command.Workloads.Applications {
		ofTrust, err := trustWarnings(ctx, state, setting.Model, application.Name, application.Trust)
		if err != nil {
			return nil, err
		}
		response.Warnings = append(response.Warnings, ofTrust...)
	}
	for i, entry := range done.Declared.Machines {
		// The command compares the machines with what their units add to the file, too.
		done.Declared.Machines[i].Note = said.notes[entry.ID]
	}
	response.Declaration, response.Warnings = wireDeclared(done.Declared, said, ignored), append(response.Warnings, done.Notes...)
	response.Changes = lists.Map(done.Changes, func(c declaration.Change) *musterv1.BundleChange {
		return &musterv1.BundleChange{Action: string(c.Action), Kind: string(c.Kind), Name: c.Name, Detail: c.Detail}
	})
	if dryRun && command.Labelled {
		response.Declaration.Capacity, err = s.Applications.Clouds.capacity(ctx, wanted)
		response.Prospects = response.GetDeclaration().GetCapacity().GetProspects()
	} else if dryRun {
		response.Prospects, err = s.Applications.Clouds.prospects(ctx, done.Hosts)
	}
	return response, err
}

// charmNeed is what must be obtained for one application.
type charmNeed struct {
	application domain.ApplicationName
	charmRequest
}

// findNeeds passes over the applications that have what the file asks for, so that Charmhub is not asked about them.
func (s *BundleService) findNeeds(r store.Reader, setting store.ModelContext, command store.DeployBundle, wire []*musterv1.BundleApplication) (needs []charmNeed, _ error) {
	for i, wanted := range command.Workloads.Applications {
		need := charmNeed{wanted.Name, charmRequest{Source: wire[i].GetCharm(), Resources: wire[i].GetResources()}}
		key := domain.ApplicationKey{Model: setting.Model.UUID, Name: wanted.Name}
		present, err := r.Application(key)
		switch {
		case domain.IsNotFound(err), err == nil && present.Life != domain.Alive:
			err = cmp.Or(r.CheckApplicationNameFree(setting, wanted.Name), s.fitToMachines(r, setting, command.Declare, wanted, &need.charmRequest))
		case err != nil:
		case wanted.MetBy(present.Charm):
			continue
		case wanted.Charm.MetBy(present.Charm):
			need.Source = nil
			fallthrough
		default:
			if err = s.Applications.fitToApplication(r, setting, key, &need.charmRequest); err == nil && !command.Force {
				err = wanted.CheckUnforced(present.Charm)
			}
		}
		allowedBefore := present.Charm.Origin == domain.CharmhubCharm && present.Charm.Name == wanted.Charm.Name
		if err == nil && wanted.Charm.Name != "" && !allowedBefore && !command.Force {
			err = s.Applications.checkHostIsOwn(setting.Cloud, wanted.Charm.Name)
		}
		if err != nil {
			return nil, store.About("application "+string(wanted.Name), err)
		}
		needs = append(needs, need)
	}
	return needs, nil
}

// fitToMachines has a request ask for a charm that runs where a new application is placed.
func (s *BundleService) fitToMachines(r store.Reader, setting store.ModelContext, declared store.Declare, wanted declaration.Application, request *charmRequest) error {
	machines, err := r.Machines(declared.Model)
	if err != nil {
		return err
	}
	request.Base = wanted.Base
	shape := wanted.Constraints
	var existing []domain.MachineKey
	for _, target := range wanted.To {
		group, found := lists.Find(declared.Declaration.Machines, func(g declaration.Group) bool { return g.Label == target.Machine })
		if !found {
			continue
		}
		if shape = shape.Over(group.Constraints.Only("arch")); target.Container {
			continue
		}
		request.Base = cmp.Or(request.Base, group.Base)
		for _, machine := range machines {
			id := machine.Key.ID
			if declared.Options.Adopt[id] == group.Label || machine.Label == group.Label || slices.Contains(group.RenamedFrom, machine.Label) || declared.Options.AdoptByNumber && string(id) == group.Label {
				existing = append(existing, machine.Key)
			}
		}
	}
	return s.Applications.choosePlatform(r, setting, request, shape, existing)
}

// supply obtains the charms and resources, and puts them in the command.
func (s *BundleService) supply(ctx context.Context, setting store.ModelContext, command *store.DeployBundle, needs []charmNeed) (warnings []string, _ error) {
	obtained := make([]obtainedCharm, len(needs))
	group, fetching := errgroup.WithContext(ctx)
	group.SetLimit(charmsAtOnce)
	for i, need := range needs {
		group.Go(func() (err error) {
			obtained[i], err = s.Applications.Charms.obtain(fetching, setting, need.charmRequest)
			return store.About("application "+string(need.application), err)
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	command.Supplies, command.Charms = map[domain.ApplicationName]store.Supply{}, map[domain.Digest]domain.Charm{}
	for i, need := range needs {
		revision, archive := obtained[i].Revision, obtained[i].Charm
		command.Supplies[need.application], command.Charms[archive.SHA256] = store.Supply{UUID: domain.ApplicationUUID(domain.NewUUID()), Revision: revision}, archive
		if need.Current != nil {
			// The application keeps the resources that are not replaced.
			revision.Resources = map[string]domain.Resource{}
			maps.Copy(revision.Resources, need.Current.Resources)
			maps.Copy(revision.Resources, obtained[i].Revision.Resources)
		}
		for _, warning := range charmWarnings(setting.Model.Name, need.application, revision, archive.Definition) {
			warnings = append(warnings, string(need.application)+": "+warning)
		}
	}
	encoded, err := storedjson.Marshal(command)
	if err == nil && len(encoded) > maxBundleCommand {
		err = domain.NotValidf("the bundle and its charms' metadata take %d MiB, and one commit may have %d MiB; deploy it in parts", len(encoded)>>20, maxBundleCommand>>20)
	}
	return warnings, err
}
