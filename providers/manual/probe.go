package manual

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/plugins/providerutil"
)

const recordFormat = 1

// record is the claim as a host stores it.
type record struct {
	Format     int               `json:"format"`
	Cluster    plugins.ClusterID `json:"cluster"`
	Generation uint64            `json:"generation"`
	Claim      plugins.Claim     `json:"claim"`
	Model      string            `json:"model"`
	Machine    string            `json:"machine"`
	Keep       bool              `json:"keep"`
	// Address is where SSH reached the host when it was acquired.
	Address netip.Addr `json:"address"`
}

func encodeRecord(mark plugins.Mark, address netip.Addr) string {
	// Strings, numbers and an address always encode.
	text, _ := json.Marshal(record{recordFormat, mark.Cluster, mark.Generation, mark.Claim, mark.Model, mark.Machine, mark.Keep, address})
	return string(text)
}

// phase is how far a claim has come on its host.
type phase string

const (
	phaseAcquired  phase = ""
	phaseAwaiting  phase = "awaiting"
	phaseInstalled phase = "installed"
	phaseFailed    phase = "failed"
)

// probe is what a host says about itself.
type probe struct {
	host host
	// record is the stored text, which host.sh compares before it makes a change.
	record   string
	mark     plugins.Mark
	phase    phase
	failure  string
	hasAgent bool
	hardware plugins.Hardware
	address  netip.Addr
	device   string
}

func (l *login) probe() (probe, error) {
	output, err := l.run(nil, "probe")
	if err != nil {
		return probe{}, err
	}
	return parseProbe(l.host, output)
}

func parseProbe(h host, output string) (probe, error) {
	facts := map[string]string{}
	devices := map[netip.Addr]string{}
	for line := range strings.Lines(output) {
		key, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		if _, seen := facts[key]; !seen {
			facts[key] = value
		}
		// For example "2: eth0 inet 192.0.2.7/24 ...".
		if fields := strings.Fields(value); key == "address" && len(fields) > 3 {
			text, _, _ := strings.Cut(fields[3], "/")
			if address, err := netip.ParseAddr(text); err == nil {
				devices[address] = fields[1]
			}
		}
	}
	p := probe{
		host: h, record: facts["record"], phase: phase(facts["phase"]), failure: facts["failure"],
		hasAgent: facts["agent"] != "",
	}
	p.hardware.Arch = providerutil.DebianArch(facts["arch"])
	p.hardware.Cores, _ = strconv.ParseUint(facts["cores"], 10, 64)
	kiB, _ := strconv.ParseUint(strings.TrimSuffix(facts["memory"], " kB"), 10, 64)
	p.hardware.MemMiB = kiB >> 10

	var r record
	if p.record != "" {
		if err := json.Unmarshal([]byte(p.record), &r); err != nil || r.Format != recordFormat || r.Claim == "" {
			return probe{}, plugins.Errorf(plugins.Invalid, "%s-claim/record on %s is damaged, or from a newer muster", plugins.AgentDir, h.name)
		}
		p.mark = plugins.Mark{Cluster: r.Cluster, Generation: r.Generation, Claim: r.Claim, Model: r.Model, Machine: r.Machine, Keep: r.Keep}
	}
	// The host's own end of the connection is an address that it can listen on.
	var reached netip.Addr
	if fields := strings.Fields(facts["connection"]); len(fields) == 4 {
		reached, _ = netip.ParseAddr(fields[2])
	}
	// The address from Acquire is kept while the host has it: a controller may reach its
	// own host by loopback, and a name may have several addresses.
	mayStillHaveIt := devices[r.Address] != "" || len(devices) == 0
	if p.address = reached.Unmap(); r.Address.IsValid() && (mayStillHaveIt || !reached.IsGlobalUnicast()) {
		p.address = r.Address
	}
	p.device = devices[p.address]
	return p, nil
}

func (p probe) claimedBy(claim plugins.Claim) bool { return p.record != "" && p.mark.Claim == claim }

// allows fails unless the mark's holder may change the host.
func (p probe) allows(mark plugins.Mark) error {
	if !p.claimedBy(mark.Claim) {
		return providerutil.NotClaimed(p.host.id(), mark.Claim)
	}
	return providerutil.CheckGeneration(p.host.name, p.mark, mark)
}

// taken says why the host is not free, or is "".
func (p probe) taken() string {
	switch {
	case p.hasAgent:
		return fmt.Sprintf("%s already has a muster agent, in %s", p.host.name, plugins.AgentDir)
	case p.record != "":
		return fmt.Sprintf("%s is already in use as machine %q of cluster %q", p.host.name, p.mark.Machine, p.mark.Cluster)
	}
	return ""
}

func (p probe) instance() plugins.Instance {
	// The name that the host was asked for by need not be its own hostname.
	inst := plugins.Instance{ID: p.host.id(), Name: p.host.name, Mark: p.mark, Hardware: p.hardware}
	if p.address.IsValid() {
		inst.Interfaces = []plugins.Interface{{Name: p.device, Addresses: []netip.Addr{p.address}}}
	}
	switch p.phase {
	case phaseAcquired:
		inst.State = plugins.StateHeld
	case phaseInstalled:
		inst.State = plugins.StateRunning
	case phaseFailed:
		inst.State, inst.Message = plugins.StateFailed, fmt.Sprintf("%s failed: %q", plugins.InstallScript, p.failure)
	case phaseAwaiting:
		// The host is up, which is all that a first machine's start asks for.
		inst.State = plugins.StateRunning
	default:
		inst.State, inst.Message = plugins.StateBooting, "installing the agent"
	}
	return inst
}
