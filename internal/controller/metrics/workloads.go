package metrics

import (
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/core/domain"
)

// Workloads counts the applications and units of every model. No key is a charm's own word, so each has few values.
type Workloads struct {
	// The first three are by the state that status shows.
	Applications, UnitWorkloads, UnitAgents map[string]int
	// FailedHooks counts the units in error.
	FailedHooks map[domain.HookKind]int
}

var (
	workloadStates = []string{"unknown", "terminated", "active", "waiting", "maintenance", "blocked", "error"}
	agentStates    = []string{"allocating", "executing", "idle", "lost"}
	hookKinds      = []domain.HookKind{
		domain.Install, domain.Start, domain.ConfigChanged, domain.UpgradeCharm, domain.UpdateStatus, domain.LeaderElected,
		domain.LeaderSettingsChanged, domain.StorageAttached, domain.StorageDetaching, domain.Stop, domain.Remove,
		domain.RelationCreated, domain.RelationJoined, domain.RelationChanged, domain.RelationDeparted, domain.RelationBroken,
		domain.SecretChanged, domain.SecretRotate, domain.SecretExpired, domain.SecretRemove,
	}
)

// otherHook stands for a kind that an agent named and this release does not know.
const otherHook domain.HookKind = "other"

// CountWorkloads counts applications as status shows them, and the failed hooks of their units' records.
func CountWorkloads(applications []*musterv1.Application, units []domain.Unit) Workloads {
	w := Workloads{map[string]int{}, map[string]int{}, map[string]int{}, map[domain.HookKind]int{}}
	for _, application := range applications {
		w.Applications[workloadLabel(application.GetStatus())]++
		for _, unit := range application.GetUnits() {
			w.UnitWorkloads[workloadLabel(unit.GetWorkload())]++
			w.UnitAgents[strings.ToLower(strings.TrimPrefix(unit.GetAgent().GetState().String(), "UNIT_AGENT_STATE_"))]++
		}
	}
	for _, unit := range units {
		switch {
		case unit.Failure == nil:
		case slices.Contains(hookKinds, unit.Failure.Hook.Kind):
			w.FailedHooks[unit.Failure.Hook.Kind]++
		default:
			w.FailedHooks[otherHook]++
		}
	}
	return w
}

func workloadLabel(status *musterv1.WorkloadStatus) string {
	return strings.ToLower(strings.TrimPrefix(status.GetState().String(), "WORKLOAD_STATE_"))
}

func (w Workloads) collect(out chan<- prometheus.Metric) {
	counts(out, "muster_applications", "Applications of every model, by their status.", "state", workloadStates, w.Applications)
	counts(out, "muster_units", "Units of every model, by their workload's status.", "state", workloadStates, w.UnitWorkloads)
	counts(out, "muster_unit_agents", "Units of every model, by their agent's status.", "state", agentStates, w.UnitAgents)
	counts(out, "muster_hook_errors", "Units in error, by the kind of hook that failed.", "hook", hookKinds, w.FailedHooks)
}
