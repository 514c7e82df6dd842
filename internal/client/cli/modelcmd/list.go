package modelcmd

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/core/domain"
)

type modelList struct {
	Models  []modelView `json:"models" yaml:"models"`
	Current string      `json:"current-model,omitempty" yaml:"current-model,omitempty"`

	controller string
	uuids      bool
}

type modelView struct {
	Name           string      `json:"name" yaml:"name"`
	ShortName      string      `json:"short-name" yaml:"short-name"`
	UUID           string      `json:"model-uuid" yaml:"model-uuid"`
	ModelType      string      `json:"model-type" yaml:"model-type"`
	ControllerUUID string      `json:"controller-uuid" yaml:"controller-uuid"`
	ControllerName string      `json:"controller-name" yaml:"controller-name"`
	IsController   bool        `json:"is-controller" yaml:"is-controller"`
	Cloud          string      `json:"cloud" yaml:"cloud"`
	Region         string      `json:"region,omitempty" yaml:"region,omitempty"`
	CloudType      string      `json:"type" yaml:"type"`
	Life           string      `json:"life" yaml:"life"`
	Status         modelStatus `json:"status" yaml:"status"`
	Version        string      `json:"agent-version" yaml:"agent-version"`
	Machines       int32       `json:"machine-count" yaml:"machine-count"`
	Cores          uint64      `json:"core-count" yaml:"core-count"`
	Units          int32       `json:"unit-count,omitempty" yaml:"unit-count,omitempty"`
	// Access is that of this client's user.
	Access domain.ModelAccess `json:"access,omitempty" yaml:"access,omitempty"`
}

type modelStatus struct {
	Current string `json:"current" yaml:"current"`
	Message string `json:"message,omitempty" yaml:"message,omitempty"`
}

func listCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "models",
		Aliases: []string{"list-models"},
		Short:   "List a controller's models",
		Long:    "List the models that you may read, with your access to each. A * marks the current one.",
		Example: "  muster models\n  muster models -c prod --format json",
		Args:    command.AtMost(0),
	}
	target := command.ControllerFlag(env, cmd)
	output := command.OutputFlags(env, cmd, "tabular", command.Formats[modelList]{"tabular": writeModels})
	uuids := cmd.Flags().Bool("uuid", false, "show each model's UUID in the table")
	cmd.RunE = target.Connected(func(ctx context.Context, conn *command.Conn, _ []string) error {
		models, err := listModels(ctx, conn)
		if err != nil {
			return err
		}
		rememberNames(env, conn, models...)
		if len(models) == 0 {
			env.Infof(`user %q has no models yet; an admin can run "muster grant %[1]s read|write|admin MODEL"`, conn.Record.User)
		}
		list := modelList{Models: []modelView{}, controller: conn.Record.Name, uuids: *uuids}
		for _, model := range models {
			list.Models = append(list.Models, viewOf(conn, model))
			if model.GetInfo().GetName() == conn.Model {
				list.Current = conn.Model
			}
		}
		return output.Write(list)
	})
	return cmd
}

func viewOf(conn *command.Conn, model *musterv1.ListedModel) modelView {
	info := model.GetInfo()
	return modelView{
		Name: info.GetName(), ShortName: info.GetName(), UUID: info.GetUuid(), ModelType: "iaas",
		ControllerUUID: string(conn.Record.UUID), ControllerName: conn.Record.Name, IsController: info.GetIsController(),
		Cloud: info.GetCloud(), Region: info.GetRegion(), CloudType: model.GetCloudType(),
		Life: cmp.Or(describe.Life(info.GetLife()), "alive"), Status: modelStatus{Current: describe.ModelStatus(info)},
		Version: info.GetVersion(), Machines: model.GetMachineCount(), Cores: model.GetCoreCount(), Units: model.GetUnitCount(),
		Access: describe.ModelAccess(model.GetAccess()),
	}
}

func writeModels(w io.Writer, list modelList) error {
	const uuidColumn, unitsColumn, accessColumn = 1, 7, 8
	var table command.Table
	table.Row("Model", "UUID", "Cloud/Region", "Type", "Status", "Machines", "Cores", "Units", "Access")
	for _, model := range list.Models {
		name := model.Name
		if name == list.Current {
			name += "*"
		}
		table.Row(name, model.UUID, describe.CloudRegion(model.Cloud, model.Region), model.CloudType, model.Status.Current,
			strconv.Itoa(int(model.Machines)), strconv.FormatUint(model.Cores, 10), strconv.Itoa(int(model.Units)), string(model.Access))
	}
	// A controller of release 0.1.0 does not say.
	if !slices.ContainsFunc(list.Models, func(model modelView) bool { return model.Access != "" }) {
		table.Omit(accessColumn)
	}
	if !slices.ContainsFunc(list.Models, func(model modelView) bool { return model.Units > 0 }) {
		table.Omit(unitsColumn)
	}
	if !list.uuids {
		table.Omit(uuidColumn)
	}
	return cmp.Or(command.WriteLines(w, "Controller: "+list.controller, ""), table.Write(w))
}
