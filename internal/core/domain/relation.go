package domain

import (
	"strings"
	"time"

	"github.com/muster-ha/muster/internal/core/charm"
)

// RelationID numbers a relation within its model, from 0. No number is used twice.
type RelationID int

// RelationKey identifies a relation within the cluster.
type RelationKey struct {
	Model ModelUUID  `json:"model"`
	ID    RelationID `json:"id"`
}

// JujuInfo is the endpoint, and its interface, that every application provides without declaring it.
const JujuInfo = "juju-info"

// EndpointRef names an application's endpoint: "web:db". A user may leave Name out.
type EndpointRef struct {
	Application ApplicationName `json:"application"`
	Name        string          `json:"name,omitempty"`
}

// ParseEndpointRef reads APPLICATION[:ENDPOINT].
func ParseEndpointRef(text string) (EndpointRef, error) {
	application, name, hasName := strings.Cut(text, ":")
	parsed, err := ParseApplicationName(application)
	if err == nil && hasName && (name == "" || strings.Contains(name, ":")) {
		err = NotValidf("%q is not an endpoint, such as web:db", text)
	}
	return EndpointRef{Application: parsed, Name: name}, err
}

// String is the reverse of ParseEndpointRef.
func (e EndpointRef) String() string {
	return strings.TrimSuffix(string(e.Application)+":"+e.Name, ":")
}

// RelationEnd is one application's part in a relation.
type RelationEnd struct {
	EndpointRef
	Role charm.Role `json:"role"`
	// Subordinate is the application's.
	Subordinate bool `json:"subordinate,omitempty"`
}

// Relation joins two applications, or the units of one.
type Relation struct {
	Key RelationKey `json:"key"`
	// Life is never Dead: the record is deleted instead.
	Life  Life      `json:"life"`
	Since time.Time `json:"since"`
	// Ends has the provider and then the requirer, or the one end of a peer relation.
	Ends      []RelationEnd `json:"ends"`
	Interface string        `json:"interface"`
	// ContainerScoped lets a unit see only its own principal or subordinate.
	ContainerScoped bool `json:"container-scoped,omitempty"`
	// Forced means that removal does not wait for hooks that fail or hang.
	Forced bool `json:"forced,omitempty"`
	// Pruned counts the times that the records of departed units were dropped. When it changes, a copy of the data must be read again.
	Pruned int `json:"pruned,omitempty"`
}

// IsPeer reports whether the relation is among the units of one application.
func (r Relation) IsPeer() bool { return len(r.Ends) == 1 }

// EndsFor returns the end of one of the relation's applications, and the other. In a peer relation they are the same.
func (r Relation) EndsFor(application ApplicationName) (local, remote RelationEnd) {
	first, last := r.Ends[0], r.Ends[len(r.Ends)-1]
	if first.Application == application {
		return first, last
	}
	return last, first
}

// String names the relation by its ends: "db:server web:db".
func (r Relation) String() string {
	if r.IsPeer() {
		return r.Ends[0].String()
	}
	return r.Ends[0].String() + " " + r.Ends[1].String()
}

// RelationSequence orders the changes to one relation's data, from 1.
type RelationSequence uint64

// DataOwner is whose data in a relation it is: a unit's name, or an application's.
type DataOwner string

// Unit returns the owner as a unit, or false if it is an application.
func (o DataOwner) Unit() (UnitName, bool) { return UnitName(o), strings.Contains(string(o), "/") }

// Application returns the owner's application.
func (o DataOwner) Application() ApplicationName { return UnitName(o).Application() }

// RelationData is what one unit or application has put in a relation. A unit has one from when it
// enters the relation, and an application from its first write. Each lasts as long as the relation, but see MaxDepartedUnits.
type RelationData struct {
	Owner    DataOwner         `json:"owner"`
	Settings map[string]string `json:"settings,omitempty"`
	// Version changes with each change to Settings, even one that undoes the last. It covers their content too.
	Version Stamp `json:"version"`
	// Departed means that the unit is dying or has gone. In a dying relation, it may stay false until the unit has left.
	Departed bool `json:"departed,omitempty"`
	// Principal, in a container-scoped relation, is the unit itself or its principal. A unit sees only the units that share its own.
	Principal UnitName `json:"principal,omitempty"`
	// Sequence is that of the last change to this record.
	Sequence RelationSequence `json:"sequence"`
}

// MaxRelationData bounds the keys and values of one RelationData together, in bytes.
const MaxRelationData = 1 << 20

// MaxRelations bounds the relations of one application.
const MaxRelations = 1000

// When one end of a relation has the records of more than MaxDepartedUnits that have left it, all but the newest KeptDepartedUnits are dropped.
const MaxDepartedUnits, KeptDepartedUnits = 1000, 500

// RelationChanges is what one hook wrote in one relation. In a map, nil deletes the key.
type RelationChanges struct {
	Unit map[string]*string `json:"unit,omitempty"`
	// Application is refused unless the unit leads in UnitChanges.LeaderEpoch.
	Application map[string]*string `json:"application,omitempty"`
}

// RelationProgress is how far a unit has come in a relation. A unit is in the relation, and keeps
// it from being deleted, from the commit of relation-created until that of relation-broken.
type RelationProgress struct {
	// Seen is what the greatest Sequence of the remote end's data that the unit can see was, when it last owed
	// no hook in the relation. In a peer relation that includes its own. It is nil until then. A unit is up to
	// date if the two are equal, and commits this only when it is, so that a run of hooks costs one write.
	Seen *RelationSequence `json:"seen,omitempty"`
}

// RelationUpdate is what an agent is told of a relation that one of its units is in, or is to enter. It has only
// what the machine's units may read: the remote end's data, their own, and their application's if one leads or the
// relation is among peers.
type RelationUpdate struct {
	Relation Relation `json:"relation"`
	// Complete means that Data replaces all that the agent has. Otherwise it has the records that have changed.
	Complete bool           `json:"complete,omitempty"`
	Data     []RelationData `json:"data,omitempty"`
}
