package metrics

import (
	"cmp"
	"maps"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/muster-ha/muster/internal/base/version"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// Controller is what one controller knows without asking another.
type Controller struct {
	// Leader is "" while this controller knows of none.
	Self, Leader domain.MemberID
	Raft         domain.LogPosition
	Controllers  domain.Controllers

	AgentsAttached      int
	UnitBytesSent       uint64
	CertificateExpiry   time.Time
	CertificateLifetime time.Duration
	DiskFree, DiskSize  uint64

	// Leading is nil on every controller but the leader.
	Leading *Leading
}

// Leading is what only the leader knows, or what it alone takes the time to count.
type Leading struct {
	Health     map[domain.MemberID]domain.Health
	Counts     domain.Counts
	AgentsDown int
	// Down names those machines, up to MostDownNamed of them.
	Down      []DownMachine
	Workloads Workloads
}

// MostDownNamed bounds the series that name a machine, so that a site-wide outage does not flood Prometheus.
const MostDownNamed = 500

// DownMachine is a started machine whose agent is down.
type DownMachine struct {
	Model   string
	Machine domain.Machine
	Attempt domain.Attempt
}

func (m DownMachine) metric() prometheus.Metric {
	desc := prometheus.NewDesc("muster_machine_down", "Always 1. There is a series for each started machine whose agent is down.",
		[]string{"model", "machine", "hostname", "label", "zone"}, nil)
	hostname := m.Attempt.NodeName()
	if m.Machine.Started() {
		hostname = cmp.Or(m.Machine.Agent.Hostname, hostname)
	}
	return prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, 1, m.Model, string(m.Machine.Key.ID), hostname, m.Machine.Label, m.Attempt.Zone())
}

// Every value of these labels is served, at zero if need be, so that a graph
// or an alert can tell none from no data.
var (
	stages = []domain.Stage{domain.StagePending, domain.StageFailed, domain.StageStarted, domain.StageRemoving}
	phases = []domain.Phase{
		domain.Claimed, domain.Acquired, domain.Booting, domain.Joined, domain.Failed, domain.Releasing, domain.Released, domain.Kept,
	}
	obstacles = []domain.FailureKind{
		domain.FailureKind(plugins.NoCapacity), domain.FailureKind(plugins.Transient), domain.FailureKind(plugins.Invalid),
		domain.FailureKind(plugins.Unauthorised), domain.FailureKind(plugins.NotFound), domain.FailureKind(plugins.Fenced),
		domain.DeployFailed, domain.TimedOut, domain.Mismatch, domain.Paused,
	}
)

// Gatherer returns the controller's metrics together with its process's.
func (c Controller) Gatherer() prometheus.Gatherer {
	registry := prometheus.NewRegistry()
	registry.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		c.collectRaft(out)
		c.collectVotes(out)
		c.collectMachines(out)
		c.collectHost(out)
	}))
	return prometheus.Gatherers{process(), registry}
}

func (c Controller) collectRaft(out gauges) {
	out.flag("muster_raft_has_leader", "Whether this controller knows of a leader.", c.Leader != "")
	out.flag("muster_raft_is_leader", "Whether this controller leads.", c.Leader == c.Self)
	out.value("muster_raft_term", "Raft's term, which rises with each election.", float64(c.Raft.Term))
	out.value("muster_raft_last_index", "The last entry in this controller's log.", float64(c.Raft.Last))
	out.value("muster_raft_commit_index", "The last entry that this controller knows to be committed.", float64(c.Raft.Committed))
	out.value("muster_state_index", "The last entry that changed this controller's state.", float64(c.Raft.Applied))
}

func (c Controller) collectVotes(out gauges) {
	membership, wanted := c.Controllers.Membership, len(c.Controllers.Wanted())
	voters := membership.Voters()
	out.value("muster_controllers_wanted", "Controllers that are meant to exist, whether starting, failed or down.", float64(wanted))
	out.value("muster_voters_wanted", "Votes that the cluster has when it is settled.", float64(domain.VotersFor(wanted)))
	out.value("muster_voters", "Members of raft that vote.", float64(len(voters)))
	out.value("muster_nonvoters", "Members of raft that do not vote: standbys, and those joining or leaving.", float64(len(membership.Members)-len(voters)))
	out.flag("muster_has_vote", "Whether this controller votes.", membership.Votes(c.Self))
	if c.Leading == nil {
		return
	}
	var reachable int
	var lag uint64
	for member, health := range c.Leading.Health {
		if health.Reachable && membership.Votes(member) {
			reachable++
		}
		if health.Reachable {
			lag = max(lag, health.Lag)
		}
	}
	out.value("muster_voters_reachable", "Voters that answer the leader, itself included.", float64(reachable))
	out.value("muster_raft_max_lag_entries", "The most committed entries that a reachable member lacks.", float64(lag))
}

func (c Controller) collectMachines(out gauges) {
	out.value("muster_agents_attached", "Agents whose stream is on this controller.", float64(c.AgentsAttached))
	out <- prometheus.MustNewConstMetric(
		prometheus.NewDesc("muster_unit_update_bytes_total", "Bytes that this controller has sent to agents about their units and relations.", nil, nil),
		prometheus.CounterValue, float64(c.UnitBytesSent))
	if c.Leading == nil {
		return
	}
	counts(out, "muster_machines", "Machines and containers of every model.", "state", stages, c.Leading.Counts.Machines)
	counts(out, "muster_machines_obstructed", "Machines that are not provisioned, by what stands in the way.", "kind", obstacles, c.Leading.Counts.Obstacles)
	counts(out, "muster_attempts", "Provisioning attempts on record.", "phase", phases, c.Leading.Counts.Attempts)
	out.value("muster_agents_down", "Started machines whose agent is down.", float64(c.Leading.AgentsDown))
	for _, machine := range c.Leading.Down {
		out <- machine.metric()
	}
	c.Leading.Workloads.collect(out)
}

func (c Controller) collectHost(out gauges) {
	out <- prometheus.MustNewConstMetric(
		prometheus.NewDesc("muster_build_info", "Always 1. Its label is this controller's version.", []string{"version"}, nil),
		prometheus.GaugeValue, 1, version.Number)
	out.value("muster_certificate_expiry_timestamp_seconds", "When this controller's certificate expires.", float64(c.CertificateExpiry.Unix()))
	out.value("muster_certificate_lifetime_seconds", "How long that certificate was issued for.", c.CertificateLifetime.Seconds())
	out.value("muster_disk_free_bytes", "Free space on the file system that holds the replica.", float64(c.DiskFree))
	out.value("muster_disk_size_bytes", "The size of that file system.", float64(c.DiskSize))
}

type gauges chan<- prometheus.Metric

func (out gauges) value(name, help string, value float64) {
	out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, nil), prometheus.GaugeValue, value)
}

func (out gauges) flag(name, help string, set bool) {
	if set {
		out.value(name, help, 1)
	} else {
		out.value(name, help, 0)
	}
}

func counts[Key ~string](out gauges, name, help, label string, always []Key, counted map[Key]int) {
	all := map[Key]int{}
	for _, key := range always {
		all[key] = 0
	}
	maps.Copy(all, counted)
	desc := prometheus.NewDesc(name, help, []string{label}, nil)
	for key, count := range all {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(count), string(key))
	}
}
