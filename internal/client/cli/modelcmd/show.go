package modelcmd

import (
	"context"
	"strconv"
	"strings"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/base/termsafe"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/core/domain"
)

// modelDetails is a model as show-model shows it.
type modelDetails struct {
	modelView `yaml:",inline"`
	Owner     domain.UserName                   `json:"owner" yaml:"owner"`
	Users     map[string]modelUser              `json:"users" yaml:"users"`
	ByID      map[domain.MachineID]modelMachine `json:"machines,omitempty" yaml:"machines,omitempty"`
	SLA       string                            `json:"sla" yaml:"sla"`
	// Credential is nil unless this client gave the controller its credential.
	Credential *modelCredential `json:"credential,omitempty" yaml:"credential,omitempty"`
}

type modelUser struct {
	Access domain.ModelAccess `json:"access" yaml:"access"`
	// LastConnection is not recorded. Programs written for Juju need the key.
	LastConnection string `json:"last-connection" yaml:"last-connection"`
}

type modelMachine struct {
	Cores uint64 `json:"cores" yaml:"cores"`
}

type modelCredential struct {
	Name  string `json:"name" yaml:"name"`
	Owner string `json:"owner" yaml:"owner"`
	Cloud string `json:"cloud" yaml:"cloud"`
}

// modelAccess is Juju's word for what a user of the controller may do in each model.
var modelAccess = map[musterv1.Access]domain.ModelAccess{musterv1.Access_ACCESS_READ: domain.ModelRead, musterv1.Access_ACCESS_SUPERUSER: domain.ModelAdmin}

func showCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "show-model [[controller:]model]",
		Short:   "Show a model, with its users and machines",
		Long:    "Show a model, or else the current one, with its users and machines.",
		Example: "  muster show-model\n  muster show-model prod:web --format json",
		Args:    command.ArgAsFlag("model"),
	}
	target := command.ModelFlags(env, cmd)
	output := command.OutputFlags[map[string]modelDetails](env, cmd, "yaml", nil)
	cmd.RunE = target.Connected(func(ctx context.Context, conn *command.Conn, _ []string) error {
		details, err := readDetails(ctx, conn)
		if err != nil {
			return err
		}
		return output.Write(map[string]modelDetails{details.ShortName: details})
	})
	return cmd
}

func readDetails(ctx context.Context, conn *command.Conn) (modelDetails, error) {
	status, err := conn.ReadStatus(ctx, conn.Model)
	if err != nil {
		return modelDetails{}, err
	}
	models, err := listModels(ctx, conn)
	if err != nil {
		return modelDetails{}, err
	}
	model, found := lists.Find(models, func(m *musterv1.ListedModel) bool { return m.GetInfo().GetUuid() == status.GetModel().GetUuid() })
	if !found {
		return modelDetails{}, errors.Errorf("model %q has just been destroyed", conn.Model)
	}
	users, err := command.Call(ctx, conn.Users().ListUsers, &musterv1.ListUsersRequest{})
	if err != nil {
		return modelDetails{}, err
	}
	details := modelDetails{modelView: viewOf(conn, model), SLA: "unsupported", Users: map[string]modelUser{}, ByID: map[domain.MachineID]modelMachine{}}
	// muster records no owners. Programs written for Juju need one, and every user may name a model as admin's.
	details.Owner, details.Name = domain.AdminUser, string(domain.AdminUser)+"/"+details.ShortName
	details.Status.Message = termsafe.Line(status.GetModel().GetUpgrade())
	for _, user := range users.GetUsers() {
		grant, _ := lists.Find(user.GetGrants(), func(g *musterv1.Grant) bool { return g.GetModelUuid() == details.UUID })
		if access := modelAccess[user.GetAccess()].With(describe.ModelAccess(grant.GetAccess())); access != "" {
			details.Users[user.GetName()] = modelUser{Access: access, LastConnection: "unknown"}
		}
	}
	for _, machine := range status.GetMachines() {
		details.ByID[domain.MachineID(machine.GetId())] = modelMachine{Cores: coresIn(machine.GetInstance().GetHardware())}
	}
	if name := conn.Record.Credential; name != "" {
		details.Credential = &modelCredential{Name: name, Owner: conn.Record.User, Cloud: details.Cloud}
	}
	return details, nil
}

// coresIn reads hardware such as "arch=amd64 cores=8". It returns 0 if the cloud did not say.
func coresIn(hardware string) uint64 {
	for term := range strings.FieldsSeq(hardware) {
		if number, found := strings.CutPrefix(term, "cores="); found {
			cores, _ := strconv.ParseUint(number, 10, 64)
			return cores
		}
	}
	return 0
}
