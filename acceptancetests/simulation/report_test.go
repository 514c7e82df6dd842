package simulation

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// path is something worth reaching. The checks prove nothing about one that no run takes.
type path string

const (
	learnerAdded         path = "add learner"
	promoted             path = "promote"
	demoted              path = "demote"
	dropped              path = "drop"
	handedOver           path = "hand over"
	stalePlan            path = "change of membership refused as out of date"
	replicaLost          path = "replica lost"
	replacementOrdered   path = "replacement ordered"
	replacementCompleted path = "replacement took over"
	replacementCancelled path = "replacement cancelled"
	maintenanceRefused   path = "maintenance refused for want of quorum"
	maintenanceCleared   path = "controller cleared for maintenance"
	maintenanceCounted   path = "maintenance counted down"
	maintenanceRanOut    path = "maintenance ran out"
	stoppedMidPass       path = "worker stopped in mid-pass"
	exLeaderStopped      path = "ex-leader failed to confirm"
	exLeaderSent         path = "ex-leader reached the cloud"
	replyLost            path = "reply lost"
	lateAllocate         path = "allocate landed late"
	lateDeploy           path = "deploy landed late"
	lateRelease          path = "release landed late"
	deployReallocated    path = "deploy took a free node"
	deployFailed         path = "deployment failed"
	failureRetried       path = "halted machine retried"
	candidateMissed      path = "candidate missed"
	instanceCreated      path = "instance created"
	instanceKept         path = "instance kept"
	strayFound           path = "instance found under a claim given up"
	surplusReleased      path = "surplus instance released"
	tokenRefused         path = "old token refused"
	restored             path = "backup restored"
	fenced               path = "old cluster fenced"
	unknownReported      path = "unknown instance reported"
	untraceable          path = "instance left with no record and no mark in the cloud"
	staleRead            path = "ex-leader read its own stale replica"
	recovered            path = "cluster recovered"
	recoveredBehind      path = "recovered from a log that lags"
	recoveredTail        path = "recovered from a log with uncommitted entries"
	recoveredBlind       path = "recovered with no answer from the cloud"
	startMissed          path = "recovery missed a machine's start"
	lostAttemptRecorded  path = "agent brought a lost attempt"
	containersGivenUp    path = "wait for a host's containers given up"
	containerForced      path = "container forced out"
	blankInspected       path = "empty answer, with Inspect"
	blankUninspected     path = "empty answer, without Inspect"
	instanceLost         path = "instance recorded as lost"
	leftForLater         path = "instance left for a later pass"
	successorFollowed    path = "successor found from an old controller's instance"
	successorNotedLate   path = "successor noted by the new leader"
)

var paths = []path{
	learnerAdded, promoted, demoted, dropped, handedOver, stalePlan, replicaLost,
	replacementOrdered, replacementCompleted, replacementCancelled, stoppedMidPass, exLeaderStopped, exLeaderSent,
	maintenanceRefused, maintenanceCleared, maintenanceCounted, maintenanceRanOut,
	replyLost, lateAllocate, lateDeploy, lateRelease, deployReallocated, deployFailed, failureRetried, candidateMissed,
	instanceCreated, instanceKept, strayFound, surplusReleased, tokenRefused, restored, fenced, unknownReported,
	untraceable, staleRead, recovered, recoveredBehind, recoveredTail, recoveredBlind, startMissed, lostAttemptRecorded,
	containersGivenUp, containerForced, blankInspected, blankUninspected, instanceLost,
	leftForLater, successorFollowed, successorNotedLate,
}

// The paths of the runs with units.
const (
	hookFailed         path = "hook failed"
	hookCutShort       path = "agent stopped during a hook"
	hookSkipped        path = "failed hook skipped"
	commitRefused      path = "hook's changes refused"
	commitRepeated     path = "hook's commit arrived again"
	storageAdded       path = "storage added by a hook"
	unitReplyLost      path = "reply to a unit lost"
	unitCallLate       path = "unit's call landed late"
	folderLost         path = "unit's folder lost"
	rebooted           path = "charm rebooted its machine"
	leadMoved          path = "lead moved"
	leadResigned       path = "lead resigned"
	leaderCutOff       path = "unit's agent lost while it relied on a yes"
	leadDenied         path = "unit that thought it led was told no"
	charmUpgraded      path = "upgrade-charm ran"
	refreshForced      path = "refresh forced on a unit in error"
	batchAdvanced      path = "refresh in batches advanced"
	refreshStopped     path = "refresh in batches stopped"
	unitFinished       path = "unit removed after its hooks"
	unitReaped         path = "unit removed without its hooks"
	machineEmptied     path = "machine removed with its unit"
	machineSpared      path = "machine outlived its last unit"
	unitInContainer    path = "hook ran in a container"
	modelReaped        path = "model destroyed"
	unitRegenerated    path = "unit carried on in a new generation"
	unitRevived        path = "dying unit brought back by a new generation"
	exLeaderQuestioned path = "ex-leader asked who leads"
	onlyDataSent       path = "stream read only relation data"
	unitDeparted       path = "unit told that another had departed"
	relationLeft       path = "unit left a dying relation"
	relationVanished   path = "unit left a relation that had vanished"
	relationReaped     path = "relation removed with units in it"
	relatedAgain       path = "relation made again at once"
	actionRan          path = "action ran"
	actionCutShort     path = "agent stopped during an action"
)

var unitPaths = []path{
	hookFailed, hookCutShort, hookSkipped, commitRefused, commitRepeated, storageAdded, unitReplyLost, unitCallLate, folderLost, rebooted,
	leadMoved, leadResigned, leaderCutOff, charmUpgraded, batchAdvanced, refreshStopped,
	unitFinished, unitReaped, machineEmptied, machineSpared, unitInContainer, modelReaped, unitRegenerated,
	onlyDataSent, unitDeparted, relationLeft, actionRan,
}

// rareUnitPaths are only counted, as the short run has too few seeds with units to be sure of them.
var rareUnitPaths = []path{leadDenied, exLeaderQuestioned, refreshForced, unitRevived, relationVanished, relationReaped, relatedAgain, actionCutShort}

// The paths of the runs with rolling operations.
const (
	rebootCompleted      path = "reboot's task completed"
	execCompleted        path = "exec's task completed"
	powerCycleCompleted  path = "power cycle's task completed"
	reprovisionCompleted path = "reprovisioning's task completed"
	severalAtOnce        path = "batch of several machines"
	zoneByZone           path = "zone taken before another"
	containerCarried     path = "container taken with its host"
	voterTaken           path = "voter told to go down"
	leaderTakenLast      path = "leader taken last"
	soleVoterRebooted    path = "only voter rebooted"
	bootReportLost       path = "report of a boot lost"
	commandSentAgain     path = "command sent again by another leader"
	resultLost           path = "agent lost a command's result"
	commandKilled        path = "command killed"
	commandFailed        path = "task failed by its command"
	taskTimedOut         path = "task timed out"
	taskAborted          path = "task cancelled while it ran"
	targetDown           path = "task failed as its machine was down"
	targetRemoved        path = "machine removed from under an operation"
	lockHeeded           path = "task failed by a lock"
	rollResumed          path = "operation resumed"
	failureSkipped       path = "operation resumed without its failed tasks"
	rollRepeated         path = "command repeated while its operation ran"
	rollOvertaken        path = "restore or recovery during an operation"
	controllerWiped      path = "controller wiped"
	containerWiped       path = "container wiped with its host"
	unitWiped            path = "unit wiped with its machine"
	movedToNewNode       path = "machine moved to a new node"
	awaitedNodeTaken     path = "node taken between release and allocation"
	orderAmended         path = "wiped machine sent to another node"
	latePowerOff         path = "power-off landed late"
	latePowerOn          path = "power-on landed late"
)

var rollingPaths = []path{
	rebootCompleted, execCompleted, powerCycleCompleted, reprovisionCompleted, severalAtOnce, zoneByZone, containerCarried,
	voterTaken, leaderTakenLast, bootReportLost, commandSentAgain, commandFailed, taskTimedOut, taskAborted, targetDown, targetRemoved,
	rollResumed, failureSkipped, rollRepeated, rollOvertaken, controllerWiped, containerWiped, unitWiped, movedToNewNode,
}

// rareRollingPaths are only counted, as rareUnitPaths are.
var rareRollingPaths = []path{soleVoterRebooted, resultLost, commandKilled, lockHeeded, awaitedNodeTaken, orderAmended, latePowerOff, latePowerOn}

var completionOf = map[domain.OperationKind]path{
	domain.RebootOperation: rebootCompleted, domain.ExecOperation: execCompleted,
	domain.PowerCycleOperation: powerCycleCompleted, domain.ReprovisionOperation: reprovisionCompleted,
}

// pathOfReason goes by some words of a task's reason.
var pathOfReason = map[string]path{
	"exited with": commandFailed, "timed out": taskTimedOut, "cancelled at step": taskAborted,
	"the machine is down": targetDown, "the machine was removed": targetRemoved, "locked": lockHeeded,
}

type tally map[path]int

func (w *world) story() string { return strings.Join(w.trace, "\n") }

func describeHook(hook domain.Hook) string {
	if event := hook.Relation; event.Endpoint != "" {
		return fmt.Sprintf("%s (%d %s)", hook.Name(), event.ID, cmp.Or(string(event.RemoteUnit), string(event.RemoteApplication)))
	}
	return hook.Name()
}

var punctuation = strings.NewReplacer(`"model":"`+string(modelID)+`",`, "", `"`, "", ",", " ")

// describe puts a command and its outcome on one line of the trace.
func describe(envelope store.Envelope, outcome store.Outcome) string {
	text := string(envelope.Kind) + " " + punctuation.Replace(string(envelope.Body))
	var progress store.Progress
	if envelope.Kind == store.KindOf(progress) && json.Unmarshal(envelope.Body, &progress) == nil {
		event := progress.Event
		text = fmt.Sprintf("machine %s %s %s %s%s", event.Machine.ID, event.Kind, event.Claim, event.Candidate.ID, event.Instance.ID)
		if event.Failure != nil {
			text += " (" + event.Failure.Message + ")"
		}
		if event.Doubt.Any() {
			text += fmt.Sprintf(" doubting %+v", event.Doubt)
		}
	}
	var advance store.AdvanceMaintenance
	if envelope.Kind == store.KindOf(advance) && json.Unmarshal(envelope.Body, &advance) == nil {
		// Its stamp depends on when the run began.
		text = fmt.Sprintf("machine %s has spent %s of its maintenance (cleared: %t)", advance.Machine, advance.Spent, advance.Clear)
	}
	var command store.RecordInstanceStates
	if envelope.Kind == store.KindOf(command) && json.Unmarshal(envelope.Body, &command) == nil {
		text = "sighted"
		for _, seen := range command.Sightings {
			if text += " " + string(seen.Claim); seen.Instance == nil {
				text += " lost"
			} else {
				text += " " + string(seen.Instance.State)
			}
		}
	}
	var hook store.CommitHook
	if envelope.Kind == store.KindOf(hook) && json.Unmarshal(envelope.Body, &hook) == nil {
		c := hook.Commit
		text = fmt.Sprintf("%s commits %d of %s (in error: %t, resigns: %t)", c.Unit, c.Number, c.Incarnation, c.Failure != nil, c.Resign)
	}
	if outcome.Refusal != nil {
		text += ": REFUSED: " + outcome.Refusal.Message
	}
	return text
}
