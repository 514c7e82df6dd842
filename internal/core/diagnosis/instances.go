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

// Holdings gives the instance that each live attempt answers for, or "" if it
// answers for any that turns up under its claim.
type Holdings map[plugins.Claim]plugins.InstanceID

// Add takes in one reading of the attempts. It takes nothing away, so that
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

func (e Evidence) instances() []Finding {
	findings := e.strayContainers()
	for _, m := range e.Machines {
		if m.lost() {
			findings = append(findings, Finding{Instances, Problem, m.name(),
				fmt.Sprintf("lost: the cloud no longer shows instance %s as this machine's", m.Attempt.NodeName()),
				"if it is gone for good, run " + m.command("remove-machine --force")})
		}
	}
	listed := 0
	for _, listing := range e.Listings {
		listed += len(listing.Instances)
		subject := "cloud " + string(listing.Cloud)
		switch {
		case listing.Fault != "":
			findings = append(findings, Finding{Instances, Problem, subject, "not listed: " + listing.Fault, "check the cloud, and the credential"})
		case len(listing.Instances) == 0 && e.runsIn(listing.Cloud):
			findings = append(findings, Finding{Instances, Warning, subject,
				"it lists none of this cluster's instances, so unknown ones cannot be looked for", "check the cloud, and run doctor again"})
		}
		for _, instance := range listing.Instances {
			mark := instance.Mark
			if mark.Claim != "" && !mark.Keep && !listing.Holdings.includes(instance) && mark.Generation <= e.Controllers.Cluster.Generation {
				findings = append(findings, e.unknown(listing.Cloud, instance))
			}
		}
	}
	return orWell(findings, Instances, "none of %d is lost or unknown", listed)
}

// runsIn reports whether a cloud should list the instance of some started machine.
func (e Evidence) runsIn(cloud domain.CloudName) bool {
	return slices.ContainsFunc(e.Machines, func(m Machine) bool {
		return m.Attempt.Cloud == cloud && m.Attempt.Phase == domain.Joined && !m.Attempt.Lost && m.Life == domain.Alive && !m.Key.ID.IsContainer()
	})
}

func (e Evidence) unknown(cloud domain.CloudName, instance plugins.Instance) Finding {
	finding := Finding{Instances, Problem, "instance " + string(instance.ID),
		fmt.Sprintf("unknown: %s bears this cluster's mark, as machine %s, but no machine uses it; it is left running", cmp.Or(instance.Name, "it"), instance.Mark.Machine),
		fmt.Sprintf("if nothing needs it, release it in cloud %q yourself: muster never will", cloud)}
	if instance.Mark.Generation < e.Controllers.Cluster.Generation {
		finding.NextStep = fmt.Sprintf(`"muster adopt-machine %s" takes it back; %s`, instance.ID, finding.NextStep)
	}
	if e.Stale {
		finding.Severity, finding.NextStep = Warning, "look again once there is quorum: this controller's records may be behind"
	}
	return finding
}

// endpoints names each cloud whose credential crosses a network in clear.
func (e Evidence) endpoints() []Finding {
	var findings []Finding
	for _, listing := range e.Listings {
		if endpoint, err := url.Parse(strings.TrimSpace(listing.Endpoint)); err == nil && endpoint.Scheme == "http" && !isLoopback(endpoint.Hostname()) {
			findings = append(findings, Finding{Plugins, Warning, "cloud " + string(listing.Cloud),
				fmt.Sprintf("%s is reached over plain HTTP, so the credential and each new machine's join token cross the network in clear", endpoint.Host),
				"keep that network to trusted hosts, and give the cloud an https endpoint before the next bootstrap"})
		}
	}
	return findings
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback() || strings.EqualFold(strings.TrimSuffix(host, "."), "localhost")
}
