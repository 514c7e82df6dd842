package diagnosis

import (
	"cmp"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// Holdings maps the claim of each live attempt to its instance. The id is "" if any
// instance that turns up under the claim is the attempt's.
type Holdings map[plugins.Claim]plugins.InstanceID

// Add records one reading of the attempts. It removes nothing, so that
// readings from before and after a listing both count.
func (h Holdings) Add(attempts []domain.Attempt) {
	for _, attempt := range attempts {
		if !attempt.Live() {
			continue
		}
		id := attempt.Instance.ID
		if earlier, known := h[attempt.Claim]; attempt.Doubt.Any() || known && earlier != id {
			id = ""
		}
		h[attempt.Claim] = id
	}
}

func (h Holdings) includes(instance plugins.Instance) bool {
	id, live := h[instance.Mark.Claim]
	return live && (id == "" || id == instance.ID)
}

func (e Evidence) lostInstances() (findings []Finding) {
	for _, m := range e.Machines {
		if m.lost() {
			findings = append(findings, Finding{Instances, Problem, m.name(),
				fmt.Sprintf("lost: the cloud no longer shows instance %s as this machine's", m.Attempt.NodeName()),
				"if it is gone for good, run " + m.command("remove-machine --force")})
		}
	}
	return findings
}

func (e Evidence) instances() []Finding {
	findings := slices.Concat(e.strayContainers(), e.lostInstances())
	listed := 0
	for _, listing := range e.Listings {
		listed += len(listing.Instances)
		subject := "cloud " + string(listing.Cloud)
		switch {
		case listing.Fault != "":
			findings = append(findings, Finding{Instances, Problem, subject, "its instances cannot be listed: " + listing.Fault, `check that the cloud is up; "muster update-credential" replaces a refused credential`})
		case len(listing.Instances) == 0 && e.runsIn(listing.Cloud):
			findings = append(findings, Finding{Instances, Warning, subject,
				"it lists none of this cluster's instances, so unknown ones cannot be looked for", "check the cloud, and run doctor again"})
		}
		for _, instance := range listing.Instances {
			if e.isUnknown(instance, listing.Holdings) {
				findings = append(findings, e.unknown(listing.Cloud, instance))
			}
		}
	}
	return orOK(findings, Instances, "%d checked; none is lost or unknown", listed)
}

// isUnknown reports whether an instance is marked as this cluster's, but is no machine's.
// One that an operator has kept, or that a newer generation has marked, does not count.
func (e Evidence) isUnknown(instance plugins.Instance, holdings Holdings) bool {
	mark := instance.Mark
	return mark.Claim != "" && !mark.Keep && !holdings.includes(instance) && mark.Generation <= e.Controllers.Cluster.Generation
}

// runsIn reports whether a cloud should list the instance of some started machine.
func (e Evidence) runsIn(cloud domain.CloudName) bool {
	return slices.ContainsFunc(e.Machines, func(m Machine) bool {
		return m.Attempt.Cloud == cloud && m.hasRunningInstance() && !m.Key.ID.IsContainer()
	})
}

func (e Evidence) unknown(cloud domain.CloudName, instance plugins.Instance) Finding {
	finding := Finding{Instances, Problem, "instance " + string(instance.ID),
		fmt.Sprintf("unknown: %s is marked as this cluster's machine %s, but no machine uses it; it is left running", cmp.Or(instance.Name, "it"), domain.MarkedMachine(instance.Mark).ID),
		fmt.Sprintf("if nothing needs it, release it in cloud %q yourself: muster never will", cloud)}
	if instance.Mark.Generation < e.Controllers.Cluster.Generation {
		finding.NextStep = fmt.Sprintf(`"muster adopt-machine %s" takes it back; %s`, domain.Argument(instance.ID, "INSTANCE"), finding.NextStep)
	}
	if e.Stale {
		finding.Severity, finding.NextStep = Warning, "run doctor again once there is quorum: this controller's records may be behind"
	}
	return finding
}

// endpoints names each cloud whose credential crosses a network unencrypted.
func (e Evidence) endpoints() []Finding {
	var findings []Finding
	for _, listing := range e.Listings {
		if endpoint, err := url.Parse(strings.TrimSpace(listing.Endpoint)); err == nil && endpoint.Scheme == "http" && !isLoopback(endpoint.Hostname()) {
			findings = append(findings, Finding{Plugins, Warning, "cloud " + string(listing.Cloud),
				fmt.Sprintf("%s is reached over plain HTTP, so the credential and each new machine's join token cross the network unencrypted", endpoint.Host),
				"keep that network to trusted hosts, and give the cloud an https endpoint before the next bootstrap"})
		}
	}
	return findings
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback() || strings.EqualFold(strings.TrimSuffix(host, "."), "localhost")
}
