package statuscmd

import (
	"cmp"
	"context"
	stderrors "errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/termsafe"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/client/clientstore"
)

func controllersCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "controllers",
		Aliases: []string{"list-controllers"},
		Short:   "List the controllers that this client knows",
		Long: `List the controllers that this client knows; * marks the current one. The
counts are cached from the last contact, unless --refresh asks each controller.`,
		Example: "  muster controllers\n  muster controllers --refresh --format yaml",
		Args:    command.AtMost(0),
	}
	output := command.OutputFlags(env, cmd, "tabular", command.Formats[controllerList]{"tabular": writeControllerTable})
	refresh := cmd.Flags().Bool("refresh", false, "ask each controller for its latest details")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		names, err := env.Store.Names()
		if err != nil {
			return err
		}
		list := controllerList{Controllers: map[string]controllerItem{}}
		if list.Current, err = env.Store.Current(); err != nil {
			return err
		}
		// One damaged or unreachable controller must not hide the others.
		faults := make([]error, len(names))
		if *refresh {
			var askers sync.WaitGroup
			for i, name := range names {
				askers.Go(func() { faults[i] = refreshController(cmd.Context(), env, name) })
			}
			askers.Wait()
		}
		for i, name := range names {
			if record, err := env.Store.Controller(name); err == nil {
				list.Controllers[name] = itemOf(record)
			} else if !errors.Is(err, errors.NotFound) {
				faults[i] = err
			}
		}
		if len(names) == 0 {
			env.Infof(`there is no controller; create one with "muster bootstrap"`)
		} else if !*refresh && output.Format() == "tabular" {
			env.Infof("These details are cached; --refresh asks for the latest.")
		}
		return stderrors.Join(append(faults, output.Write(list))...)
	}
	return cmd
}

func refreshController(ctx context.Context, env *command.Env, name string) error {
	record, err := env.Store.Controller(name)
	if err == nil {
		_, err = fetchController(ctx, env, record)
	}
	if err != nil {
		return errors.Errorf("cannot refresh %s: %s", name, command.Message(err))
	}
	return nil
}

func countsOf(cluster *musterv1.GetControllerResponse) clientstore.Cached {
	cached := clientstore.Cached{
		Version: cluster.GetVersion(), Access: cluster.GetAccess(),
		Models: len(cluster.GetModels()), Controllers: len(cluster.GetMachines()),
	}
	for _, model := range cluster.GetModels() {
		cached.Machines += int(model.GetMachineCount())
	}
	for _, m := range cluster.GetMachines() {
		switch m.GetController().GetHaState() {
		case musterv1.HAState_HA_STATE_UNSPECIFIED, musterv1.HAState_HA_STATE_ENABLED, musterv1.HAState_HA_STATE_STANDBY:
			cached.ActiveControllers++
		default:
		}
	}
	return cached
}

type controllerList struct {
	Controllers map[string]controllerItem `json:"controllers" yaml:"controllers"`
	Current     string                    `json:"current-controller" yaml:"current-controller"`
}

type controllerItem struct {
	CurrentModel string   `json:"current-model,omitempty" yaml:"current-model,omitempty"`
	User         string   `json:"user,omitempty" yaml:"user,omitempty"`
	Access       string   `json:"access,omitempty" yaml:"access,omitempty"`
	UUID         string   `json:"uuid" yaml:"uuid"`
	Endpoints    []string `json:"api-endpoints" yaml:"api-endpoints,flow"`
	CACert       string   `json:"ca-cert" yaml:"ca-cert"`
	Cloud        string   `json:"cloud" yaml:"cloud"`
	Region       string   `json:"region,omitempty" yaml:"region,omitempty"`
	Version      string   `json:"agent-version,omitempty" yaml:"agent-version,omitempty"`
	Models       int      `json:"model-count,omitempty" yaml:"model-count,omitempty"`
	Machines     int      `json:"machine-count,omitempty" yaml:"machine-count,omitempty"`
	HA           haCounts `json:"controller-machines,omitzero" yaml:"controller-machines,omitempty"`
}

// haCounts has capitals in JSON because Juju's has.
type haCounts struct {
	Active int `json:"Active" yaml:"active"`
	Total  int `json:"Total" yaml:"total"`
}

func itemOf(record clientstore.Controller) controllerItem {
	cached := record.Cached
	return controllerItem{
		CurrentModel: record.CurrentModel, User: record.User, Access: cached.Access, UUID: string(record.UUID),
		Endpoints: termsafe.Lines(record.Addresses), CACert: record.CACert, Cloud: record.Cloud, Region: record.Region,
		Version: cached.Version, Models: cached.Models, Machines: cached.Machines,
		HA: haCounts{Active: cached.ActiveControllers, Total: cached.Controllers},
	}
}

func writeControllerTable(w io.Writer, list controllerList) error {
	if len(list.Controllers) == 0 {
		return nil
	}
	var table command.Table
	table.Row("Controller", "Model", "User", "Access", "Cloud/Region", "Models", "Nodes", "HA", "Version")
	for _, name := range slices.Sorted(maps.Keys(list.Controllers)) {
		item := list.Controllers[name]
		if name == list.Current {
			name += "*"
		}
		table.Row(name, cmp.Or(item.CurrentModel, "-"), cmp.Or(item.User, "-"), cmp.Or(item.Access, "-"),
			describe.CloudRegion(item.Cloud, item.Region), countCell(item.Models), countCell(item.Machines), item.HA.cell(), cmp.Or(item.Version, "-"))
	}
	return table.Write(w)
}

func countCell(count int) string {
	if count == 0 {
		return "-"
	}
	return strconv.Itoa(count)
}

func (c haCounts) cell() string {
	switch {
	case c.Total == 1:
		return "none"
	case c.Active < c.Total:
		return fmt.Sprintf("%d/%d", c.Active, c.Total)
	default:
		return countCell(c.Total)
	}
}
