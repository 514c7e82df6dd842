package store

import (
	"slices"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
)

// RotationPlan is what a rotation of the CA would do if it began now.
type RotationPlan struct {
	// Moving would be waited for.
	Moving []domain.NamedHolder
	// Unproven have no key on record, so a forgery could not be told from their certificate.
	Unproven []domain.NamedHolder
	// Stranded cannot move: an earlier rotation left them behind, or a restore suspended them.
	Stranded []domain.NamedHolder
	// Invitations are those that are unspent.
	Invitations []domain.Invitation
}

// Check refuses a rotation that would shut someone out from its start, unless it is forced. It never
// shuts out a controller so, since that could cost the quorum.
func (p RotationPlan) Check(force bool) error {
	hasController := slices.ContainsFunc(p.Unproven, func(h domain.NamedHolder) bool { return h.Member != "" })
	if len(p.Unproven) == 0 || force && !hasController {
		return nil
	}
	return domain.Conflictf(`the cluster has no record of the key of %s, so it could not tell their certificates from forgeries; `+
		`a user records theirs with "muster renew-certificate", and a machine with a token from "muster readmit-machine"; `+
		`--force leaves them behind instead, unless one is a controller`,
		lists.Abridge(lists.Map(p.Unproven, domain.NamedHolder.Name), ", ", 10))
}

// PlanRotation refuses a cluster that cannot rotate its CA now. admin is who asks, and has shown their key.
func (r Reader) PlanRotation(admin domain.HolderID) (plan RotationPlan, err error) {
	cluster, err := r.Cluster()
	if err != nil {
		return plan, err
	}
	switch able, err := r.HasFormat(rotationFormat); {
	case err != nil:
		return plan, err
	case !able || cluster.Upgrade.Version != "":
		return plan, domain.Conflictf(`the CA cannot be replaced until "muster upgrade-controller" has finished`)
	case cluster.Destroying:
		return plan, domain.Conflictf("the controller is being destroyed")
	}
	machines, err := r.machineHolders()
	if err != nil {
		return plan, err
	}
	users, err := r.userHolders(&plan)
	if err != nil {
		return plan, err
	}
	holders, err := r.nameHolders(slices.Concat(machines, users))
	if err != nil {
		return plan, err
	}
	for _, holder := range holders {
		before, err := r.HolderState(holder.ID())
		if err != nil {
			return plan, err
		}
		key, err := r.KeyOf(holder.Holder)
		switch {
		case err != nil:
			return plan, err
		case holder.ID() == admin:
			plan.Moving = append(plan.Moving, holder)
		case holder.State == domain.HolderLeft || before == domain.HolderLeft:
			holder.State = domain.HolderLeft
			plan.Stranded = append(plan.Stranded, holder)
		case key == "" && (holder.IsUser() || holder.Started):
			holder.State = domain.HolderLeft
			plan.Unproven = append(plan.Unproven, holder)
		default:
			plan.Moving = append(plan.Moving, holder)
		}
	}
	return plan, nil
}

// machineHolders returns every machine that has an attempt. It refuses while any agent could not move.
func (r Reader) machineHolders() (holders []domain.Holder, _ error) {
	models, err := r.Models()
	if err != nil {
		return nil, err
	}
	for _, model := range models {
		if model.Rollout.Version == releaseWithoutRotation {
			return nil, domain.Conflictf(`model %q has the agents of release %s, which cannot move to a new CA; run "muster upgrade-model -m %s" first`,
				model.Name, releaseWithoutRotation, model.Name)
		}
		machines, err := r.Machines(model.UUID)
		if err != nil {
			return nil, err
		}
		for _, machine := range machines {
			if machine.Started() && machine.Life != domain.Dead && machine.Agent.Version == releaseWithoutRotation {
				return nil, domain.Conflictf(`machine %s of model %q has the agent of release %s, which cannot move to a new CA; `+
					`first run, or let finish, "muster upgrade-model -m %s", or remove the machine`, machine.Key.ID, model.Name, releaseWithoutRotation, model.Name)
			}
			if machine.Claim != "" {
				holders = append(holders, domain.Holder{State: domain.HolderAwaited, Machine: machine.Key, Claim: machine.Claim})
			}
		}
	}
	return holders, nil
}

// userHolders returns every user's certificates, and adds the unspent invitations to a plan.
func (r Reader) userHolders(plan *RotationPlan) (holders []domain.Holder, _ error) {
	users, err := r.Users()
	if err != nil {
		return nil, err
	}
	for _, user := range users {
		state, credentials := domain.HolderAwaited, user.Credentials
		if len(credentials) == 0 {
			// The user is suspended, or has yet to register.
			state, credentials = domain.HolderLeft, everyCredential(user)
		}
		for _, credential := range credentials {
			holders = append(holders, domain.Holder{State: state, User: user.Name, Credential: credential})
		}
		invitation, err := r.Invitation(user.Name)
		if err != nil {
			return nil, err
		}
		if invitation.Credential != "" && invitation.KeyDigest == "" {
			plan.Invitations = append(plan.Invitations, invitation)
		}
	}
	return holders, nil
}
