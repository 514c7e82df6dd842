package store

import (
	"github.com/muster-ha/muster/internal/core/domain"
)

// This file has the narrow reads that leadership makes every second. An
// application's record may hold a megabyte of settings, which they do not decode.

// Lead says who leads an application.
type Lead struct {
	Application domain.ApplicationKey  `json:"application"`
	UUID        domain.ApplicationUUID `json:"uuid"`
	Leader      domain.UnitName        `json:"leader"`
	Epoch       uint64                 `json:"epoch"`
	// Machine is the leader's. It is "" if there is no leader, or if its unit has gone or has been wiped.
	Machine domain.MachineID `json:"machine"`
}

const selectLeads = `SELECT json_object('application', json_object('model', a.model, 'name', a.name), 'uuid', a.record ->> '$.uuid',
		'leader', a.record ->> '$.leader', 'epoch', a.record ->> '$."leader-epoch"', 'machine', u.machine)
	FROM application a LEFT JOIN unit u ON u.model = a.model AND u.application = a.name
		AND u.number = CAST(substr(nullif(a.record ->> '$.leader', ''), length(a.name) + 2) AS INTEGER)
		AND u.record ->> '$.incarnation' != ''`

// Lead finds who leads an application.
func (r Reader) Lead(key domain.ApplicationKey) (Lead, error) {
	return workloadRecord[Lead](r, domain.NotFoundf("application %q not found", key.Name),
		selectLeads+` WHERE a.model = ? AND a.name = ?`, key.Model, key.Name)
}

// Leads returns who leads each application of every model.
func (r Reader) Leads() ([]Lead, error) {
	return workloadRecords[Lead](r, selectLeads+` ORDER BY a.model, a.name`)
}

// LeadCandidate is an alive unit that an agent has taken on.
type LeadCandidate struct {
	Unit    domain.UnitName  `json:"unit"`
	Machine domain.MachineID `json:"machine"`
	InError bool             `json:"in-error"`
}

// LeadCandidates returns the units that could lead an application, by number.
func (r Reader) LeadCandidates(key domain.ApplicationKey) ([]LeadCandidate, error) {
	return workloadRecords[LeadCandidate](r, `SELECT json_object('unit', application || '/' || number, 'machine', machine,
			'in-error', json(iif(record ->> '$.failure' IS NULL, 'false', 'true')))
		FROM unit WHERE model = ? AND application = ? AND life = ? AND record ->> '$.incarnation' != '' ORDER BY number`,
		key.Model, key.Name, domain.Alive)
}
