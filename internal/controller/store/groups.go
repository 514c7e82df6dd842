package store

import (
	"slices"

	"github.com/muster-ha/muster/internal/core/declaration"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
)

// This file has what machines get from their groups in a fleet file.

// NodesOf returns where some machines are.
func NodesOf(provisionings []domain.Provisioning) declaration.Nodes {
	nodes := declaration.Nodes{}
	for _, p := range provisionings {
		if node, found := p.Whereabouts(); found {
			nodes[p.Key.ID] = node
		}
	}
	return nodes
}

// UserData returns the text of a group's user data. It is "" for no digest.
func (r Reader) UserData(model domain.ModelUUID, digest domain.Digest) (string, error) {
	if digest == "" {
		return "", nil
	}
	return record[string](r, domain.NotFoundf("the user data of the machine's group is not on record"),
		`SELECT record FROM user_data WHERE model = ? AND digest = ?`, model, digest)
}

// UserDataOf returns the user data that a machine has from its group.
func (r Reader) UserDataOf(key domain.MachineKey) (string, error) {
	digest, err := record[domain.Digest](r, nil,
		`SELECT json_quote(record ->> '$.group."user-data"') FROM machine WHERE model = ? AND id = ?`, key.Model, key.ID)
	if err != nil {
		return "", err
	}
	return r.UserData(key.Model, digest)
}

// saveUserData stores the user data of groups, and deletes any that no machine names.
func (tx *tx) saveUserData(model domain.ModelUUID, groups []declaration.Group) error {
	if !tx.atFormat(2) {
		return nil
	}
	if err := tx.putUserData(model, groups); err != nil {
		return err
	}
	return tx.exec(`DELETE FROM user_data WHERE model = ?1 AND digest NOT IN (
		SELECT coalesce(record ->> '$.group."user-data"', '') FROM machine WHERE model = ?1)`, model)
}

func (tx *tx) putUserData(model domain.ModelUUID, groups []declaration.Group) error {
	for _, group := range groups {
		if digest := domain.UserDataDigest(group.UserData); digest != "" {
			if err := tx.put(group.UserData, `INSERT INTO user_data (model, digest, record) VALUES (?, ?, ?) ON CONFLICT DO NOTHING`, model, digest); err != nil {
				return err
			}
		}
		if err := tx.putUserData(model, group.Containers); err != nil {
			return err
		}
	}
	return nil
}

// dropUserDataOf deletes the user data of a machine that is about to go, unless another has it too.
func (tx *tx) dropUserDataOf(key domain.MachineKey) error {
	if !tx.atFormat(2) {
		return nil
	}
	return tx.exec(`DELETE FROM user_data WHERE model = ?1
		AND digest = (SELECT record ->> '$.group."user-data"' FROM machine WHERE model = ?1 AND id = ?2)
		AND NOT EXISTS (SELECT 1 FROM machine WHERE model = ?1 AND id != ?2 AND record ->> '$.group."user-data"' = user_data.digest)`, key.Model, key.ID)
}

// ZoneHolds returns the zones that a model's machines with some label are in, or are bound for.
func (r Reader) ZoneHolds(model domain.ModelUUID, label string) (holds domain.ZoneHolds, _ error) {
	if label == "" {
		return nil, nil
	}
	machines, err := r.machines(`SELECT record FROM machine WHERE model = ? AND host = '' AND record ->> '$.label' = ?`, model, label)
	for _, machine := range machines {
		provisioning, err := r.Provisioning(machine.Key)
		if err != nil {
			return nil, err
		}
		holds = append(holds, provisioning.ZoneHolds()...)
	}
	return holds, err
}

// labelRule reports whether any machine has a label, and whether one has the rule of one for each zone.
func (r Reader) labelRule(model domain.ModelUUID, label string) (members, ruled bool, _ error) {
	rules, err := records[bool](r, `SELECT DISTINCT coalesce(record -> '$.group."one-per-zone"', 'false') FROM machine
		WHERE model = ? AND host = '' AND record ->> '$.label' = ?`, model, label)
	return len(rules) > 0, slices.Contains(rules, true), err
}

// checkZoneFree refuses a claim that would break the rule of one for each zone.
func (tx *tx) checkZoneFree(machine domain.Machine, zone string) error {
	if !machine.Group.OnePerZone {
		return nil
	}
	holds, err := tx.ZoneHolds(machine.Key.Model, machine.Label)
	if _, barred := holds.Bars(machine, zone); barred && err == nil {
		return domain.Conflictf("machine %s cannot claim a node in zone %q, since label %s has one machine for each zone", machine.Key.ID, zone, machine.Label)
	}
	return err
}

// AwaitedPlacements returns the placements of a model's machines that have yet to claim a node.
func (r Reader) AwaitedPlacements(model domain.ModelUUID) ([]placement.Directive, error) {
	return records[placement.Directive](r, `SELECT record -> '$.placement' FROM machine
		WHERE model = ? AND record -> '$.placement' IS NOT NULL AND record -> '$.claim' IS NULL AND life = ?`, model, domain.Alive)
}

// AwaitingNodes returns the machines of every model for which a cloud is next to be asked for a node, in order.
func (r Reader) AwaitingNodes(cloud domain.CloudName) (waiting []domain.Provisioning, _ error) {
	machines, err := r.machines(`SELECT record FROM machine WHERE record -> '$.claim' IS NULL AND record ->> '$.cloud' = ?`, cloud)
	for _, machine := range machines {
		provisioning, err := r.Provisioning(machine.Key)
		if err != nil {
			return nil, err
		}
		if provisioning.NeedsAttempt() && !machine.Held {
			waiting = append(waiting, provisioning)
		}
	}
	return waiting, err
}
