package store

import (
	"cmp"
	"context"
	"database/sql"
	"slices"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// Machine finds a machine.
func (r Reader) Machine(key domain.MachineKey) (domain.Machine, error) {
	return record[domain.Machine](r, domain.NotFoundf("machine %s not found", key.ID),
		`SELECT record FROM machine WHERE model = ? AND id = ?`, key.Model, key.ID)
}

// Machines returns a model's machines and containers, in order.
func (r Reader) Machines(model domain.ModelUUID) ([]domain.Machine, error) {
	return r.machines(`SELECT record FROM machine WHERE model = ?`, model)
}

// Containers returns the containers on a host, in order.
func (r Reader) Containers(host domain.MachineKey) ([]domain.Machine, error) {
	return r.machines(`SELECT record FROM machine WHERE model = ? AND host = ?`, host.Model, host.ID)
}

// HostsContainers reports whether a host has containers, or attempts at them.
func (r Reader) HostsContainers(host domain.MachineKey) (bool, error) {
	// "0" is the character after "/".
	return r.exists(`SELECT 1 FROM machine WHERE model = ?1 AND host = ?2
		UNION ALL SELECT 1 FROM attempt WHERE model = ?1 AND machine > ?2 || '/' AND machine < ?2 || '0' LIMIT 1`, host.Model, host.ID)
}

// Dying returns the dying machines of every model.
func (r Reader) Dying() ([]domain.Machine, error) {
	return r.machines(`SELECT record FROM machine WHERE life = ?`, domain.Dying)
}

// Attempt finds the attempt that made a claim.
func (r Reader) Attempt(claim plugins.Claim) (domain.Attempt, error) {
	return record[domain.Attempt](r, domain.NotFoundf("no attempt has that claim"), `SELECT record FROM attempt WHERE claim = ?`, claim)
}

// attemptOrZero is Attempt with a zero attempt in place of the refusal.
func (r Reader) attemptOrZero(claim plugins.Claim) (domain.Attempt, error) {
	return record[domain.Attempt](r, nil, `SELECT record FROM attempt WHERE claim = ?`, claim)
}

// Attempts returns every attempt of every model, in the order of their machines.
func (r Reader) Attempts() ([]domain.Attempt, error) {
	attempts, err := records[domain.Attempt](r, `SELECT record FROM attempt`)
	slices.SortFunc(attempts, func(a, b domain.Attempt) int {
		return cmp.Or(a.Machine.Compare(b.Machine), cmp.Compare(a.Number, b.Number), cmp.Compare(a.Claim, b.Claim))
	})
	return attempts, err
}

// Provisioning returns a machine with its attempts. Either may be absent.
func (r Reader) Provisioning(key domain.MachineKey) (domain.Provisioning, error) {
	machine, err := record[*domain.Machine](r, nil, `SELECT record FROM machine WHERE model = ? AND id = ?`, key.Model, key.ID)
	if err != nil {
		return domain.Provisioning{}, err
	}
	attempts, err := records[domain.Attempt](r,
		`SELECT record FROM attempt WHERE model = ? AND machine = ? ORDER BY number`, key.Model, key.ID)
	return domain.Provisioning{Key: key, Machine: machine, Attempts: attempts}, err
}

// Provisionings returns each of a model's machines with its attempts, in order.
func (r Reader) Provisionings(model domain.ModelUUID) ([]domain.Provisioning, error) {
	machines, err := r.Machines(model)
	if err != nil {
		return nil, err
	}
	attempts, err := records[domain.Attempt](r, `SELECT record FROM attempt WHERE model = ? ORDER BY machine, number`, model)
	if err != nil {
		return nil, err
	}
	byMachine := make(map[domain.MachineID][]domain.Attempt, len(machines))
	for first, next := 0, 1; first < len(attempts); next++ {
		if id := attempts[first].Machine.ID; next == len(attempts) || attempts[next].Machine.ID != id {
			byMachine[id], first = attempts[first:next:next], next
		}
	}
	provisionings := make([]domain.Provisioning, len(machines))
	for i := range machines {
		key := machines[i].Key
		provisionings[i] = domain.Provisioning{Key: key, Machine: &machines[i], Attempts: byMachine[key.ID]}
	}
	return provisionings, nil
}

// MachineKeys returns the key of everything that has a record or an attempt.
func (r Reader) MachineKeys() ([]domain.MachineKey, error) {
	return r.keys(`SELECT model, id FROM machine UNION SELECT model, machine FROM attempt`)
}

// UnsettledKeys is MachineKeys without the live machines that have nothing but
// the attempt that started them, in no doubt. That is most of a fleet.
func (r Reader) UnsettledKeys() ([]domain.MachineKey, error) {
	return r.keys(`SELECT model, id FROM machine m
		WHERE life != ?1 OR NOT EXISTS (SELECT 1 FROM attempt WHERE claim = m.record ->> '$.claim')
		UNION SELECT model, machine FROM attempt a
		WHERE phase != ?2 OR record -> '$.doubt' IS NOT NULL
			OR NOT EXISTS (SELECT 1 FROM machine m WHERE m.model = a.model AND m.id = a.machine AND m.record ->> '$.claim' = a.claim)`,
		domain.Alive, domain.Joined)
}

// Running returns the machines whose agents have started, and are not dead.
func (r Reader) Running() ([]domain.MachineKey, error) {
	return r.keys(`SELECT model, id FROM machine WHERE life != ? AND record -> '$.agent' IS NOT NULL`, domain.Dead)
}

func (r Reader) keys(query string, args ...any) ([]domain.MachineKey, error) {
	var keys []domain.MachineKey
	err := r.each(func(rows *sql.Rows) error {
		var key domain.MachineKey
		err := rows.Scan(&key.Model, &key.ID)
		keys = append(keys, key)
		return err
	}, query, args...)
	slices.SortFunc(keys, domain.MachineKey.Compare)
	return keys, err
}

// Reserved reports whether an attempt reserves a node.
func (r Reader) Reserved(cloud domain.CloudName, node plugins.InstanceID) (bool, error) {
	return r.exists(`SELECT 1 FROM attempt WHERE cloud = ? AND reserves = ?`, cloud, node)
}

// Spread counts a model's open attempts by zone, and by the place that they
// create their instance in.
func (r Reader) Spread(model domain.ModelUUID) (zones, places map[string]int, err error) {
	zones, places = map[string]int{}, map[string]int{}
	err = r.each(func(rows *sql.Rows) error {
		var zone, place string
		var count int
		err := rows.Scan(&zone, &place, &count)
		zones[zone] += count
		if place != "" {
			places[place] += count
		}
		return err
	}, `SELECT zone, place, count FROM spread WHERE model = ?`, model)
	return zones, places, err
}

// Tally counts a model's machines, and the cores of their instances.
func (r Reader) Tally(model domain.ModelUUID) (machines int, cores uint64, err error) {
	err = r.each(into(&machines, &cores), `SELECT
		(SELECT count(*) FROM machine WHERE model = ?1),
		(SELECT coalesce(sum(record ->> '$.instance.Hardware.Cores'), 0) FROM attempt WHERE model = ?1 AND phase = ?2)`,
		model, domain.Joined)
	return machines, cores, err
}

// Holder returns the machine that a claim's certificate identifies, with the
// attempt. It refuses a claim that is no longer the machine's current one.
func (r Reader) Holder(claim plugins.Claim) (domain.Machine, domain.Attempt, error) {
	attempt, err := r.Attempt(claim)
	var machine domain.Machine
	if err == nil {
		machine, err = r.Machine(attempt.Machine)
	}
	live := attempt.Phase.UnderWay() || attempt.Phase == domain.Joined
	current := live && machine.Claim == claim && machine.Life != domain.Dead
	if domain.IsNotFound(err) || err == nil && !current {
		err = domain.Forbiddenf("the machine has been removed, or has moved on to another instance")
	}
	return machine, attempt, err
}

// joinedMachine selects, as m, the machine that claim ?1 has started and is still
// the current claim of. The commonest calls use it to avoid decoding an attempt.
const joinedMachine = ` FROM attempt a JOIN machine m ON m.model = a.model AND m.id = a.machine
	WHERE a.claim = ?1 AND a.phase = '` + string(domain.Joined) + `' AND m.life != '` + string(domain.Dead) + `' AND m.record ->> '$.claim' = ?1`

// startedMachineOf returns the machine whose current claim this is, if it has started, or else nil.
func (r Reader) startedMachineOf(claim plugins.Claim) (*domain.Machine, error) {
	return record[*domain.Machine](r, nil, `SELECT m.record`+joinedMachine, claim)
}

// currentClaim adds that the cluster is of generation ?2 or later.
const currentClaim = joinedMachine + `
	AND (SELECT record ->> '$.generation' FROM singleton WHERE name = '` + string(clusterRecord) + `') >= ?2`

// MachineInGoodStanding returns the started machine whose current claim this is, if the
// cluster is of at least that generation, or else nil.
func (r Reader) MachineInGoodStanding(claim plugins.Claim, generation uint64) (*domain.Machine, error) {
	return record[*domain.Machine](r, nil, `SELECT m.record`+currentClaim, claim, generation)
}

// InGoodStanding reports whether a claim has started its machine and is still
// its current one, in a cluster of at least that generation.
func (s *Store) InGoodStanding(ctx context.Context, claim plugins.Claim, generation uint64) bool {
	connection, err := s.readers.Conn(ctx)
	if err != nil {
		return false
	}
	defer func() { _ = connection.Close() }()
	// One statement is a transaction of its own.
	found, err := Reader{sql: &transaction{connection: connection}}.exists(`SELECT 1`+currentClaim, claim, generation)
	return found && err == nil
}

func idsOf(machines []domain.Machine) []domain.MachineID {
	return lists.Map(machines, func(m domain.Machine) domain.MachineID { return m.Key.ID })
}
