package statuscmd

import (
	"cmp"
	stderrors "errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/base/termsafe"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/core/domain"
)

type statusDocument struct {
	Model        modelView                  `json:"model" yaml:"model"`
	Machines     byMachine[machineView]     `json:"machines" yaml:"machines"`
	Applications map[string]applicationView `json:"applications" yaml:"applications"`
	Controller   clockView                  `json:"controller" yaml:"controller"`
	Stale        string                     `json:"stale,omitempty" yaml:"stale,omitempty"`
	Superseded   string                     `json:"superseded,omitempty" yaml:"superseded,omitempty"`
}

type machinesDocument struct {
	Model    string                 `json:"model" yaml:"model"`
	Machines byMachine[machineView] `json:"machines" yaml:"machines"`
	Stale    string                 `json:"stale,omitempty" yaml:"stale,omitempty"`
}

type modelView struct {
	Name       string      `json:"name" yaml:"name"`
	Type       string      `json:"type" yaml:"type"`
	Controller string      `json:"controller" yaml:"controller"`
	Cloud      string      `json:"cloud" yaml:"cloud"`
	Region     string      `json:"region,omitempty" yaml:"region,omitempty"`
	Version    string      `json:"version" yaml:"version"`
	Status     statusBlock `json:"model-status" yaml:"model-status"`
	SLA        string      `json:"sla" yaml:"sla"`
}

type clockView struct {
	Timestamp string `json:"timestamp" yaml:"timestamp"`
}

type statusBlock struct {
	Current string `json:"current,omitempty" yaml:"current,omitempty"`
	Message string `json:"message,omitempty" yaml:"message,omitempty"`
	Kind    string `json:"kind,omitempty" yaml:"kind,omitempty"`
	Since   string `json:"since,omitempty" yaml:"since,omitempty"`
	Version string `json:"version,omitempty" yaml:"version,omitempty"`
	Life    string `json:"life,omitempty" yaml:"life,omitempty"`
}

type machineView struct {
	Agent       statusBlock `json:"juju-status" yaml:"juju-status"`
	Hostname    string      `json:"hostname,omitempty" yaml:"hostname,omitempty"`
	DNSName     string      `json:"dns-name,omitempty" yaml:"dns-name,omitempty"`
	Addresses   []string    `json:"ip-addresses,omitempty" yaml:"ip-addresses,omitempty"`
	InstanceID  string      `json:"instance-id" yaml:"instance-id"`
	DisplayName string      `json:"display-name,omitempty" yaml:"display-name,omitempty"`
	Instance    statusBlock `json:"machine-status" yaml:"machine-status"`
	// Power is "off" if the cloud says so, and otherwise left out.
	Power string `json:"power,omitempty" yaml:"power,omitempty"`
	// Modification is always empty, and is there for scripts that index into it.
	Modification  struct{}                 `json:"modification-status" yaml:"-"`
	Base          baseView                 `json:"base,omitzero" yaml:"base,omitempty"`
	Interfaces    map[string]interfaceView `json:"network-interfaces,omitempty" yaml:"network-interfaces,omitempty"`
	Containers    byMachine[machineView]   `json:"containers,omitempty" yaml:"containers,omitempty"`
	Constraints   string                   `json:"constraints,omitempty" yaml:"constraints,omitempty"`
	Hardware      string                   `json:"hardware,omitempty" yaml:"hardware,omitempty"`
	Vote          string                   `json:"controller-member-status,omitempty" yaml:"controller-member-status,omitempty"`
	Primary       bool                     `json:"ha-primary,omitempty" yaml:"ha-primary,omitempty"`
	MemberMessage string                   `json:"controller-member-message,omitempty" yaml:"controller-member-message,omitempty"`
	Maintenance   *maintenanceView         `json:"maintenance,omitempty" yaml:"maintenance,omitempty"`
	Placement     string                   `json:"placement,omitempty" yaml:"placement,omitempty"`
	Label         string                   `json:"label,omitempty" yaml:"label,omitempty"`
	BootID        string                   `json:"boot-id,omitempty" yaml:"boot-id,omitempty"`
	Activity      string                   `json:"activity,omitempty" yaml:"activity,omitempty"`
	Adopted       bool                     `json:"adopted,omitempty" yaml:"adopted,omitempty"`
	Locked        bool                     `json:"locked,omitempty" yaml:"locked,omitempty"`
	PendingLock   string                   `json:"pending-lock,omitempty" yaml:"pending-lock,omitempty"`
	Attempts      []attemptView            `json:"attempts,omitempty" yaml:"attempts,omitempty"`
}

type maintenanceView struct {
	Left      string `json:"left" yaml:"left"`
	MayGoDown bool   `json:"may-go-down" yaml:"may-go-down"`
}

type baseView struct {
	Name    string `json:"name" yaml:"name"`
	Channel string `json:"channel" yaml:"channel"`
}

type interfaceView struct {
	Addresses  []string `json:"ip-addresses" yaml:"ip-addresses"`
	MACAddress string   `json:"mac-address" yaml:"mac-address"`
	Space      string   `json:"space,omitempty" yaml:"space,omitempty"`
	Up         bool     `json:"is-up" yaml:"is-up"`
}

type attemptView struct {
	Number     int32  `json:"number" yaml:"number"`
	Node       string `json:"node,omitempty" yaml:"node,omitempty"`
	InstanceID string `json:"instance-id,omitempty" yaml:"instance-id,omitempty"`
	Outcome    string `json:"outcome" yaml:"outcome"`
	Kind       string `json:"kind,omitempty" yaml:"kind,omitempty"`
	Reason     string `json:"reason,omitempty" yaml:"reason,omitempty"`
	Began      string `json:"began,omitempty" yaml:"began,omitempty"`
	Held       bool   `json:"held,omitempty" yaml:"held,omitempty"`
}

// ordered is written in numeric order, which the YAML encoder does by itself.
type ordered[K numbered[K], V any] map[K]*V

// numbered is a machine's id or a unit's name.
type numbered[K any] interface {
	~string
	Compare(K) int
}

type byMachine[V any] = ordered[domain.MachineID, V]

func (m ordered[K, V]) MarshalJSONTo(encoder *jsontext.Encoder) error {
	if err := encoder.WriteToken(jsontext.BeginObject); err != nil {
		return err
	}
	for _, id := range slices.SortedFunc(maps.Keys(m), K.Compare) {
		if err := stderrors.Join(encoder.WriteToken(jsontext.String(string(id))), json.MarshalEncode(encoder, m[id])); err != nil {
			return err
		}
	}
	return encoder.WriteToken(jsontext.EndObject)
}

// noSLA fills the column and the key that Juju has for a model's support level.
const noSLA = "unsupported"

func (r report) statusDocument() statusDocument {
	model := r.GetModel()
	state := statusBlock{Current: describe.ModelStatus(model), Life: describe.Life(model.GetLife()), Message: termsafe.Line(model.GetUpgrade())}
	return statusDocument{
		Model: modelView{
			Name: model.GetName(), Type: "iaas", Controller: r.controller, Cloud: model.GetCloud(),
			Region: model.GetRegion(), Version: model.GetVersion(), Status: state, SLA: noSLA,
		},
		Machines:     r.machineTree(),
		Applications: r.applicationViews(),
		Controller:   clockView{Timestamp: r.times.Clock(r.GetTimestamp())},
		Stale:        staleReason(r.GetStale()),
		Superseded:   termsafe.Line(r.GetSuperseded()),
	}
}

func (r report) machinesDocument() machinesDocument {
	return machinesDocument{Model: r.GetModel().GetName(), Machines: r.machineTree(), Stale: staleReason(r.GetStale())}
}

func staleReason(stale *musterv1.Staleness) string {
	if stale == nil {
		return ""
	}
	return termsafe.Line(cmp.Or(stale.GetReason(), "no quorum"))
}

// machineTree nests each container under its host, if that is shown too.
func (r report) machineTree() byMachine[machineView] {
	top, all := byMachine[machineView]{}, byMachine[machineView]{}
	for _, m := range r.GetMachines() {
		id := domain.MachineID(m.GetId())
		all[id] = r.machineView(m)
		siblings := top
		if host := all[id.Host()]; host != nil {
			if host.Containers == nil {
				host.Containers = byMachine[machineView]{}
			}
			siblings = host.Containers
		}
		siblings[id] = all[id]
	}
	return top
}

func (r report) machineView(m *musterv1.Machine) *machineView {
	agent, instance := m.GetAgent(), m.GetInstance()
	view := &machineView{
		Agent: statusBlock{
			Current: describe.Agent(m), Message: termsafe.Line(agent.GetMessage()), Since: r.times.Full(agent.GetSince()),
			Version: termsafe.Line(agent.GetVersion()), Life: describe.Life(m.GetLife()),
		},
		Hostname:    termsafe.Line(m.GetHostname()),
		DNSName:     termsafe.Line(bestAddress(m)),
		Addresses:   termsafe.Lines(m.GetAddresses()),
		InstanceID:  termsafe.Line(cmp.Or(instance.GetId(), "pending")),
		DisplayName: termsafe.Line(instance.GetDisplayName()),
		Instance: statusBlock{
			Current: describe.Instance(m), Message: termsafe.Line(describe.InstanceMessage(m)),
			Kind: termsafe.Line(m.GetFailure().GetKind()), Since: r.times.Full(instance.GetSince()),
		},
		Power:         describe.Power(m),
		Interfaces:    interfaceViews(m.GetInterfaces()),
		Constraints:   termsafe.Line(m.GetConstraints()),
		Hardware:      termsafe.Line(instance.GetHardware()),
		Vote:          describe.Vote(m),
		Primary:       m.GetController().GetLeader(),
		MemberMessage: termsafe.Line(m.GetController().GetMessage()),
		Maintenance:   viewMaintenance(m),
		Placement:     termsafe.Line(m.GetPlacement()),
		Label:         termsafe.Line(m.GetLabel()),
		BootID:        termsafe.Line(m.GetBootId()),
		Activity:      termsafe.Line(m.GetActivity()),
		Adopted:       m.GetAdopted(),
		Locked:        m.GetLocked(),
		PendingLock:   m.GetPendingLock().GetMessage(),
	}
	view.Base.Name, view.Base.Channel, _ = strings.Cut(termsafe.Line(m.GetBase()), "@")
	if r.attempts {
		view.Attempts = lists.Map(m.GetAttempts(), r.attemptView)
	}
	return view
}

func (r report) attemptView(attempt *musterv1.Attempt) attemptView {
	return attemptView{
		Number:     attempt.GetNumber(),
		Node:       termsafe.Line(attempt.GetNode()),
		InstanceID: termsafe.Line(attempt.GetInstanceId()),
		Outcome:    describe.Outcome(attempt),
		Kind:       termsafe.Line(attempt.GetFailure().GetKind()),
		Reason:     termsafe.Line(attempt.GetFailure().GetMessage()),
		Began:      r.times.Full(attempt.GetBegan()),
		Held:       attempt.GetHeld(),
	}
}

func viewMaintenance(m *musterv1.Machine) *maintenanceView {
	maintenance := m.GetController().GetMaintenance()
	if maintenance == nil {
		return nil
	}
	return &maintenanceView{Left: maintenance.GetLeft().AsDuration().Round(time.Second).String(), MayGoDown: maintenance.GetMayGoDown()}
}

func interfaceViews(interfaces []*musterv1.NetworkInterface) map[string]interfaceView {
	views := make(map[string]interfaceView, len(interfaces))
	for _, device := range interfaces {
		views[termsafe.Line(device.GetName())] = interfaceView{
			Addresses:  termsafe.Lines(device.GetAddresses()),
			MACAddress: termsafe.Line(device.GetMacAddress()),
			Space:      termsafe.Line(device.GetSpace()),
			// Clouds report no link state; a configured address is the nearest fact.
			Up: len(device.GetAddresses()) > 0,
		}
	}
	return views
}

func bestAddress(m *musterv1.Machine) string {
	if addresses := m.GetAddresses(); len(addresses) > 0 {
		return addresses[0]
	}
	return ""
}
