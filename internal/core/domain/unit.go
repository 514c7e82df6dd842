package domain

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"
)

type (
	// UnitName names a unit within its model: "web/0". No number is used twice.
	UnitName string
	// StorageID names an instance of storage within its model: "data/0".
	StorageID string
	// Incarnation identifies one installation of a unit on a machine's disk. The agent makes it.
	Incarnation string
	// HookNumber counts the hooks of one incarnation, from 1. A hook that changes nothing
	// is not committed, so the controllers see gaps.
	HookNumber uint64
)

// UnitKey identifies a unit within the cluster.
type UnitKey struct {
	Model ModelUUID `json:"model"`
	Name  UnitName  `json:"name"`
}

var unitNumberPattern = regexp.MustCompile(`^(0|[1-9][0-9]{0,8})$`)

// ParseUnitName checks a name that came from outside.
func ParseUnitName(text string) (UnitName, error) {
	application, number, _ := strings.Cut(text, "/")
	if _, err := ParseApplicationName(application); err != nil || !unitNumberPattern.MatchString(number) {
		return "", NotValidf("%q is not a unit name, such as web/0", text)
	}
	return UnitName(text), nil
}

// Unit names one of the application's units.
func (a ApplicationName) Unit(number int) UnitName {
	return UnitName(string(a) + "/" + strconv.Itoa(number))
}

// Application returns the unit's application.
func (n UnitName) Application() ApplicationName {
	application, _, _ := strings.Cut(string(n), "/")
	return ApplicationName(application)
}

// Number returns the unit's number.
func (n UnitName) Number() int {
	_, text, _ := strings.Cut(string(n), "/")
	number, _ := strconv.Atoi(text)
	return number
}

// Tag returns the unit's name in logs and on disk: "unit-web-0".
func (n UnitName) Tag() string { return "unit-" + strings.ReplaceAll(string(n), "/", "-") }

// Compare orders names by application, then by number.
func (n UnitName) Compare(other UnitName) int {
	return cmp.Or(cmp.Compare(n.Application(), other.Application()), cmp.Compare(n.Number(), other.Number()))
}

// Application returns the key of the unit's application.
func (k UnitKey) Application() ApplicationKey {
	return ApplicationKey{Model: k.Model, Name: k.Name.Application()}
}

// Name returns the storage's name in the charm's metadata.
func (id StorageID) Name() string {
	name, _, _ := strings.Cut(string(id), "/")
	return name
}

// NewIncarnation returns a random incarnation.
func NewIncarnation() Incarnation { return Incarnation(randomHex(8)) }

// Unit is the stored intent for one copy of an application, and what its agent has reported.
type Unit struct {
	Key UnitKey `json:"key"`
	// Life is never Dead: the record is deleted instead.
	Life    Life      `json:"life"`
	Machine MachineID `json:"machine"`
	// Principal is set for a subordinate. It is the unit beside which this one runs.
	Principal UnitName `json:"principal,omitempty"`
	// Since is when the unit was added, or began to be removed.
	Since time.Time `json:"since"`
	// Charm is what the unit is to run. It lags the application's during a refresh in batches.
	Charm CharmRevision `json:"charm"`
	// ForceRefresh has the unit take Charm even while it is in error.
	ForceRefresh bool        `json:"force-refresh,omitempty"`
	Storage      []StorageID `json:"storage,omitempty"`
	// Resolution is an operator's answer to the present failure, until the agent has acted on it.
	Resolution *Resolution `json:"resolution,omitempty"`
	// Tasks are those that have not ended, the oldest first.
	Tasks []UnitTask `json:"tasks,omitempty"`
	// Forced means that removal does not wait for hooks that fail or hang.
	Forced bool `json:"forced,omitempty"`
	// DestroyStorage has removal delete the unit's storage folders.
	DestroyStorage bool `json:"destroy-storage,omitempty"`

	// Incarnation is "" until the agent has taken the unit on. The rest comes from the agent too.
	Incarnation Incarnation `json:"incarnation,omitempty"`
	// LastHook is the last hook that was committed, and LastReport the last report from within one.
	LastHook   HookNumber   `json:"last-hook,omitempty"`
	LastReport ReportNumber `json:"last-report,omitzero"`
	Progress   UnitProgress `json:"progress,omitzero"`
	// Running is set while a hook that has taken a while runs.
	Running *RunningHook `json:"running,omitempty"`
	// Failure is set while the unit is in error.
	Failure *HookFailure `json:"failure,omitempty"`
	// Obstacle tells people why the agent cannot run the hook that is owed, such as a full disk.
	Obstacle string `json:"obstacle,omitempty"`
	// ProgressSince is when Progress or Failure last changed.
	ProgressSince time.Time `json:"progress-since,omitzero"`
	// Workload is nil until the charm sets it.
	Workload        *WorkloadStatus `json:"workload,omitempty"`
	WorkloadVersion string          `json:"workload-version,omitempty"`
	Ports           []OpenPort      `json:"ports,omitempty"`
}

// MachineKey returns the key of the unit's machine.
func (u Unit) MachineKey() MachineKey { return MachineKey{Model: u.Key.Model, ID: u.Machine} }

// Afresh returns the unit with nothing that came from the agent of an earlier incarnation.
func (u Unit) Afresh(incarnation Incarnation, now time.Time) Unit {
	return Unit{
		Key: u.Key, Life: u.Life, Machine: u.Machine, Principal: u.Principal, Since: u.Since, Charm: u.Charm, Storage: u.Storage,
		Tasks: u.Tasks, Forced: u.Forced, DestroyStorage: u.DestroyStorage, Incarnation: incarnation, ProgressSince: now,
	}
}

// ReportNumber orders the reports that an agent sends before it commits a hook.
type ReportNumber struct {
	Hook HookNumber `json:"hook"`
	// Sequence is ObstacleSequence, or else grows with each report from within the hook. It has gaps.
	Sequence uint64 `json:"sequence"`
}

// ObstacleSequence numbers every report of an obstacle, and is below any from within a hook. So however
// the agent restarts or its clock is set, what was said before a hook never makes the hook's reports look old.
const ObstacleSequence = 1

// Supersedes reports whether a report is to take effect after one of the given number.
func (r UnitReport) Supersedes(last ReportNumber) bool {
	return r.Number.Compare(last) > 0 || r.Number == last && last.Sequence == ObstacleSequence && r.Obstacle != ""
}

// Compare orders reports as they were made.
func (n ReportNumber) Compare(other ReportNumber) int {
	return cmp.Or(cmp.Compare(n.Hook, other.Hook), cmp.Compare(n.Sequence, other.Sequence))
}

// RunningHook is a hook that has begun, and has not been committed.
type RunningHook struct {
	Hook  Hook      `json:"hook"`
	Since time.Time `json:"since"`
}

// HookFailure is why a unit is in error.
type HookFailure struct {
	Hook Hook `json:"hook"`
	// Number is that of the last try.
	Number HookNumber `json:"number"`
	// Tries counts the failures in a row.
	Tries int       `json:"tries"`
	At    time.Time `json:"at"`
	// ExitCode is 128 plus the signal's number for a hook that was killed, and 0 if Reason is set.
	ExitCode int `json:"exit-code,omitempty"`
	// Reason is set if the hook did not exit by itself, or its changes were refused.
	Reason string `json:"reason,omitempty"`
	// Output is the hook's last lines.
	Output []string `json:"output,omitempty"`
}

// The pause before a failed hook is tried again starts at the first, and doubles up to the second.
const firstHookRetry, longestHookRetry = 5 * time.Second, 5 * time.Minute

// RetryDelay is how long after the failure the hook is tried again, if the model retries hooks.
func (f HookFailure) RetryDelay() time.Duration {
	return min(firstHookRetry<<min(max(f.Tries-1, 0), 10), longestHookRetry)
}

// Resolution is what "resolved" asked for. It stands for one run of failures, so it
// still applies if an automatic retry has failed in the meantime, and to no later failure.
type Resolution struct {
	// Serial differs from that of every other resolution, so that the agent acts on each once.
	Serial Stamp `json:"serial"`
	// Hook is the one that had failed.
	Hook Hook `json:"hook"`
	// Skip counts the hook as done, without running it again.
	Skip bool `json:"skip,omitempty"`
}

// OpenPort is a range of ports that a unit has said it serves. These clouds have no firewall, so it is only shown.
type OpenPort struct {
	// Range is as opened-ports prints it: "80/tcp", "5000-5010/udp" or "icmp".
	Range string `json:"range"`
	// Endpoints is empty for all of them.
	Endpoints []string `json:"endpoints,omitempty"`
}

// The limits on what a hook may store.
const (
	// MaxUnitState bounds the keys and values of state-set together, in bytes.
	MaxUnitState = 2 << 20
	// MaxLeaderSettings does the same for leader-set.
	MaxLeaderSettings = 1 << 20
	// MaxStatusMessage bounds a status's message and a workload's version, in bytes. A longer one is cut.
	MaxStatusMessage = 4096
	// MaxOpenPorts bounds a unit's ranges of ports, and MaxUnitStorage its instances of storage.
	MaxOpenPorts, MaxUnitStorage = 1000, 100
	// MaxFailureLines and MaxFailureLine bound the output that is kept of a failed hook.
	MaxFailureLines, MaxFailureLine = 20, 500
)

// UnitChanges is what a hook changed. A nil field is unchanged. In a map, nil deletes the key.
type UnitChanges struct {
	// These two take effect even if the hook fails.
	Workload        *WorkloadStatus `json:"workload,omitempty"`
	WorkloadVersion *string         `json:"workload-version,omitempty"`

	// These are committed only with a hook that succeeds. Ports replaces all of them.
	Ports      *[]OpenPort        `json:"ports,omitempty"`
	State      map[string]*string `json:"state,omitempty"`
	AddStorage map[string]int     `json:"add-storage,omitempty"`
	// Those to a relation that has gone are dropped.
	Relations map[RelationID]RelationChanges `json:"relations,omitempty"`
	Secrets   *SecretChanges                 `json:"secrets,omitempty"`

	// These are the leader's. They are refused unless the unit leads in LeaderEpoch.
	LeaderEpoch       uint64             `json:"leader-epoch,omitempty"`
	LeaderSettings    map[string]*string `json:"leader-settings,omitempty"`
	ApplicationStatus *WorkloadStatus    `json:"application-status,omitempty"`
}

// UnitReport is what an agent says of a unit before it commits a hook. A report
// takes effect only if it is the latest, and its hook has not been committed.
type UnitReport struct {
	Unit        UnitName     `json:"unit"`
	Incarnation Incarnation  `json:"incarnation"`
	Number      ReportNumber `json:"number"`
	// Running and Obstacle replace the unit's.
	Running  *RunningHook `json:"running,omitempty"`
	Obstacle string       `json:"obstacle,omitempty"`
	// Changes has only those that do not wait for the hook to succeed.
	Changes UnitChanges `json:"changes,omitzero"`
}

// HookCommit is how a hook ended. The agent saves it before sending it, and it takes effect
// once, however often it is sent. It clears the unit's Running and Obstacle.
type HookCommit struct {
	Unit        UnitName    `json:"unit"`
	Incarnation Incarnation `json:"incarnation"`
	Number      HookNumber  `json:"number"`
	// Ran is nil if no hook was run, as when a unit resigns or a hook is skipped.
	Ran *RunningHook `json:"ran,omitempty"`
	// Progress and Failure replace the unit's.
	Progress UnitProgress `json:"progress,omitzero"`
	Failure  *HookFailure `json:"failure,omitempty"`
	// Resolved is the serial of the resolution that the agent has acted on, if any.
	Resolved Stamp       `json:"resolved,omitempty"`
	Changes  UnitChanges `json:"changes,omitzero"`
	// Task is set if an action was run.
	Task *TaskResult `json:"task,omitempty"`
	// Resign gives up the lead, if the unit has it. No hook of the unit is running.
	Resign bool `json:"resign,omitempty"`
}
