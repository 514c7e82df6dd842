package store

import (
	stderrors "errors"
	"fmt"
	"reflect"
	"time"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/storedjson"
)

// tx is what a command reads and writes through. Each write notes the topics
// that it changes, whose watches are woken after the commit.
type tx struct {
	Reader
	now    time.Time
	origin Origin

	changes            []change
	controllersChanged bool
	// woken keeps a command that changes many units from waking an application's machines for each.
	woken map[wakeUp]bool
}

func (tx *tx) exec(statement string, args ...any) error {
	_, err := tx.sql.Exec(statement, args...)
	return err
}

// put runs a statement whose last parameter is a record.
func (tx *tx) put(value any, statement string, args ...any) error {
	encoded, err := storedjson.Marshal(value)
	if err != nil {
		return tx.sql.fail(err)
	}
	return tx.exec(statement, append(args, string(encoded))...)
}

func (tx *tx) noteChange(topics ...Topic) {
	for _, topic := range topics {
		tx.changes = append(tx.changes, change{topic: topic})
		tx.controllersChanged = tx.controllersChanged || topic == Controllers()
	}
}

func (tx *tx) noteMachineChange(key domain.MachineKey) {
	tx.changes = append(tx.changes, change{AnyProvisioning(), key})
	tx.noteStatusChange(key)
}

func (tx *tx) noteStatusChange(key domain.MachineKey) {
	tx.changes = append(tx.changes, change{AnyMachine(), key}, change{Machine(key), key})
	if key.ID.IsContainer() {
		tx.changes = append(tx.changes, change{Machine(key.Host()), key})
	}
}

func (tx *tx) putSingleton(name singleton, value any) error {
	return tx.put(value, `REPLACE INTO singleton (name, record) VALUES (?, ?)`, name)
}

func (tx *tx) putCluster(cluster domain.Cluster) error {
	tx.noteChange(Settings(), Controllers())
	return tx.putSingleton(clusterRecord, cluster)
}

// putMembership also notes a change to the controllers' machines, whose votes it changes.
func (tx *tx) putMembership(membership domain.Membership) error {
	tx.noteChange(Controllers())
	controllers, err := tx.Controllers()
	for _, machine := range controllers.Machines {
		tx.noteMachineChange(machine.Key)
	}
	return stderrors.Join(err, tx.putSingleton(membershipRecord, membership))
}

func (tx *tx) putCloud(cloud domain.Cloud) error {
	cloud.Description = tx.storable(cloud.Description)
	tx.noteChange(Settings())
	return tx.put(cloud, `INSERT INTO cloud (name, record) VALUES (?, ?)
		ON CONFLICT (name) DO UPDATE SET record = excluded.record`, cloud.Name)
}

func (tx *tx) putModel(model domain.Model) error {
	tx.noteChange(Settings())
	return tx.put(model, `INSERT INTO model (uuid, name, cloud, record) VALUES (?, ?, ?, ?)
		ON CONFLICT (uuid) DO UPDATE SET record = excluded.record`, model.UUID, model.Name, model.Cloud)
}

func (tx *tx) putUser(user domain.User) error {
	tx.noteChange(Settings())
	return tx.put(user, `REPLACE INTO user (name, record) VALUES (?, ?)`, user.Name)
}

func (tx *tx) putBinary(binary domain.Binary) error {
	tx.noteChange(Settings())
	return tx.put(binary, `REPLACE INTO binary (name, arch, record) VALUES (?, ?, ?)`, binary.Name, binary.Arch)
}

func (tx *tx) retire(member domain.MemberID) error {
	if member == "" {
		return nil
	}
	return tx.exec(`INSERT OR IGNORE INTO retired_member (id) VALUES (?)`, member)
}

// nextID numbers a new machine, or a new container if host is set. No number
// is used twice.
func (tx *tx) nextID(model domain.ModelUUID, host domain.MachineID) (domain.MachineID, error) {
	number, err := tx.nextNumber(model, sequenceName(host))
	if host != "" {
		return domain.MachineID(fmt.Sprintf("%s/lxd/%d", host, number)), err
	}
	return domain.MachineID(fmt.Sprint(number)), err
}

// putMachine saves a machine. A command that ends its role notes the change to Controllers itself.
func (tx *tx) putMachine(machine domain.Machine) error {
	tx.noteMachineChange(machine.Key)
	if machine.Controller != nil {
		tx.noteChange(Controllers())
	}
	if machine.Life == domain.Dying {
		tx.noteChange(DyingMachines())
	}
	return tx.put(machine, `INSERT INTO machine (model, id, host, life, controller, record) VALUES (?, ?, ?, ?, ?, ?)
		ON CONFLICT DO UPDATE SET life = excluded.life, controller = excluded.controller, record = excluded.record`,
		machine.Key.Model, machine.Key.ID, machine.Key.ID.Host(), machine.Life, machine.Controller != nil)
}

// putReport is putMachine for a started machine of which only the agent's
// report has changed. It wakes no worker that provisions.
func (tx *tx) putReport(machine domain.Machine) error {
	if machine.Controller != nil {
		return tx.putMachine(machine)
	}
	tx.noteStatusChange(machine.Key)
	return tx.put(machine, `UPDATE machine SET record = ?3 WHERE model = ?1 AND id = ?2`, machine.Key.Model, machine.Key.ID)
}

func (tx *tx) deleteMachine(key domain.MachineKey) error {
	tx.noteChange(Topic{subject: removalSubject, model: key.Model})
	tx.noteMachineChange(key)
	if key.ID.IsContainer() {
		// Its host may be waiting for it to go.
		tx.noteChange(DyingMachines())
	}
	return stderrors.Join(
		tx.deleteUnitsOn(key),
		tx.dropUserDataOf(key),
		tx.exec(`DELETE FROM sequence WHERE model = ? AND host = ?`, key.Model, key.ID),
		tx.exec(`DELETE FROM machine WHERE model = ? AND id = ?`, key.Model, key.ID),
	)
}

// replaceAttempt saves an attempt in place of what it was. A zero before adds
// one, and a zero after deletes one.
func (tx *tx) replaceAttempt(before, after domain.Attempt) error {
	if reflect.DeepEqual(before, after) {
		return nil
	}
	if from, to := spreadKeyOf(before), spreadKeyOf(after); from != to {
		if err := stderrors.Join(tx.count(from, -1), tx.count(to, 1)); err != nil {
			return err
		}
	}
	if after.Claim == "" {
		tx.noteMachineChange(before.Machine)
		return tx.exec(`DELETE FROM attempt WHERE claim = ?`, before.Claim)
	}
	tx.noteMachineChange(after.Machine)
	isController, err := tx.exists(`SELECT 1 FROM machine WHERE model = ? AND id = ? AND controller`, after.Machine.Model, after.Machine.ID)
	if err != nil {
		return err
	}
	if isController {
		tx.noteChange(Controllers())
	}
	var reserves any
	if after.Reserves() && after.Node() != "" {
		reserves = after.Node()
	}
	return tx.put(after, `INSERT INTO attempt (claim, model, machine, number, cloud, phase, reserves, record)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?)
		ON CONFLICT DO UPDATE SET phase = excluded.phase, reserves = excluded.reserves, record = excluded.record`,
		after.Claim, after.Machine.Model, after.Machine.ID, after.Number, after.Cloud, after.Phase, reserves)
}

// spreadKey is a row of the spread table; zero for an attempt that is not counted.
type spreadKey struct {
	model       domain.ModelUUID
	zone, place string
}

func spreadKeyOf(attempt domain.Attempt) spreadKey {
	if !attempt.Phase.Open() || attempt.Machine.ID.IsContainer() {
		return spreadKey{}
	}
	at := spreadKey{model: attempt.Machine.Model, zone: attempt.Zone()}
	if attempt.Candidate.Create {
		at.place = attempt.Candidate.ID
	}
	return at
}

func (tx *tx) count(at spreadKey, delta int) error {
	if at == (spreadKey{}) {
		return nil
	}
	return stderrors.Join(
		tx.exec(`INSERT INTO spread (model, zone, place, count) VALUES (?, ?, ?, ?)
			ON CONFLICT DO UPDATE SET count = count + excluded.count`, at.model, at.zone, at.place, delta),
		tx.exec(`DELETE FROM spread WHERE model = ? AND count = 0`, at.model),
	)
}

// replaceProvisioning saves whatever differs between two states of a machine.
func (tx *tx) replaceProvisioning(before, after domain.Provisioning) error {
	var err error
	switch {
	case after.Machine == nil && before.Machine != nil:
		err = tx.deleteMachine(after.Key)
	case !reflect.DeepEqual(before.Machine, after.Machine):
		err = tx.putMachine(*after.Machine)
	}
	find := func(attempts []domain.Attempt, like domain.Attempt) domain.Attempt {
		attempt, _ := lists.Find(attempts, func(a domain.Attempt) bool { return a.Claim == like.Claim })
		return attempt
	}
	for _, attempt := range before.Attempts {
		err = stderrors.Join(err, tx.replaceAttempt(attempt, find(after.Attempts, attempt)))
	}
	for _, attempt := range after.Attempts {
		if find(before.Attempts, attempt).Claim == "" {
			err = stderrors.Join(err, tx.replaceAttempt(domain.Attempt{}, attempt))
		}
	}
	return err
}

// choosePeerAddresses keeps each controller's peer address in step with its
// instance and with juju-ha-space. A member keeps the one it has over none.
func (tx *tx) choosePeerAddresses() error {
	controllers, err := tx.Controllers()
	if err != nil {
		return err
	}
	for _, machine := range controllers.Machines {
		role := *machine.Controller
		chosen, unfit := controllers.ChoosePeerAddress(machine)
		if chosen == role.PeerAddress || unfit != nil && role.Member != "" {
			continue
		}
		role.PeerAddress = chosen
		machine.Controller = &role
		if err := tx.putMachine(machine.Machine); err != nil {
			return err
		}
	}
	return nil
}
