package upgradecmd

import (
	"context"
	"fmt"

	"github.com/juju/errors"
	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/binaries/release"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
)

func modelCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "upgrade-model [ARCHIVE...]",
		Short: "Move a model's machines to the controllers' release",
		Long: `Move a model's machines to the release that the controllers run. They fetch it
from the controllers, so an archive only says which release you expect.

Only the agents restart. One that does not come back healthy returns to its old
binary, and tries again when the command is repeated. A machine that is down is
upgraded when it comes back.`,
		Example: `  muster upgrade-model -m prod --dry-run
  muster upgrade-model -m prod --agent-version 1.1.0 --no-prompt`,
	}
	target := command.ModelFlags(env, cmd)
	o := newOptions(env, cmd, "fail unless the controllers run this `version`")
	cmd.RunE = func(cmd *cobra.Command, archives []string) error {
		programs, err := release.Open(archives...)
		if err != nil {
			return err
		}
		programs.Close()
		switch {
		case programs.Number == "":
		case o.version != "" && o.version != programs.Number:
			return errors.Errorf("%s is release %s, not %s", archives[0], programs.Number, o.version)
		default:
			o.version = programs.Number
		}
		conn, err := target.Connect()
		if err != nil {
			return err
		}
		defer conn.Close()
		return o.upgradeModel(cmd.Context(), conn)
	}
	return cmd
}

func (o *options) upgradeModel(ctx context.Context, conn *command.Conn) error {
	request := &musterv1.UpgradeModelRequest{Model: conn.Model, Version: o.version, HealthTimeout: durationpb.New(o.healthTimeout), DryRun: true}
	plan, err := command.Call(ctx, conn.Upgrades().UpgradeModel, request)
	if err != nil {
		return err
	}
	from, to := plan.GetFromVersion(), plan.GetToVersion()
	var lines []string
	if from != to {
		lines = append(lines, fmt.Sprintf("will move model %q from %s to %s", conn.Model, from, to))
	}
	if ids := plan.GetMachines(); len(ids) > 0 {
		lines = append(lines, fmt.Sprintf("will restart the agent as %s on %s", to, describe.MachineList(ids)))
	}
	if len(lines) == 0 {
		o.env.Infof("model %q runs %s already, as the controllers do; nothing to do", conn.Model, to)
		return nil
	}
	if agreed, err := o.agree(ctx, lines); !agreed {
		return err
	}
	request.Version, request.DryRun = to, false
	if _, err := command.Call(ctx, conn.Upgrades().UpgradeModel, request); err != nil {
		return err
	}
	return o.follow(ctx, conn, conn.Model, to)
}
