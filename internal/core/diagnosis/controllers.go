package diagnosis

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/muster-ha/muster/internal/core/domain"
)

// answered reports whether a controller could be asked just now.
func (e Evidence) answered(id domain.MachineID) bool {
	return slices.ContainsFunc(e.Clocks, func(r ClockReading) bool { return r.Machine == id })
}

func (e Evidence) quorum() []Finding {
	voters, up, resting := e.Controllers.Membership.Voters(), 0, 0
	for _, voter := range voters {
		if machine, found := e.Controllers.ByMember(voter); found && e.answered(machine.Key.ID) {
			up++
			if machine.InMaintenance() {
				resting++
			}
		}
	}
	margin := up - resting - (len(voters)/2 + 1)
	tally := fmt.Sprintf("%d of %d voters answer", up, len(voters))
	if resting > 0 {
		tally += fmt.Sprintf(", %d of them in maintenance", resting)
	}
	finding := Finding{Check: Quorum, Severity: Warning}
	switch {
	case e.Stale:
		finding.Severity, finding.Message = Problem, "no quorum: "+tally+"; nothing can be changed, and these findings may be out of date"
		finding.NextStep = `bring the other controllers back; if they are gone for good, run "musterd recover" on a survivor`
	case margin > 0:
		finding.Severity, finding.Message = OK, fmt.Sprintf("%s; %d more may fail", tally, margin)
	case resting > 0 && margin < 0:
		finding.Severity, finding.Message = Problem, tally+"; quorum depends on a controller in maintenance"
		finding.NextStep = "keep the controllers in maintenance up until the silent ones are back"
	case resting > 0:
		finding.Message, finding.NextStep = tally+"; no other may fail", "stop no other controller until the maintenance is done"
	case up < len(voters):
		finding.Message, finding.NextStep = tally+"; one more failure stops the cluster", "stop no other controller until the silent ones are back or replaced"
	case len(e.Controllers.Wanted()) < 3:
		finding.Message, finding.NextStep = "the cluster stops if one controller fails", `run "muster enable-ha"`
	default:
		finding.Message, finding.NextStep = "the cluster stops if one controller fails, until the others have joined", `follow them with "muster enable-ha --wait"`
	}
	return []Finding{finding}
}

func (e Evidence) controllers() []Finding {
	var findings []Finding
	for _, machine := range e.Controllers.Machines {
		id := machine.Key.ID
		switch {
		case !machine.WantsRole() || !machine.Started():
			// The check of machines speaks for these.
		case machine.InMaintenance():
			message := machine.Controller.Maintenance.String()
			if !e.answered(id) {
				message += "; it does not answer"
			}
			findings = append(findings, Finding{Controllers, Warning, machineName(id), message,
				fmt.Sprintf(`when it is back, run "muster maintenance -m controller %s --done"`, id)})
		case !e.Controllers.Membership.Has(machine.Member()):
			findings = append(findings, Finding{Controllers, Warning, machineName(id), "it has not yet joined the other controllers",
				fmt.Sprintf(`"muster show-machine -m controller %s" says what it is waiting for`, id)})
		case !e.answered(id):
			findings = append(findings, Finding{Controllers, Problem, machineName(id),
				fmt.Sprintf("it does not answer at %s", machine.Controller.PeerAddress), e.silentStep(machine)})
		}
	}
	if e.Controllers.Cluster.Destroying {
		findings = append(findings, Finding{Controllers, Problem, "", "the cluster is being destroyed, and heals nothing",
			`if "muster destroy-controller" is no longer running, run it again`})
	}
	return orWell(findings, Controllers, "%d answering", len(e.Clocks))
}

func (e Evidence) silentStep(machine domain.Controller) string {
	const check = "check its power, network and disk"
	if e.Stale {
		return check
	}
	after := e.Controllers.Cluster.Settings().ReplaceAfter
	switch standIn, ordered := e.Controllers.StandInFor(machine); {
	case ordered:
		return fmt.Sprintf("%s; machine %s is replacing it", check, standIn.Key.ID)
	case e.NoSpares:
		return fmt.Sprintf("%s; or %s", check, domain.ReplaceByHand(machine.Key.ID))
	case after > 0 && e.Controllers.Replaceable(machine):
		return fmt.Sprintf("%s; it is replaced once it has been silent for %s", check, span(after))
	default:
		return fmt.Sprintf(`%s; or run "muster remove-machine -m controller %s" and then "muster enable-ha"`, check, machine.Key.ID)
	}
}

// lagTolerance is the number of entries that a busy member may trail by.
const lagTolerance = 256

func (e Evidence) lag() []Finding {
	if e.Health == nil {
		return nil
	}
	var findings []Finding
	var most uint64
	for _, machine := range e.Controllers.Machines {
		health, known := e.Health[machine.Member()]
		if !known || !e.answered(machine.Key.ID) {
			continue
		}
		most = max(most, health.Lag)
		if !health.CaughtUp && health.Lag > lagTolerance {
			findings = append(findings, Finding{Lag, Warning, machineName(machine.Key.ID), fmt.Sprintf("it is %d entries behind the leader", health.Lag),
				"if that does not shrink, check its disk and its link to the leader"})
		}
	}
	return orWell(findings, Lag, "at most %d entries behind the leader", most)
}

const (
	mebibyte = 1 << 20
	// A snapshot and a new set of binaries must fit.
	diskLow      = 2048 * mebibyte
	diskCritical = 256 * mebibyte
)

func (e Evidence) disks() []Finding {
	var findings []Finding
	least := uint64(math.MaxUint64)
	for _, vitals := range e.Vitals {
		least = min(least, vitals.DiskFree)
		finding := Finding{Disks, Warning, machineName(vitals.Machine),
			fmt.Sprintf("%d of %d MiB are free", vitals.DiskFree/mebibyte, vitals.DiskSize/mebibyte),
			"make room where the agent's data folder is; a controller stops while its disk is full"}
		switch {
		case vitals.DiskFault != "":
			finding.Severity, finding.Message, finding.NextStep = Problem, vitals.DiskFault, "check the disk that holds the agent's data folder"
		case vitals.DiskFree < diskCritical:
			finding.Severity = Problem
		case vitals.DiskFree >= diskLow:
			continue
		}
		findings = append(findings, finding)
	}
	for _, reading := range e.Clocks {
		if !slices.ContainsFunc(e.Vitals, func(v Vitals) bool { return v.Machine == reading.Machine }) {
			findings = append(findings, Finding{Disks, Warning, machineName(reading.Machine),
				"it answers, but did not report on its disk, certificate and plugins", "run this again; if it persists, read that agent's log"})
		}
	}
	if len(e.Vitals) == 0 {
		return findings
	}
	return orWell(findings, Disks, "at least %d MiB free on each controller", least/mebibyte)
}

func (e Evidence) certificates() []Finding {
	var findings []Finding
	soonest := time.Duration(math.MaxInt64)
	for _, vitals := range e.Vitals {
		soonest = min(soonest, vitals.CertificateLeft)
		if vitals.CertificateLeft < vitals.CertificateLifetime/8 {
			findings = append(findings, Finding{Certificates, Problem, machineName(vitals.Machine),
				"its certificate was not renewed, and " + expiry(vitals.CertificateLeft), "read that agent's log, and check that it can write to its disk"})
		}
	}
	if left := e.CAExpires.Sub(e.Now); left < 365*day {
		findings = append(findings, Finding{Certificates, Problem, "the CA", "its certificate " + expiry(left), "bootstrap a new controller before then: a CA cannot be replaced"})
	}
	if len(e.Vitals) == 0 {
		return findings
	}
	return orWell(findings, Certificates, "the first of the controllers' %s, and renews itself", expiry(soonest))
}

func expiry(left time.Duration) string {
	if left < 0 {
		return "expired " + span(left) + " ago"
	}
	return "expires in " + span(left)
}

const thisClient = "this client"

// ClientCertificate judges the time that the client's own certificate has left.
func ClientCertificate(left time.Duration) Finding {
	finding := Finding{Certificates, Warning, thisClient, "its certificate " + expiry(left), `run "muster renew-certificate"`}
	switch {
	case left < 0:
		finding.Severity = Problem
	case left > 90*day:
		finding.Severity, finding.NextStep = OK, ""
	}
	return finding
}

// Unanswered is the finding when no controller gives a diagnosis.
func Unanswered(reason string, refused bool) Finding {
	if refused {
		return Finding{Controllers, Problem, "", reason, "renew this client's certificate if it has expired; otherwise ask an administrator for access"}
	}
	return Finding{Controllers, Problem, "", reason,
		`check the route from here, and the controllers' power and disks; if all are gone for good, run "muster restore-backup"`}
}

func (e Evidence) plugins() []Finding {
	var findings []Finding
	for _, vitals := range e.Vitals {
		for _, cloud := range slices.SortedFunc(maps.Keys(vitals.PluginFaults), cmp.Compare) {
			findings = append(findings, Finding{Plugins, Problem, machineName(vitals.Machine), vitals.PluginFaults[cloud],
				fmt.Sprintf(`check that it can run the plugin and reach cloud %q; "muster update-credential" replaces a refused credential`, cloud)})
		}
	}
	if len(e.Vitals) == 0 {
		return nil
	}
	return orWell(findings, Plugins, "each controller that answers can launch its plugins and reach its clouds")
}
