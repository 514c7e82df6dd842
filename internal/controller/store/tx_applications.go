package store

import (
	"reflect"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
)

// This file writes applications, units and charms.

// sequenceName names one of a model's rows in the sequence table: "" for its machines, a
// host's id for its containers, or one of these, which last as long as the model.
type sequenceName string

const (
	storageSequence sequenceName = "storage"
	refreshSequence sequenceName = "refresh"
)

func unitSequence(application domain.ApplicationName) sequenceName {
	return "units of " + sequenceName(application)
}

// nextNumber counts from 0, and gives no number twice.
func (tx *tx) nextNumber(model domain.ModelUUID, name sequenceName) (number int, err error) {
	err = tx.each(into(&number), `INSERT INTO sequence (model, host, next) VALUES (?, ?, 1)
		ON CONFLICT DO UPDATE SET next = next + 1 RETURNING next - 1`, model, name)
	return number, err
}

func (tx *tx) putCharm(archive domain.Charm) error {
	tx.noteChange(CharmFiles())
	return tx.put(archive, `INSERT INTO charm (sha256, record) VALUES (?, ?) ON CONFLICT DO NOTHING`, archive.SHA256)
}

// deleteUnusedCharms follows each change that may have ended the last use of a charm or a resource.
func (tx *tx) deleteUnusedCharms() error {
	tx.noteChange(CharmFiles())
	return tx.exec(`DELETE FROM charm WHERE sha256 NOT IN (SELECT charm FROM application)
		AND NOT EXISTS (SELECT 1 FROM unit WHERE unit.charm = charm.sha256)`)
}

// putApplication saves an application. The caller notes a change to the roster, or to what its units are told.
func (tx *tx) putApplication(application domain.Application) error {
	tx.noteChange(Applications(application.Key.Model))
	return tx.put(application, `INSERT INTO application (model, name, life, charm, record) VALUES (?, ?, ?, ?, ?)
		ON CONFLICT DO UPDATE SET life = excluded.life, charm = excluded.charm, record = excluded.record`,
		application.Key.Model, application.Key.Name, application.Life, application.Charm.SHA256)
}

// noteAllUnits wakes every machine that has a unit of an application.
func (tx *tx) noteAllUnits(key domain.ApplicationKey) error {
	return tx.wake(wakeUp{key, machineUnitsSubject})
}

// wakeUp is a change that concerns the machine of every unit of an application.
type wakeUp struct {
	application domain.ApplicationKey
	subject     subject
}

func (tx *tx) wake(w wakeUp) error {
	if tx.woken[w] {
		return nil
	}
	tx.woken[w] = true
	key := w.application
	machines, err := tx.keys(`SELECT DISTINCT model, machine FROM unit WHERE model = ? AND application = ?`, key.Model, key.Name)
	for _, machine := range machines {
		tx.noteChange(Topic{subject: w.subject, machine: machine})
	}
	return err
}

// finishApplication deletes an application if it is dying and has no units or relations.
func (tx *tx) finishApplication(key domain.ApplicationKey) error {
	deleted, err := tx.exists(`DELETE FROM application WHERE model = ?1 AND name = ?2 AND life != ?3
		AND NOT EXISTS (SELECT 1 FROM unit WHERE model = ?1 AND application = ?2)
		AND NOT EXISTS (SELECT 1 FROM relation WHERE model = ?1 AND ?2 IN (provider, requirer)) RETURNING 1`, key.Model, key.Name, domain.Alive)
	if err != nil || !deleted {
		return err
	}
	tx.noteChange(Applications(key.Model), Roster())
	return tx.deleteUnusedCharms()
}

// replaceUnit saves a unit in place of what it was. A zero before adds one.
func (tx *tx) replaceUnit(before, after domain.Unit) error {
	if reflect.DeepEqual(before, after) {
		return nil
	}
	tx.noteChange(Applications(after.Key.Model))
	if before.Life != after.Life || before.Incarnation != after.Incarnation || before.Forced != after.Forced {
		tx.noteChange(Roster())
	}
	// An agent is not told of these two.
	before.Running, before.LastReport = after.Running, after.LastReport
	if !reflect.DeepEqual(before, after) {
		tx.noteChange(UnitsOn(after.MachineKey()))
	}
	name := after.Key.Name
	return tx.put(after, `INSERT INTO unit (model, application, number, machine, life, charm, record) VALUES (?, ?, ?, ?, ?, ?, ?)
		ON CONFLICT DO UPDATE SET life = excluded.life, charm = excluded.charm, record = excluded.record`,
		after.Key.Model, name.Application(), name.Number(), after.Machine, after.Life, after.Charm.SHA256)
}

// deleteUnits also deletes what was kept only for the units. If one leads, its application goes on
// naming it, since it may still believe that it does.
func (tx *tx) deleteUnits(units []domain.Unit) error {
	readApplication, hadOldCharm := once(tx.Application), false
	for _, unit := range units {
		key := unit.Key
		application, err := readApplication(key.Application())
		if err != nil {
			return err
		}
		if err := tx.failTasksOfRemoved(unit.Key); err != nil {
			return err
		}
		hadOldCharm = hadOldCharm || unit.Charm.Stamp() != application.Charm.Stamp()
		tx.noteChange(Applications(key.Model), Roster(), UnitsOn(unit.MachineKey()), Topic{subject: removalSubject, model: key.Model})
		if err := tx.inEachRelation(unit, tx.leaveRelation); err != nil {
			return err
		}
		if err := tx.releaseUnitSecrets(key); err != nil {
			return err
		}
		err = tx.exec(`DELETE FROM unit WHERE model = ? AND application = ? AND number = ?`, key.Model, key.Name.Application(), key.Name.Number())
		if err != nil {
			return err
		}
	}
	for _, key := range distinct(lists.Map(units, func(unit domain.Unit) domain.ApplicationKey { return unit.Key.Application() })) {
		if err := tx.finishApplication(key); err != nil {
			return err
		}
	}
	if err := tx.replaceSubordinates(units); err != nil || !hadOldCharm {
		return err
	}
	return tx.deleteUnusedCharms()
}

// deleteUnitsOn deletes a machine's units without their hooks.
func (tx *tx) deleteUnitsOn(machine domain.MachineKey) error {
	units, err := tx.UnitsOn(machine)
	if err != nil {
		return err
	}
	return tx.deleteUnits(units)
}
