// Package diagnosis turns what has been seen of a cluster into findings, each
// with the next step. It does no I/O.
package diagnosis

import (
	"fmt"
	"slices"
	"time"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// Check names what a finding is about.
type Check string

// The checks, in the order that they are shown.
const (
	Quorum       Check = "quorum"
	Controllers  Check = "controllers"
	Lag          Check = "lag"
	Replicas     Check = "replicas"
	Clocks       Check = "clocks"
	Disks        Check = "disks"
	Certificates Check = "certificates"
	Plugins      Check = "plugins"
	Machines     Check = "machines"
	Applications Check = "applications"
	Instances    Check = "instances"
	Nodes        Check = "nodes"
	Fencing      Check = "fencing"
)

// Severity says whether an operator has to act on a finding.
type Severity string

// The severities.
const (
	OK Severity = "ok"
	// Warning is something that muster copes with, or is dealing with.
	Warning Severity = "warning"
	// Problem is something that an operator must fix.
	Problem Severity = "problem"
)

// Finding is one thing that a check saw.
type Finding struct {
	Check    Check    `json:"check" yaml:"check"`
	Severity Severity `json:"severity" yaml:"severity"`
	Subject  string   `json:"subject,omitempty" yaml:"subject,omitempty"`
	Message  string   `json:"message" yaml:"message"`
	NextStep string   `json:"next-step,omitempty" yaml:"next-step,omitempty"`
}

// Evidence is what one controller has gathered.
type Evidence struct {
	// Now is the time on that controller's clock.
	Now time.Time
	// Stale means that there is no quorum, so the records may be out of date.
	Stale       bool
	Controllers domain.Controllers
	// NoSpares means that the controllers' cloud has no machine to replace one with.
	NoSpares bool
	// Health is what the leader sees; nil without quorum.
	Health map[domain.MemberID]domain.Health
	// Comparison is empty without quorum, or if there is a ComparisonFault.
	Comparison      domain.Comparison
	ComparisonFault string
	// Heard are controllers that count as answering, even with no reading in Clocks.
	Heard []domain.MachineID
	// Clocks and SelfReports hold the controllers that answered, in numeric order.
	Clocks       []ClockReading
	SelfReports  []SelfReport
	CAExpires    time.Time
	Rotation     domain.RotationProgress
	Machines     []Machine
	Applications []Application
	Operations   []Operation
	Listings     []Listing
	// FlaggedNodes have a quarantine, even a withheld one.
	FlaggedNodes []domain.Node
	// Superseded is what the controller knows of a newer generation, from the listings or otherwise.
	Superseded domain.Supersession
}

// SelfReport is what a controller reports about its own disk, certificate and plugins.
type SelfReport struct {
	Machine   domain.MachineID `json:"-"`
	DiskFree  uint64           `json:"disk-free"`
	DiskSize  uint64           `json:"disk-size"`
	DiskFault string           `json:"disk-fault,omitempty"`
	// CertificateLeft is by the controller's own clock.
	CertificateLeft     time.Duration `json:"certificate-left"`
	CertificateLifetime time.Duration `json:"certificate-lifetime"`
	// PluginFaults holds the clouds that this controller cannot use.
	PluginFaults map[domain.CloudName]string `json:"plugin-faults,omitempty"`
	// MissingCharmFiles are the charms and resources in use that this controller does not hold.
	MissingCharmFiles []domain.Digest `json:"missing-charm-files,omitempty"`
	// Superseded is what this controller knows of a newer generation.
	Superseded domain.Supersession `json:"superseded,omitzero"`
	// StrayContainers have called this controller lately.
	StrayContainers []StrayContainer `json:"stray-containers,omitempty"`
}

// Machine is a machine of any model.
type Machine struct {
	domain.Machine
	Model string
	// Attempt is the current attempt, or the one that a dead machine is waiting on.
	Attempt domain.Attempt
	Down    bool
	// Duplicate is the address of a second agent that is being refused, if one is.
	Duplicate string
	// Patience is the model's provisioning-timeout.
	Patience time.Duration
	// AutoPowerCycle says when a machine that is down is power-cycled, or why not, if its model has opted in.
	AutoPowerCycle string
}

// Listing is what a cloud showed of the cluster's instances.
type Listing struct {
	Cloud     domain.CloudName
	Endpoint  string
	Instances []plugins.Instance
	Fault     string
	// Holdings are the instances that were on record before or after the listing.
	Holdings Holdings
	// SwitchesPower means that the cloud's plugin has the power calls.
	SwitchesPower bool
}

// Diagnose returns the findings. A check that could not be made never says ok.
func Diagnose(e Evidence) []Finding {
	return slices.Concat(e.quorum(), e.controllers(), e.lag(), e.replicas(), e.clocks(), e.disks(), e.certificates(),
		e.plugins(), e.endpoints(), e.machines(), e.stoppedOperations(), e.applications(), e.instances(), e.nodes(), e.fencing())
}

// orOK returns the findings, or if there are none, one that says all is well.
func orOK(findings []Finding, check Check, format string, args ...any) []Finding {
	if len(findings) > 0 {
		return findings
	}
	return []Finding{{Check: check, Severity: OK, Message: fmt.Sprintf(format, args...)}}
}

func machineName(id domain.MachineID) string { return "machine " + string(id) }

const day = 24 * time.Hour

// roughly writes a duration as coarsely as people would say it.
func roughly(d time.Duration) string {
	switch d = d.Abs(); {
	case d >= 2*day:
		return fmt.Sprintf("%d days", d.Round(day)/day)
	case d >= 2*time.Hour:
		return fmt.Sprintf("%d hours", d.Round(time.Hour)/time.Hour)
	case d >= 2*time.Minute:
		return fmt.Sprintf("%d minutes", d.Round(time.Minute)/time.Minute)
	default:
		return d.Round(time.Second).String()
	}
}
