package store

import (
	"cmp"
	"maps"
	"slices"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/declaration"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
)

// This file gives a bundle's applications their charms and settings.

// settleApplications goes in the order of placement, so that an application can take the base of the one that it is beside.
func (r *bundleRun) settleApplications() error {
	ordered, err := r.Workloads.InPlacementOrder()
	for _, wanted := range ordered {
		if err := r.settle(wanted); err != nil {
			return About("application "+string(wanted.Name), err)
		}
	}
	return err
}

func (r *bundleRun) settle(wanted declaration.Application) error {
	present, err := r.tx.Application(r.key(wanted.Name))
	switch {
	case domain.IsNotFound(err):
		err = r.deploy(wanted)
	case err != nil:
	case present.Life != domain.Alive:
		err = r.tx.CheckApplicationNameFree(r.info, wanted.Name)
	case !wanted.MetBy(present.Charm):
		err = r.refresh(wanted, present)
	}
	if err != nil {
		return err
	}
	if err := r.configure(wanted, present); err != nil {
		return err
	}
	if err := r.annotate(wanted, present.UUID == ""); err != nil {
		return err
	}
	return r.expose(wanted)
}

func (r *bundleRun) supply(name domain.ApplicationName) (Supply, domain.Charm, error) {
	supply, found := r.Supplies[name]
	if !found {
		return supply, domain.Charm{}, domain.Conflictf("it was removed or refreshed just now; nothing was done. Run the command again")
	}
	return supply, r.Charms[supply.Revision.SHA256], nil
}

func (r *bundleRun) deploy(wanted declaration.Application) error {
	supply, archive, err := r.supply(wanted.Name)
	if err != nil {
		return err
	}
	command := Deploy{
		Application: r.key(wanted.Name), UUID: supply.UUID, Charm: archive, Revision: supply.Revision,
		Constraints: wanted.Constraints, Bindings: wanted.Bindings, Storage: wanted.Storage, Trust: wanted.Trust, Force: r.Force,
	}
	if command.Config, err = declaration.ReadOptions(wanted.Options, archive.Definition.Options); err != nil {
		return err
	}
	// The units are added later, so Deploy would not see the machines that decide the base.
	var placements []placement.Directive
	base := wanted.Base
	for _, target := range lists.Filter(wanted.To, func(t declaration.Target) bool { return !t.Container }) {
		group, _ := lists.Find(r.Declare.Declaration.Machines, func(g declaration.Group) bool { return g.Label == target.Machine })
		base = cmp.Or(base, group.Base)
		for _, id := range r.hosts[target.Machine] {
			placements = append(placements, placement.Directive{Kind: placement.Machine, Value: string(id)})
		}
		switch beside, err := r.tx.Application(r.key(target.Application)); {
		case err == nil:
			base = cmp.Or(base, beside.Base)
		case !domain.IsNotFound(err):
			return err
		}
	}
	placer := unitPlacer{tx: r.tx, info: r.info, definition: archive.Definition, force: r.Force}
	if command.Base = base; len(placements) > 0 {
		if command.Base, err = placer.chooseBase(base, placements); err != nil {
			return err
		}
	}
	added, err := command.apply(r.tx)
	detail := "from " + describeRevision(added.Revision)
	if text := constraints.FormatBase(added.Base); text != "" {
		detail += " on " + text
	}
	r.record(declaration.Deploy, declaration.OfApplication, wanted.Name, detail)
	if wanted.Units == 0 && !archive.Definition.Subordinate {
		r.notef("%s has no units, since the file gives it no num_units", wanted.Name)
	}
	return err
}

func describeRevision(revision domain.CharmRevision) string {
	if revision.Channel == "" {
		return revision.String()
	}
	return revision.String() + " in channel " + revision.Channel
}

func (r *bundleRun) refresh(wanted declaration.Application, present domain.Application) error {
	supply, archive, err := r.supply(wanted.Name)
	switch {
	case err != nil:
		return err
	case present.Refresh != nil:
		return domain.Conflictf("it is part of the way through a refresh in batches, and this would refresh all its units at once; finish that with refresh first")
	case r.Force:
	case archive.Definition.Name != present.Charm.Name:
		return domain.Conflictf("it runs charm %q, and the file has %q; --force changes to another charm", present.Charm.Name, archive.Definition.Name)
	default:
		if err := wanted.CheckUnforced(present.Charm); err != nil {
			return err
		}
	}
	command := RefreshApplication{
		Application: present.Key, Charm: archive, Revision: supply.Revision,
		Bindings: wanted.Bindings, Storage: wanted.Storage, Switch: r.Force, ForceBase: r.Force,
	}
	if wanted.Trust {
		command.Trust = &wanted.Trust
	}
	refreshed, err := command.apply(r.tx)
	detail := "to " + describeRevision(refreshed.Revision)
	if resources := lists.Filter(slices.Sorted(maps.Keys(refreshed.Revision.Resources)), func(name string) bool {
		return refreshed.Revision.Resources[name].SHA256 != present.Charm.Resources[name].SHA256
	}); len(resources) > 0 {
		detail += ", with new resources: " + domain.JoinIDs(resources)
	}
	r.record(declaration.Refresh, declaration.OfApplication, wanted.Name, detail)
	if len(refreshed.Dropped) > 0 {
		r.notef("the new charm of %s does not take these options, which were set: %s", wanted.Name, domain.JoinIDs(refreshed.Dropped))
	}
	return err
}

// configure leaves the options and bindings that the file does not name, and never takes trust away. before is zero for a new application.
func (r *bundleRun) configure(wanted declaration.Application, before domain.Application) error {
	_, present, definition, err := r.tx.openApplication(r.key(wanted.Name))
	if err != nil {
		return err
	}
	command := Configure{Application: present.Key, Reset: wanted.Reset, Bindings: wanted.Bindings}
	if command.Set, err = declaration.ReadOptions(wanted.Options, definition.Options); err != nil {
		return err
	}
	if wanted.Trust {
		command.Trust = &wanted.Trust
	}
	if !wanted.Constraints.Equal(present.Constraints) {
		command.Constraints = &wanted.Constraints
	}
	changed, err := command.apply(r.tx)
	if before.UUID != "" {
		// A refresh has changed these already.
		if changed = append(changed, changedKeys(before.Bindings, present.Bindings)...); before.Trusted != present.Trusted {
			changed = append(changed, "trust")
		}
	}
	if i := slices.Index(changed, ""); i >= 0 {
		changed[i] = "the default binding"
	}
	if len(changed) > 0 {
		r.record(declaration.Configure, declaration.OfApplication, wanted.Name, domain.JoinIDs(changed))
	}
	if cmp.Or(wanted.Base, present.Base) != present.Base {
		r.notef("%s was not deployed on %s, and its base is left as it is", wanted.Name, constraints.FormatBase(wanted.Base))
	}
	return err
}

// annotate also marks an application that apply has just made.
func (r *bundleRun) annotate(wanted declaration.Application, isNew bool) error {
	application, err := r.tx.Application(r.key(wanted.Name))
	if err != nil {
		return err
	}
	annotations := map[string]string{}
	maps.Copy(annotations, application.Annotations)
	maps.Copy(annotations, wanted.Annotations)
	maps.DeleteFunc(annotations, func(_, value string) bool { return value == "" })
	switch changed := changedKeys(application.Annotations, annotations); {
	case domain.SizeOf(annotations) > declaration.MaxAnnotations:
		return domain.NotValidf("its annotations would take more than %d bytes; an empty value deletes one", declaration.MaxAnnotations)
	case isNew:
		application.Declared = r.Labelled
	case len(changed) == 0:
		return nil
	default:
		r.record(declaration.Annotate, declaration.OfApplication, wanted.Name, domain.JoinIDs(changed))
	}
	application.Annotations = annotations
	return r.tx.putApplication(application)
}

func (r *bundleRun) expose(wanted declaration.Application) error {
	var exposed []string
	for _, endpoint := range slices.Sorted(maps.Keys(wanted.Exposed)) {
		command := Expose{Application: r.key(wanted.Name), To: wanted.Exposed[endpoint]}
		if endpoint != "" {
			command.Endpoints = []string{endpoint}
		}
		changed, err := command.apply(r.tx)
		if err != nil {
			return err
		}
		if changed {
			exposed = append(exposed, cmp.Or(endpoint, "all endpoints"))
		}
	}
	if len(exposed) > 0 {
		r.record(declaration.Expose, declaration.OfApplication, wanted.Name, domain.JoinIDs(exposed))
	}
	return nil
}
