package diagnosis

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
)

// answered reports whether a controller could be asked just now.
func (e Evidence) answered(id domain.MachineID) bool {
	return slices.Contains(e.Heard, id) || slices.ContainsFunc(e.Clocks, func(r ClockReading) bool { return r.Machine == id })
}

func (e Evidence) quorum() []Finding {
	voters, up, inMaintenance := e.Controllers.Membership.Voters(), 0, 0
	for _, voter := range voters {
		if machine, found := e.Controllers.ByMember(voter); found && e.answered(machine.Key.ID) {
			up++
			if machine.InMaintenance() {
				inMaintenance++
			}
		}
	}
	margin := up - inMaintenance - (len(voters)/2 + 1)
	tally := fmt.Sprintf("%d of %d voters answer", up, len(voters))
	if inMaintenance > 0 {
		tally += fmt.Sprintf(", %d of them in maintenance", inMaintenance)
	}
	finding := Finding{Check: Quorum, Severity: Warning}
	switch {
	case e.Stale:
		finding.Severity, finding.Message = Problem, "no quorum: "+tally+"; nothing can be changed, and these findings may be out of date"
		finding.NextStep = `bring the other controllers back; if they are gone for good, run "musterd recover" on a survivor`
	case margin > 0:
		finding.Severity, finding.Message = OK, fmt.Sprintf("%s; %d more may fail", tally, margin)
	case inMaintenance > 0 && margin < 0:
		finding.Severity, finding.Message = Problem, tally+"; quorum depends on a controller in maintenance"
		finding.NextStep = "keep the controllers in maintenance up until those that do not answer are back"
	case inMaintenance > 0:
		finding.Message, finding.NextStep = tally+"; no other may fail", "stop no other controller until the maintenance is done"
	case up < len(voters):
		finding.Message, finding.NextStep = tally+"; one more failure stops the cluster", "stop no other controller until those that do not answer are back or replaced"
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
			// The check of machines reports these.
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
				fmt.Sprintf("it does not answer at %s", machine.Controller.PeerAddress), e.unansweredStep(machine)})
		}
	}
	if e.Controllers.Cluster.Destroying {
		findings = append(findings, Finding{Controllers, Problem, "", "the cluster is being destroyed, and no longer replaces failed controllers",
			`if "muster destroy-controller" is no longer running, run it again`})
	}
	answering := lists.Filter(e.Controllers.Machines, func(machine domain.Controller) bool { return e.answered(machine.Key.ID) })
	return orOK(findings, Controllers, "%d answering", len(answering))
}

func (e Evidence) unansweredStep(machine domain.Controller) string {
	check := e.checkController(machine)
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
		return fmt.Sprintf("%s; it is replaced once it has been unreachable for %s", check, roughly(after))
	default:
		return fmt.Sprintf(`%s; or run "muster remove-machine -m controller %s" and then "muster enable-ha"`, check, machine.Key.ID)
	}
}

// lagTolerance is the number of entries that a busy member may trail by.
const lagTolerance = 256

// Lagging reports whether a member is further behind the leader than being busy explains.
func Lagging(health domain.Health) bool { return !health.CaughtUp && health.Lag > lagTolerance }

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
		if Lagging(health) {
			findings = append(findings, Finding{Lag, Warning, machineName(machine.Key.ID), fmt.Sprintf("it is %d log entries behind the leader", health.Lag),
				"if that does not shrink, check its disk and its link to the leader"})
		}
	}
	return orOK(findings, Lag, "log entries behind the leader: at most %d", most)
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
	for _, report := range e.SelfReports {
		least = min(least, report.DiskFree)
		finding := Finding{Disks, Warning, machineName(report.Machine),
			fmt.Sprintf("%d of %d MiB are free", report.DiskFree/mebibyte, report.DiskSize/mebibyte),
			"make room where the agent's data folder is; a controller stops while its disk is full"}
		switch {
		case report.DiskFault != "":
			finding.Severity, finding.Message, finding.NextStep = Problem, report.DiskFault, "check the disk that holds the agent's data folder"
		case report.DiskFree < diskCritical:
			finding.Severity = Problem
		case report.DiskFree >= diskLow:
			continue
		}
		findings = append(findings, finding)
	}
	for _, reading := range e.Clocks {
		if !slices.ContainsFunc(e.SelfReports, func(v SelfReport) bool { return v.Machine == reading.Machine }) {
			findings = append(findings, Finding{Disks, Warning, machineName(reading.Machine),
				"it answers, but did not report on its disk, certificate and plugins", "run doctor again; if it persists, " + readLog(reading.Machine)})
		}
	}
	if len(e.SelfReports) == 0 {
		return findings
	}
	return orOK(findings, Disks, "at least %d MiB free on each controller", least/mebibyte)
}

func (e Evidence) certificates() []Finding {
	findings := e.rotation()
	soonest := time.Duration(math.MaxInt64)
	for _, report := range e.SelfReports {
		soonest = min(soonest, report.CertificateLeft)
		if report.CertificateLeft < report.CertificateLifetime/8 {
			findings = append(findings, Finding{Certificates, Problem, machineName(report.Machine),
				"its certificate was not renewed, and " + expiry(report.CertificateLeft), "check that it can write to its disk, and " + readLog(report.Machine)})
		}
	}
	if left := e.CAExpires.Sub(e.Now); left < 365*day {
		findings = append(findings, Finding{Certificates, Problem, "the CA", "its certificate " + expiry(left), `run "muster rotate-ca" before then`})
	}
	if len(e.SelfReports) == 0 {
		return findings
	}
	return orOK(findings, Certificates, "the controllers' certificates renew themselves; the next %s", expiry(soonest))
}

// readLog is the step of reading what a controller machine's agent has logged.
func readLog(id domain.MachineID) string {
	return fmt.Sprintf(`read its log with "muster debug-log -m controller -i %s"`, id)
}

func expiry(left time.Duration) string {
	if left < 0 {
		return "expired " + roughly(left) + " ago"
	}
	return "expires in " + roughly(left)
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
		return Finding{Controllers, Problem, "", reason, `if this client's certificate has expired, run "muster renew-certificate"; otherwise ask an administrator for access`}
	}
	return Finding{Controllers, Problem, "", reason,
		`check the network route from this client, and the controllers' power and disks; if all are gone for good, run "muster restore-backup"`}
}

func (e Evidence) plugins() []Finding {
	var findings []Finding
	for _, report := range e.SelfReports {
		for _, cloud := range slices.Sorted(maps.Keys(report.PluginFaults)) {
			findings = append(findings, Finding{Plugins, Problem, machineName(report.Machine), report.PluginFaults[cloud],
				fmt.Sprintf(`check that it can run the plugin and reach cloud %q; "muster update-credential" replaces a refused credential`, cloud)})
		}
	}
	if len(e.SelfReports) == 0 {
		return nil
	}
	return orOK(findings, Plugins, "each controller that answers can launch its plugins and reach its clouds")
}
