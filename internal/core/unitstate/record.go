// Package unitstate decides what an agent does next for a unit. It does no I/O.
//
// A driver calls [Next] with the unit's [Record] and a [View], takes the [Step] that it
// returns, saves the record that results, and asks again. It may crash at any point, and
// carry on from the record that it last saved. No function here changes its arguments.
package unitstate

import (
	"maps"
	"time"

	"github.com/muster-ha/muster/internal/core/domain"
)

// Format is the version of a saved record.
const Format = 1

// BootID differs each time the machine boots.
type BootID = domain.BootID

// View is what a unit's next step depends on, besides its record.
type View struct {
	domain.UnitAssignment
	// Related has the relations whose ids the assignment lists.
	Related     map[domain.RelationID]*Relation
	Environment domain.HookEnvironment
	Boot        BootID
	Now         time.Time
}

// Record is what an agent keeps on disk about one unit. It is zero for a unit that has no files.
type Record struct {
	Format      int                    `json:"format"`
	Application domain.ApplicationUUID `json:"application"`
	Incarnation domain.Incarnation     `json:"incarnation"`
	// Files is what the charm's folder holds. It is zero while the folder is being changed.
	Files   CharmFiles                         `json:"files,omitzero"`
	Storage map[domain.StorageID]StorageFolder `json:"storage,omitempty"`

	// Number is the last that was given to a hook, a command or a commit.
	Number domain.HookNumber `json:"number,omitempty"`
	// Running is set from before a hook or a command starts until its outcome is saved.
	Running Activity `json:"running,omitempty"`
	// Attempt is the last hook that began.
	Attempt  Attempt             `json:"attempt,omitzero"`
	Progress domain.UnitProgress `json:"progress,omitzero"`
	Failure  *domain.HookFailure `json:"failure,omitempty"`
	// Workload and WorkloadVersion are the last that were committed, for a cluster that is restored without them.
	Workload        *domain.WorkloadStatus `json:"workload,omitempty"`
	WorkloadVersion *string                `json:"workload-version,omitempty"`

	// Relations has those that the unit is in. LastRelation is the one whose turn for a hook was last.
	Relations    map[domain.RelationID]RelationRecord `json:"relations,omitempty"`
	LastRelation domain.RelationID                    `json:"last-relation,omitempty"`
	// RelationsBefore is Relations from before the last hook or command, if its commit can be refused.
	RelationsBefore *RelationsBefore `json:"relations-before,omitempty"`

	// Committed is the number of the last commit. The controllers agree with this record if it is their LastHook.
	Committed domain.HookNumber `json:"committed,omitempty"`
	// Commit is that commit, until the next hook or command begins.
	Commit *domain.HookCommit `json:"commit,omitempty"`
	// CommitFollows is the controllers' LastHook when Commit was made. If they now have less, they have been restored.
	CommitFollows domain.HookNumber `json:"commit-follows,omitempty"`

	// Resolved is the serial of the last resolution that was acted on.
	Resolved domain.Stamp `json:"resolved,omitempty"`
	// Resigned is the epoch in which the unit gave up the lead.
	Resigned uint64 `json:"resigned,omitempty"`
	// StartedIn is the boot in which start last ran.
	StartedIn BootID `json:"started-in,omitempty"`
	// RebootFrom is the boot in which the charm last asked for a reboot.
	RebootFrom BootID `json:"reboot-from,omitempty"`
	// StatusAt is when update-status or start last ended.
	StatusAt time.Time `json:"status-at,omitzero"`
}

// Activity is what runs in a unit's hook context.
type Activity string

// The activities.
const (
	RunningHook    Activity = "hook"
	RunningCommand Activity = "command"
)

// CharmFiles names the revision that has been unpacked.
type CharmFiles struct {
	Stamp domain.Stamp `json:"stamp"`
	URL   string       `json:"url"`
}

// StorageFolder is where an instance of storage is.
type StorageFolder struct {
	Path string `json:"path"`
	// Made is false for a folder that was there already, which muster never deletes.
	Made bool `json:"made,omitempty"`
}

// Attempt is one run of a hook.
type Attempt struct {
	domain.RunningHook
	// Goal is what the hook was shown. Its Charm is that of the files, which may lag the unit's.
	Goal domain.UnitGoal `json:"goal"`
	// Version is that of the data which a relation-changed hook was shown.
	Version domain.Stamp `json:"version,omitempty"`
	// Resolves is the serial of the resolution that asked for this run, if one did.
	Resolves domain.Stamp `json:"resolves,omitempty"`
	// Before and FailedTries are from before the hook, in case its commit is refused.
	Before      domain.UnitProgress `json:"before,omitzero"`
	FailedTries int                 `json:"failed-tries,omitempty"`
}

// New returns the record of a unit that has just come to this disk.
func New(application domain.ApplicationUUID, incarnation domain.Incarnation) Record {
	return Record{Format: Format, Application: application, Incarnation: incarnation}
}

// Exists reports whether the unit has a record on this disk.
func (r Record) Exists() bool { return r.Incarnation != "" }

// WithStorage returns the record with the folder of an instance of storage. It is saved before the folder is made.
func (r Record) WithStorage(id domain.StorageID, folder StorageFolder) Record {
	storage := map[domain.StorageID]StorageFolder{id: folder}
	maps.Copy(storage, r.Storage)
	r.Storage = storage
	return r
}

// NextNumber returns the number of the next hook, command or commit. The controllers
// are ahead of a disk that has been rolled back, and would take its numbers for repeats.
func (r Record) NextNumber(v View) domain.HookNumber { return max(r.Number, v.Unit.LastHook) + 1 }

// Leads returns the epoch in which the unit may be the leader, or 0. Only the controllers can confirm it.
func (r Record) Leads(v View) uint64 {
	if v.Goal.LeaderEpoch == r.Resigned {
		return 0
	}
	return v.Goal.LeaderEpoch
}
