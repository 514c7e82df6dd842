package machinecmd

import (
	"cmp"
	"context"
	"time"

	"github.com/juju/errors"
	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/wait"
	"github.com/muster-ha/muster/internal/core/domain"
)

func maintenanceCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "maintenance MACHINE",
		Short: "Prepare a controller machine to be taken down",
		Long: `Move leadership away from a controller machine, and keep it from being replaced
however long it is down. A standby, if there is one, takes its vote. The command
returns when the machine may be taken down.

It is refused if that would cost quorum, counting the other controllers that
are down or in maintenance.

Maintenance ends with --done, or runs out. Repeat the command to extend it. Give
--done only once the machine is back, or it may be replaced at once.

MACHINE selects one machine of the controller model. If it matches one of the
current model too, the command is refused unless you give -m controller.`,
		Example: "  muster maintenance -m controller 2 --for 4h\n  muster maintenance -m controller 2 --done",
		Args:    cobra.MatchAll(command.One("controller machine"), command.Selectors),
	}
	target := command.ModelFlags(env, cmd)
	length := cmd.Flags().Duration("for", 2*time.Hour, "how long the maintenance lasts, from now")
	done := cmd.Flags().Bool("done", false, "end the maintenance")
	waiting := wait.Always(env, cmd, 5*time.Minute)
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if *done && (cmd.Flags().Changed("for") || cmd.Flags().Changed("timeout")) {
			return command.Usagef("--done cannot be used with --for or --timeout")
		}
		return cmp.Or(waiting.Validate(false), checkControllerModel(target))
	}
	cmd.RunE = target.Connected(func(ctx context.Context, conn *command.Conn, args []string) error {
		machines, ids, err := selectInControllerModel(ctx, conn, args[0])
		if err != nil {
			return err
		}
		id := ids[0]
		name := machines.Name(id)
		if *done {
			return endMaintenance(ctx, env, conn, id, name)
		}
		request := &musterv1.StartMaintenanceRequest{Machine: id, Length: durationpb.New(*length)}
		if _, err := command.Call(ctx, conn.Maintenance().StartMaintenance, request); err != nil {
			return errors.Annotatef(err, "cannot start maintenance of %s", name)
		}
		return waiting.Follow(ctx, conn, mayGoDown(id, name))
	})
	return cmd
}

func endMaintenance(ctx context.Context, env *command.Env, conn *command.Conn, id, name string) error {
	response, err := command.Call(ctx, conn.Maintenance().EndMaintenance, &musterv1.EndMaintenanceRequest{Machine: id})
	switch {
	case err != nil:
		return err
	case response.GetEnded():
		env.Infof("%s is out of maintenance", name)
	default:
		env.Infof("%s was not in maintenance", name)
	}
	return nil
}

func mayGoDown(id, name string) wait.Goal {
	ids := []string{id}
	return wait.Goal{
		Watch: &musterv1.WatchMachinesRequest{Model: domain.ControllerModelName, Machines: ids},
		Check: func(ctx context.Context, conn *command.Conn) (wait.Verdict, error) {
			status, err := conn.ReadStatus(ctx, domain.ControllerModelName, ids...)
			subject := wait.Subject{Name: name, State: wait.Failed, Text: "its maintenance ended before it could be taken down"}
			for _, machine := range status.GetMachines() {
				switch role := machine.GetController(); {
				case role.GetMaintenance().GetMayGoDown():
					subject.State, subject.Text = wait.Reached, role.GetMessage()+"; it may be taken down"
				case role.GetMaintenance() != nil:
					subject.State, subject.Text = wait.Waiting, role.GetMessage()
				}
			}
			return wait.Verdict{Subjects: []wait.Subject{subject}}, err
		},
	}
}
