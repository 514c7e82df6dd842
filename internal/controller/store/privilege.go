package store

import (
	"maps"
	"slices"
	"strings"

	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
)

// This file has what a model's writers may not do, because it reaches beyond their model. The API
// server decides who may send a command; these rules are about its content, and so also hold
// where a bundle or a fleet file runs one command inside another.

// limitedSender returns the user who sent the command, unless that is a superuser or the cluster itself.
func (tx *tx) limitedSender() (user domain.User, limited bool, err error) {
	if tx.origin.User == "" || !tx.atFormat(2) {
		return user, false, nil
	}
	if user, err = tx.User(tx.origin.User); domain.IsNotFound(err) {
		// They have been removed since the call was let in.
		return domain.User{Name: tx.origin.User}, true, nil
	}
	return user, user.Access != domain.Superuser, err
}

// checkSuperuser refuses an action to all other users. It follows the words "only a superuser may".
func (tx *tx) checkSuperuser(action string) error {
	user, limited, err := tx.limitedSender()
	if err == nil && limited {
		err = domain.Forbiddenf("only a superuser may %s, and user %q is not one; nothing was changed", action, user.Name)
	}
	return err
}

// checkMayShape takes an application as a command would leave its charm and settings. Trust is given to those.
func (tx *tx) checkMayShape(application domain.Application) error {
	if !application.Trusted {
		return nil
	}
	return tx.checkSuperuser("trust application " + string(application.Key.Name) + ", or refresh or configure it while it is trusted")
}

// checkMayChangeKeys takes the keys of a model's config that a command alters.
func (tx *tx) checkMayChangeKeys(cloud domain.Cloud, changed []string) error {
	for _, key := range changed {
		if config.ForSuperusers(key, cloud.Description.Settings) {
			return tx.checkSuperuser("set or reset " + key)
		}
	}
	return nil
}

// checkMayPlace refuses an enrolled host, and a node that another model holds. The machine would
// wait for that node, and take it, disks and all, as soon as it was released or reprovisioned.
func (tx *tx) checkMayPlace(cloud domain.Cloud, machine domain.Machine) error {
	if cloud.Description.Traits.EnrolledHosts && machine.Cloud == cloud.Name {
		return tx.checkSuperuser("give a model an enrolled host")
	}
	to := machine.Placement
	user, limited, err := tx.limitedSender()
	if err != nil || !limited || !to.NamesHost() {
		return err
	}
	attempts, err := records[domain.Attempt](tx.Reader, `SELECT record FROM attempt WHERE cloud = ? AND reserves IS NOT NULL`, cloud.Name)
	short := func(hostname string) string { name, _, _ := strings.Cut(strings.ToLower(hostname), "."); return name }
	if slices.ContainsFunc(attempts, func(a domain.Attempt) bool {
		named := string(a.Node()) == to.Value || to.Kind == placement.Host && short(a.NodeName()) == short(to.Value)
		return named && !user.AccessTo(a.Machine.Model).Includes(domain.ModelWrite)
	}) {
		return domain.Forbiddenf("cannot place a machine on %s: another model holds that node; name a free one, or leave out the placement", to)
	}
	return err
}

// Writers returns the users who may change a model and are not superusers. They are root on its machines.
func (r Reader) Writers(model domain.ModelUUID) (names []domain.UserName, _ error) {
	users, err := r.Users()
	for _, user := range users {
		if user.Access != domain.Superuser && user.Grants[model].Includes(domain.ModelWrite) {
			names = append(names, user.Name)
		}
	}
	return names, err
}

// checkMayHaveWriters refuses a model whose machines would give their root more than the model.
func (r Reader) checkMayHaveWriters(info ModelContext) error {
	model := info.Model
	if model.UUID == info.Cluster.ControllerModel {
		return domain.NotValidf(`only superusers may write to model %q, since its machines hold every key of the cluster; grant read, or "muster grant USER superuser"`, model.Name)
	}
	if err := checkCredentialUnread(info); err != nil {
		return err
	}
	provisionings, err := r.Provisionings(model.UUID)
	if err != nil {
		return err
	}
	for _, p := range provisionings {
		if slices.ContainsFunc(p.Attempts, func(a domain.Attempt) bool { return a.Profiled && a.Phase.Open() }) {
			return domain.Conflictf("machine %s of model %q has an LXD profile from a charm, through which a writer could reach the cloud's host; use another model, or first remove the machine",
				p.Key.ID, model.Name)
		}
	}
	// An instance that has yet to be asked for will have its units' profiles.
	applications, err := r.Applications(model.UUID)
	for _, application := range applications {
		if !application.Trusted {
			continue
		}
		units, err := r.Units(application.Key)
		if err != nil {
			return err
		}
		contexts, err := r.UnitContexts(units)
		if err != nil {
			return err
		}
		for _, unit := range contexts {
			if onCloudsLXD(info, unit.Machine) && domain.HasProfile(unit.Charm.Definition) {
				return domain.Conflictf("unit %s of model %q has an LXD profile, through which a writer could reach the cloud's host; use another model, or first remove machine %s",
					unit.Unit.Key.Name, model.Name, unit.Machine.Key.ID)
			}
		}
	}
	return err
}

// checkMayKeepGrants refuses to leave a former superuser as a writer where no writer could be granted.
// A superuser's grants do not keep the credential or a profile from a model.
func (r Reader) checkMayKeepGrants(user domain.User) error {
	for _, model := range slices.Sorted(maps.Keys(user.Grants)) {
		if !user.Grants[model].Includes(domain.ModelWrite) {
			continue
		}
		info, err := r.ModelContext(model)
		if err == nil {
			err = r.checkMayHaveWriters(info)
		}
		if domain.IsRefusal(err) {
			return domain.Conflictf(`user %q would be left as a writer of model %q, which may have had the cloud's credential or has an LXD profile; first run "muster revoke %[1]s write %[2]s"`,
				user.Name, info.Model.Name)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// onCloudsLXD is false for a container, whose host is a machine of its own model.
func onCloudsLXD(info ModelContext, machine domain.Machine) bool {
	return inLXD(info, machine) && !machine.Key.ID.IsContainer()
}

// checkNoWriters is the other half of checkMayHaveWriters. It keeps something from a model that has some.
func (r Reader) checkNoWriters(model domain.Model, withheld string) error {
	writers, err := r.Writers(model.UUID)
	if err == nil && len(writers) > 0 {
		err = domain.Forbiddenf("no application of model %q is given %s, because users who are not superusers are root on its machines (%s); deploy it in a model that has no such writers",
			model.Name, withheld, domain.JoinIDs(writers))
	}
	return err
}
