// Package manifolds wires the agent's workers together. It holds no logic.
package manifolds

import (
	"path/filepath"

	"github.com/juju/clock"
	"github.com/juju/worker/v4/dependency"

	"github.com/muster-ha/muster/internal/machine/agentconfig"
	"github.com/muster-ha/muster/internal/machine/logging"
	"github.com/muster-ha/muster/internal/machine/unitexec"
)

// Config is what the graph is built from.
type Config struct {
	Agent *agentconfig.Live
	Logs  *logging.Root
	Clock clock.Clock
	// EtcDir is "" for an agent that shares its host, and must leave SSH alone.
	EtcDir string

	// unitCommands joins errand-runner to the uniters. It is not an input, since
	// exec must work while the deployer does not.
	unitCommands *unitexec.Router
}

// hasHostToItself reports whether the agent is the machine's own service, and
// may change the system. One that is given another /etc shares its host.
func (c Config) hasHostToItself() bool { return filepath.Clean(c.EtcDir) == "/etc" }

// The manifolds' names, which are also their logging modules.
const (
	agentName                = "agent"
	apiCallerName            = "api-caller"
	identityName             = "identity"
	machinerName             = "machiner"
	containerProvisionerName = "container-provisioner"
	redirectName             = "redirect"
	execRunnerName           = "errand-runner"
	deployerName             = "deployer"
	rebooterName             = "rebooter"
	loginName                = "login"
	upgraderName             = "upgrader"
	logSenderName            = "log-sender"
	serviceUpdaterName       = "service-updater"
	isControllerName         = "is-controller"
	replicaName              = "replica"
	damageReporterName       = "damage-reporter"
	fenceName                = "fence"
	presenceName             = "presence"
	apiServerName            = "api-server"
	binarySharerName         = "binary-sharer"
	logKeeperName            = "log-keeper"
	heapPacerName            = "heap-pacer"
	isLeaderName             = "is-leader"
	peergrouperName          = "peergrouper"
	reaperName               = "reaper"
	containerReaperName      = "container-reaper"
	unitReaperName           = "unit-reaper"
	refresherName            = "refresher"
	rollerName               = "roller"
	caRotatorName            = "ca-rotator"
	leadershipName           = "leadership"
	undertakerName           = "undertaker"
	recallName               = "recall"
	rolloutName              = "rollout"
	presenceRecorderName     = "presence-recorder"
	providerName             = "provider"
	provisionerName          = "provisioner"
	powerCyclerName          = "power-cycler"
	instancePollerName       = "instance-poller"
)

// Graph returns every manifold, each with its start function and its inputs.
// A worker runs while all its inputs do and every flag among them is set.
func Graph(config Config) dependency.Manifolds {
	config.unitCommands = &unitexec.Router{}
	graph := dependency.Manifolds{}
	add := func(name string, start startFunc, inputs ...string) {
		graph[name] = manifold(config, name, start, inputs)
	}

	// Every machine.
	add(agentName, startAgent)
	add(apiCallerName, startAPICaller, agentName)
	add(identityName, startIdentity, agentName, apiCallerName)
	add(machinerName, startMachiner, agentName, apiCallerName)
	add(containerProvisionerName, startContainerProvisioner, agentName, apiCallerName)
	add(redirectName, startRedirect, agentName, apiCallerName)
	add(execRunnerName, startExecRunner, agentName, apiCallerName)
	add(deployerName, startDeployer, agentName, apiCallerName)
	add(rebooterName, startRebooter, apiCallerName, deployerName)
	add(loginName, startLogin, apiCallerName)
	add(upgraderName, startUpgrader, agentName, apiCallerName)
	add(logSenderName, startLogSender, apiCallerName)
	add(serviceUpdaterName, startServiceUpdater, agentName)
	add(isControllerName, startIsController, agentName)

	// Controllers. None depends on api-caller or is-leader: a cluster must come
	// up cold, and keep answering through an election.
	add(replicaName, startReplica, agentName, isControllerName)
	add(presenceName, startPresence, replicaName)
	add(fenceName, startFence, agentName, replicaName)
	add(apiServerName, startAPIServer, agentName, isControllerName, replicaName, presenceName, fenceName)
	add(binarySharerName, startBinarySharer, agentName, replicaName)
	add(logKeeperName, startLogKeeper, agentName, replicaName)
	add(heapPacerName, startHeapPacer, isControllerName)
	add(isLeaderName, startIsLeader, replicaName)

	// A controller whose replica may be stopped.
	add(damageReporterName, startDamageReporter, agentName, isControllerName, apiCallerName)

	// The leader.
	add(peergrouperName, startPeergrouper, isLeaderName)
	add(reaperName, startReaper, isLeaderName, presenceName)
	add(containerReaperName, startContainerReaper, isLeaderName, presenceName)
	add(unitReaperName, startUnitReaper, isLeaderName, presenceName)
	add(refresherName, startRefresher, isLeaderName, presenceName)
	add(rollerName, startRoller, isLeaderName, replicaName, presenceName, apiServerName, providerName)
	add(leadershipName, startLeadership, isLeaderName, replicaName, presenceName)
	add(caRotatorName, startCARotator, isLeaderName, presenceName)
	add(undertakerName, startUndertaker, isLeaderName)
	add(recallName, startRecall, agentName, isLeaderName, presenceName)
	add(rolloutName, startRollout, isLeaderName, replicaName, presenceName)
	add(presenceRecorderName, startPresenceRecorder, isLeaderName, replicaName, presenceName, logKeeperName)
	add(providerName, startProvider, agentName, isLeaderName, replicaName, fenceName)
	add(provisionerName, startProvisioner, agentName, isLeaderName, providerName)
	add(powerCyclerName, startPowerCycler, isLeaderName, presenceName, providerName)
	add(instancePollerName, startInstancePoller, isLeaderName, providerName, presenceName)

	return graph
}
