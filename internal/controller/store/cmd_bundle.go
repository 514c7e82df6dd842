package store

import (
	stderrors "errors"
	"fmt"
	"maps"
	"slices"

	"github.com/muster-ha/muster/internal/core/declaration"
	"github.com/muster-ha/muster/internal/core/domain"
)

// DeployBundle gives a model the applications, units, machines and relations that a file declares. The
// difference is found as the command is applied, so if it is sent several times, only the first changes anything.
type DeployBundle struct {
	// Declare has the model, the machines and what may be done to them.
	Declare   Declare               `json:"declare"`
	Workloads declaration.Workloads `json:"workloads"`
	// Labelled is for apply. Without it no machine is labelled or removed, and one is added only for a missing unit.
	Labelled bool `json:"labelled,omitempty"`
	// Prune removes the applications that apply made, and that are not declared.
	// If Declare has a consent, they must be among Consent.
	Prune   bool                     `json:"prune,omitempty"`
	Consent []domain.ApplicationName `json:"consent,omitempty"`
	Force   bool                     `json:"force,omitempty"`
	// Supplies has an entry for each application that lacked its charm or a resource when the command was made.
	Supplies map[domain.ApplicationName]Supply `json:"supplies,omitempty"`
	// Charms has each of their charms once. A majority of the controllers hold the files.
	Charms map[domain.Digest]domain.Charm `json:"charms,omitempty"`
}

// Supply is what an application needs to be deployed or refreshed.
type Supply struct {
	UUID     domain.ApplicationUUID `json:"uuid"`
	Revision domain.CharmRevision   `json:"revision"`
}

// BundleOutcome is what DeployBundle did.
type BundleOutcome struct {
	Declared Declared             `json:"declared,omitzero"`
	Changes  []declaration.Change `json:"changes,omitempty"`
	// Hosts are the machines that were added, without containers and controllers.
	Hosts []domain.Machine `json:"hosts,omitempty"`
	// Notes say how the model still differs from the file.
	Notes []string `json:"notes,omitempty"`
}

// bundleRun is one application of a DeployBundle.
type bundleRun struct {
	DeployBundle
	tx    *tx
	info  ModelContext
	sites declaration.Sites
	hosts declaration.Hosts
	done  BundleOutcome
}

func (c DeployBundle) apply(tx *tx) (_ BundleOutcome, err error) {
	run := &bundleRun{DeployBundle: c, tx: tx}
	if run.info, err = tx.openModel(c.Declare.Model); err != nil {
		return BundleOutcome{}, err
	}
	if err := c.Workloads.Check(c.Declare.Declaration.Machines); err != nil {
		return BundleOutcome{}, err
	}
	for _, step := range []func() error{run.pruneApplications, run.findHosts, run.settleApplications, run.addUnits, run.integrate} {
		if err := step(); err != nil {
			return BundleOutcome{}, err
		}
	}
	return run.done, nil
}

func (r *bundleRun) key(name domain.ApplicationName) domain.ApplicationKey {
	return domain.ApplicationKey{Model: r.Declare.Model, Name: name}
}

func (r *bundleRun) record(action declaration.Action, kind declaration.Kind, name any, detail string) {
	r.done.Changes = append(r.done.Changes, declaration.Change{Action: action, Kind: kind, Name: fmt.Sprint(name), Detail: detail})
}

func (r *bundleRun) notef(format string, args ...any) {
	r.done.Notes = append(r.done.Notes, fmt.Sprintf(format, args...))
}

// About has a refusal say which part of a file it is about. Any other error is returned as it is.
func About(part string, err error) error {
	if refusal, refused := stderrors.AsType[*domain.Refusal](err); refused {
		return &domain.Refusal{Kind: refusal.Kind, Message: part + ": " + err.Error()}
	}
	return err
}

func (r *bundleRun) pruneApplications() error {
	applications, err := r.tx.Applications(r.Declare.Model)
	if err != nil || !r.Labelled {
		return err
	}
	removal, consent := RemoveUnits{Model: r.Declare.Model}, r.Declare.Consent
	for _, application := range applications {
		name := application.Key.Name
		switch _, listed := r.Workloads.Find(name); {
		case listed || !application.Declared || application.Life != domain.Alive:
		case !r.Prune:
			r.notef("application %s is not declared; --prune would remove it", name)
		case consent != nil && !slices.Contains(r.Consent, name):
			return domain.Conflictf("the model has changed, and application %s would now go too; nothing was done. Run apply again", name)
		default:
			removal.Applications = append(removal.Applications, name)
		}
	}
	if len(removal.Applications) == 0 {
		return nil
	}
	if consent != nil {
		removal.Confirmed = &consent.IDs
	}
	for id, health := range r.Declare.Options.Health {
		// Their order decides nothing.
		if health == declaration.Unhealthy {
			removal.Down = append(removal.Down, id)
		}
	}
	removed, err := removal.apply(r.tx)
	for _, name := range removed.Applications {
		r.record(declaration.Remove, declaration.OfApplication, name, "with its relations")
	}
	for _, unit := range removed.Units {
		r.record(declaration.Remove, declaration.OfUnit, unit.Name, "on machine "+string(unit.Machine))
	}
	for _, machine := range removed.Machines {
		r.record(declaration.Remove, declaration.OfMachine, machine.ID, "which was made for these units")
	}
	r.done.Declared.Removals = removed.Machines
	return err
}

func (r *bundleRun) integrate() error {
	declared := map[domain.RelationID]bool{}
	for _, ends := range r.Workloads.Relations {
		outcome, err := Integrate{Model: r.Declare.Model, Endpoints: ends}.apply(r.tx)
		if err != nil {
			return About(fmt.Sprintf("the relation of %s and %s", ends[0], ends[1]), err)
		}
		if declared[outcome.Relation.Key.ID] = true; !outcome.Already {
			r.record(declaration.Add, declaration.OfRelation, outcome.Relation, "")
		}
	}
	if !r.Labelled {
		return nil
	}
	relations, err := r.tx.Relations(r.Declare.Model)
	outside := func(end domain.RelationEnd) bool { _, listed := r.Workloads.Find(end.Application); return !listed }
	for _, relation := range relations {
		if relation.Life == domain.Alive && !relation.IsPeer() && !declared[relation.Key.ID] && !slices.ContainsFunc(relation.Ends, outside) {
			r.notef("relation %s is not declared, and is left as it is; remove-relation removes it", relation)
		}
	}
	return err
}

func (c DeployBundle) audit(done BundleOutcome, format int) AuditAction {
	action := c.Declare.audit(done.Declared, format)
	if !c.Labelled {
		action.Action = "deploy"
	}
	maps.Copy(action.Details, details("prune", ifSet(c.Prune), "force", ifSet(c.Force)))
	var trusted []domain.ApplicationName
	for _, application := range c.Workloads.Applications {
		if action.Applications = append(action.Applications, application.Name); application.Trust {
			trusted = append(trusted, application.Name)
		}
	}
	changed := map[string][]string{}
	for _, change := range done.Changes {
		switch change.Kind {
		case declaration.OfMachine:
			action.Machines = append(action.Machines, domain.MachineID(change.Name))
		case declaration.OfUnit:
			action.Units = append(action.Units, domain.UnitName(change.Name))
		case declaration.OfRelation:
			changed["integrate"] = append(changed["integrate"], change.Name)
		default:
			changed[string(change.Action)] = append(changed[string(change.Action)], change.Name+" ("+change.Detail+")")
			if change.Action == declaration.Remove {
				action.Applications = append(action.Applications, domain.ApplicationName(change.Name))
			}
		}
	}
	for key, names := range changed {
		action.Details[key] = domain.JoinIDs(names)
	}
	maps.Copy(action.Details, details("trust", domain.JoinIDs(trusted)))
	return action
}
