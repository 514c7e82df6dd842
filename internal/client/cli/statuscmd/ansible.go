package statuscmd

import (
	"cmp"
	"context"
	"io"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
	"github.com/muster-ha/muster/internal/provision/manualcloud"
	"github.com/muster-ha/muster/internal/provision/userdata"
)

const (
	ansibleFormat = "ansible"
	usualSSHPort  = 22
)

type inventory struct {
	All struct {
		Hosts    map[string]inventoryHost  `yaml:"hosts"`
		Children map[string]inventoryGroup `yaml:"children"`
	} `yaml:"all"`
}

// inventoryHost holds no free text from a cloud, which Ansible would run as a template.
type inventoryHost struct {
	Address string   `yaml:"ansible_host"`
	User    string   `yaml:"ansible_user,omitempty"`
	Port    int      `yaml:"ansible_port,omitempty"`
	Model   string   `yaml:"muster_model"`
	Machine string   `yaml:"muster_machine"`
	Label   string   `yaml:"muster_label,omitempty"`
	Units   []string `yaml:"muster_units,omitempty"`
}

type inventoryGroup struct {
	Hosts map[string]struct{} `yaml:"hosts"`
}

var notInGroupName = regexp.MustCompile(`\W`)

// writeInventory lists the machines that have started, have an address and are to stay.
func writeInventory(w io.Writer, r report) error {
	var document inventory
	document.All.Hosts, document.All.Children = map[string]inventoryHost{}, map[string]inventoryGroup{}
	model := r.GetModel().GetName()
	unitsOn := map[string][]string{}
	for _, unit := range r.units() {
		if unit.GetLife() == musterv1.Life_LIFE_ALIVE {
			unitsOn[unit.GetMachine()] = append(unitsOn[unit.GetMachine()], unit.GetName())
		}
	}
	for _, m := range r.GetMachines() {
		address, err := netip.ParseAddr(bestAddress(m))
		if err != nil || !isInService(m) {
			continue
		}
		name := model + "-" + strings.ReplaceAll(m.GetId(), "/", "-")
		host := inventoryHost{Address: address.WithZone("").String(), Model: model, Machine: m.GetId(), Label: m.GetLabel(), Units: unitsOn[m.GetId()]}
		if host.User, host.Port = login(m, r.sshPort); host.Port == usualSSHPort {
			host.Port = 0
		}
		document.All.Hosts[name] = host
		for _, group := range groupsOf(m, host.Units) {
			group = notInGroupName.ReplaceAllString(group, "_")
			if _, known := document.All.Children[group]; !known {
				document.All.Children[group] = inventoryGroup{Hosts: map[string]struct{}{}}
			}
			document.All.Children[group].Hosts[name] = struct{}{}
		}
	}
	return command.YAML(w, document)
}

// isInService reports whether a machine has started, and is not being removed.
func isInService(m *musterv1.Machine) bool {
	return m.GetLife() == musterv1.Life_LIFE_ALIVE && m.GetAgent().GetState() != musterv1.AgentState_AGENT_STATE_PENDING
}

func groupsOf(m *musterv1.Machine, units []string) (groups []string) {
	for _, unit := range units {
		groups = append(groups, "app_"+string(domain.UnitName(unit).Application()))
	}
	if zone := m.GetInstance().GetZone(); zone != "" {
		groups = append(groups, "zone_"+zone)
	}
	for _, tag := range m.GetInstance().GetTags() {
		groups = append(groups, "tag_"+tag)
	}
	if m.GetLabel() != "" {
		groups = append(groups, "label_"+m.GetLabel())
	}
	if m.GetController() != nil {
		groups = append(groups, "controllers")
	}
	return groups
}

// login returns the SSH user and port of a machine. A manual host keeps those that it was added with.
func login(m *musterv1.Machine, modelPort int) (user string, port int) {
	if to, err := placement.Parse(m.GetPlacement()); err == nil && to.Kind == placement.SSH {
		// Parse has checked the target and its port.
		host, _ := manualcloud.ParseTarget(to.Value)
		port, _ = strconv.Atoi(host.Port)
		return cmp.Or(host.User, userdata.User), port
	}
	return userdata.User, modelPort
}

func fetchSSHPort(ctx context.Context, conn *command.Conn) (int, error) {
	response, err := command.Call(ctx, conn.Models().GetModelConfig, &musterv1.GetModelConfigRequest{Model: conn.Model})
	values := config.Values{}
	for _, entry := range response.GetEntries() {
		values[entry.GetKey()] = entry.GetValue()
	}
	return int(config.ModelOf(values).SSHPort), err
}
