package store

import (
	"database/sql"
	"errors"
	"net/netip"

	"github.com/muster-ha/muster/internal/domain"
	"github.com/muster-ha/muster/plugins"
)

func init() {
	register[Regenerate]()
	register[Identify]()
}

// Regenerate starts a new generation of the cluster, with one member. It is
// applied to a copy of the state, which then starts a new log. Every earlier
// member id is retired, and the other controllers become ordinary machines.
type Regenerate struct {
	// Generation must be above any that the clouds show, as well as the state's.
	Generation uint64 `json:"generation"`
	// Member is fresh.
	Member domain.MemberID `json:"member"`
	// Exactly one of these is set.
	Recovery    *Recovery    `json:"recovery,omitempty"`
	Restoration *Restoration `json:"restoration,omitempty"`
}

// Recovery carries on from a surviving controller's state.
type Recovery struct {
	// Claim names the survivor.
	Claim plugins.Claim `json:"claim"`
	// Interfaces, if any, replace those on record.
	Interfaces []plugins.Interface `json:"interfaces,omitempty"`
	// Misreported is what the cloud shows in their place, if an operator gave them.
	Misreported []netip.Addr `json:"misreported,omitempty"`
	// Skip is how many machine numbers were used beyond this copy of the state.
	Skip int `json:"skip,omitempty"`
}

// Restoration carries on from a backup, on a machine that a client acquired.
type Restoration struct {
	// Machine and Attempt are as in a domain.Seed.
	Machine   domain.Machine `json:"machine"`
	Attempt   domain.Attempt `json:"attempt"`
	KeyDigest domain.Digest  `json:"key"`
	// Skip is how many machine numbers may have been used since the backup.
	Skip int `json:"skip"`
	// Admin, if set, is one more certificate for the admin user.
	Admin domain.CredentialID `json:"admin,omitempty"`
	// Cloud, if set, is how the controllers' cloud is reached now.
	Cloud *plugins.Cloud `json:"cloud,omitempty"`
}

// Regeneration is what Regenerate did.
type Regeneration struct {
	Controller domain.MachineKey `json:"controller"`
	// Demoted are the machines that lost the controller role.
	Demoted []domain.MachineID `json:"demoted,omitempty"`
	// Held are the machines that wait for an operator.
	Held []domain.MachineKey `json:"held,omitempty"`
}

// Kind implements Command.
func (Regenerate) Kind() Kind { return "regenerate" }

func (c Regenerate) apply(tx *tx) (done Regeneration, err error) {
	old, err := tx.Controllers()
	if err != nil {
		return done, err
	}
	if err := c.check(tx, old); err != nil {
		return done, err
	}
	cluster := old.Cluster
	cluster.Generation, cluster.Regenerated = c.Generation, tx.now
	cluster.Destroying = cluster.Destroying && c.Restoration == nil
	if err := tx.putCluster(cluster); err != nil {
		return done, err
	}
	if done.Demoted, err = c.disband(tx, old); err != nil {
		return done, err
	}
	if c.Recovery != nil {
		if done.Controller, err = c.Recovery.keepSurvivor(tx, old, c.Member); err == nil {
			done.Held, err = tx.holdBooting()
		}
	} else if done.Held, err = tx.holdUnfinished(); err == nil {
		done.Controller, err = c.Restoration.found(tx, cluster, c.Member)
	}
	if err != nil {
		return done, err
	}
	return done, tx.putMembership(domain.Membership{Index: old.Membership.Index, Members: []domain.Member{{ID: c.Member, Voter: true}}})
}

func (c Regenerate) check(tx *tx, old domain.Controllers) error {
	retired, err := tx.Retired(c.Member)
	_, taken := old.ByMember(c.Member)
	switch {
	case err != nil:
		return err
	case (c.Recovery == nil) == (c.Restoration == nil):
		return domain.Invalidf("a new generation starts from either a survivor or a backup")
	case old.Cluster.UUID == "":
		return domain.Conflictf("this copy of the state is empty")
	case c.Generation <= old.Cluster.Generation:
		return domain.Conflictf("generation %d does not follow %d", c.Generation, old.Cluster.Generation)
	case c.Member == "" || retired || taken || old.Membership.Has(c.Member):
		return domain.Invalidf("member id %q is not fresh", c.Member)
	}
	return nil
}

// disband retires every member, and ends the roles of all but a survivor.
func (c Regenerate) disband(tx *tx, old domain.Controllers) (demoted []domain.MachineID, err error) {
	for _, member := range old.Membership.Members {
		err = errors.Join(err, tx.retire(member.ID))
	}
	for _, controller := range old.Machines {
		err = errors.Join(err, tx.retire(controller.Member()))
		machine := controller.Machine
		switch {
		case c.Recovery != nil && machine.Claim == c.Recovery.Claim:
			continue
		case c.Recovery != nil && machine.WantsRole() && !machine.Started():
			// It is on its way, and is still of use as a controller.
			machine.Controller = &domain.Role{}
		default:
			machine.Controller = nil
			demoted = append(demoted, machine.Key.ID)
		}
		err = errors.Join(err, tx.putMachine(machine))
	}
	return demoted, err
}

// keepSurvivor calls off any removal of the survivor: it is all there is.
func (c Recovery) keepSurvivor(tx *tx, old domain.Controllers, member domain.MemberID) (domain.MachineKey, error) {
	machine, attempt, err := tx.Holder(c.Claim)
	if err != nil {
		return machine.Key, err
	}
	if machine.Controller == nil {
		return machine.Key, domain.Conflictf("machine %s is not a controller in its own copy of the state", machine.Key.ID)
	}
	moved := attempt
	if len(c.Interfaces) > 0 {
		moved.Instance.Interfaces, moved.Misreported = c.Interfaces, c.Misreported
	}
	address, err := domain.ChoosePeerAddress(moved.Instance, old.Cluster.Settings().HASpace, machine.Controller.PeerAddress, true)
	if err != nil {
		return machine.Key, domain.Conflictf("machine %s: %v", machine.Key.ID, err)
	}
	machine.Life, machine.Forced, machine.KeepInstance = domain.Alive, false, false
	machine.Controller = &domain.Role{Member: member, PeerAddress: address}
	return machine.Key, errors.Join(tx.putMachine(machine), tx.replaceAttempt(attempt, moved), tx.skipNumbers(max(c.Skip, 0)))
}

// holdBooting keeps a timeout from wiping a machine that started after a
// survivor's log ends. Its agent lifts the hold by reporting in.
func (tx *tx) holdBooting() (held []domain.MachineKey, err error) {
	machines, err := tx.machines(`SELECT machine.record FROM machine JOIN attempt ON attempt.claim = machine.record ->> '$.claim'
		WHERE machine.life = ? AND attempt.phase = ?`, domain.Alive, domain.Booting)
	for _, machine := range machines {
		machine.Held = true
		held = append(held, machine.Key)
		err = errors.Join(err, tx.putMachine(machine))
	}
	return held, err
}

// holdUnfinished stops all that was under way, since a backup cannot tell how it ended.
func (tx *tx) holdUnfinished() (held []domain.MachineKey, err error) {
	machines, err := tx.machines(`SELECT record FROM machine`)
	for _, machine := range machines {
		if machine.Life != domain.Alive || !machine.Started() {
			machine.Held = true
			held = append(held, machine.Key)
			err = errors.Join(err, tx.putMachine(machine), tx.revokeSurrender(machine))
		}
	}
	return held, err
}

func (c Restoration) found(tx *tx, cluster domain.Cluster, member domain.MemberID) (domain.MachineKey, error) {
	address, err := domain.ChoosePeerAddress(c.Attempt.Instance, cluster.Settings().HASpace, netip.Addr{}, true)
	if err != nil {
		return domain.MachineKey{}, domain.Invalidf("the new controller: %v", err)
	}
	if c.Skip < 0 {
		return domain.MachineKey{}, domain.Invalidf("machine numbers cannot go back")
	}
	setting, err := tx.Setting(cluster.ControllerModel)
	if err != nil {
		return domain.MachineKey{}, err
	}
	if c.Cloud != nil {
		setting.Cloud.Spec = *c.Cloud
	}
	if err := errors.Join(tx.putCloud(setting.Cloud), tx.skipNumbers(c.Skip), c.admit(tx)); err != nil {
		return domain.MachineKey{}, err
	}
	c.Machine.Cloud = setting.Cloud.Name
	err = tx.addFounder(cluster.ControllerModel, c.Machine, c.Attempt, domain.Role{Member: member, PeerAddress: address}, c.KeyDigest)
	if err != nil {
		return domain.MachineKey{}, err
	}
	attempt, err := tx.Attempt(c.Attempt.Claim)
	return attempt.Machine, err
}

func (c Restoration) admit(tx *tx) error {
	if c.Admin == "" {
		return nil
	}
	admin, err := tx.User(domain.AdminUser)
	if err != nil && domain.RefusalOf(err) != domain.NotFound {
		return err
	}
	if admin.Access != domain.Superuser {
		// Whoever had the name with less access does not gain more.
		admin = domain.User{Name: domain.AdminUser, Access: domain.Superuser}
	}
	admin.Credentials = append(admin.Credentials, c.Admin)
	return tx.putUser(admin)
}

// skipNumbers moves on the numbers of every model's machines and every host's containers.
func (tx *tx) skipNumbers(skip int) error {
	return errors.Join(
		tx.exec(`INSERT OR IGNORE INTO sequence (model, host, next)
			SELECT uuid, '', 0 FROM model UNION ALL SELECT model, id, 0 FROM machine WHERE host = ''`),
		tx.exec(`UPDATE sequence SET next = next + ?`, skip),
	)
}

// NextNumbers returns the number of the next machine, for each model that has had one.
func (r Reader) NextNumbers() (map[domain.ModelUUID]int, error) {
	numbers := map[domain.ModelUUID]int{}
	err := r.each(func(rows *sql.Rows) error {
		var model domain.ModelUUID
		var next int
		err := rows.Scan(&model, &next)
		numbers[model] = next
		return err
	}, `SELECT model, next FROM sequence WHERE host = ''`)
	return numbers, err
}

// Identify gives its instance to an attempt that a backup caught before the
// cloud had answered, and whose agent has since come back.
type Identify struct {
	Claim    plugins.Claim    `json:"claim"`
	Instance plugins.Instance `json:"instance"`
}

// Kind implements Command.
func (Identify) Kind() Kind { return "identify" }

func (c Identify) apply(tx *tx) (Done, error) {
	before, err := tx.Attempt(c.Claim)
	if err != nil || before.Phase != domain.Joined || before.Instance.ID != "" {
		return Done{}, err
	}
	after := before
	after.Instance, after.Lost = c.Instance, false
	after.Instance.Mark = plugins.Mark{}
	return Done{}, tx.replaceAttempt(before, after)
}
