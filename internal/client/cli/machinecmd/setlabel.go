package machinecmd

import (
	"context"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/core/declaration"
)

func setLabelCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set-label (<label> | --clear) <selector>...",
		Short: "Give machines a label, or change or clear it",
		Long: `Give machines a label, in place of any that they have. Status shows it, and it
selects them in other commands.

apply counts machines by label. It takes one of these in when its file is short of
machines with that label. Until then, --prune removes neither it nor another in
its place.

` + command.SelectorHelp,
		Example: `  muster set-label web 3 4 5
  muster set-label storage tag=ssd
  muster set-label --clear node7`,
	}
	clearing := cmd.Flags().Bool("clear", false, "take the machines' labels away")
	var label string
	var selectors []string
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		if selectors = args; !*clearing && len(args) > 0 {
			label, selectors = args[0], args[1:]
			if err := declaration.CheckHandLabel(label); err != nil {
				return command.Usagef("%w; usage: %s", err, cmd.UseLine())
			}
		}
		return cobra.MatchAll(command.Needs("machine"), command.Selectors)(cmd, selectors)
	}
	cmd.RunE = command.ModelFlags(env, cmd).Connected(func(ctx context.Context, conn *command.Conn, _ []string) error {
		ids, err := conn.SelectMachines(ctx, selectors)
		if err != nil {
			return err
		}
		response, err := command.Call(ctx, conn.Machines().SetLabel, &musterv1.SetLabelRequest{Model: conn.Model, Machines: sortedIDs(ids), Label: label})
		if err == nil {
			reportLabels(env, label, response.GetMachines())
		}
		return err
	})
	return cmd
}

func reportLabels(env *command.Env, label string, machines []*musterv1.Relabelled) {
	uncounted := map[string][]string{}
	for _, m := range machines {
		name, previous := describe.Machine(m.GetMachine()), m.GetPrevious()
		switch {
		case previous == "" && label == "":
			env.Infof("%s already has no label", name)
		case previous == label:
			env.Infof("%s already has label %s", name, label)
		case label == "":
			env.Infof("%s no longer has label %s", name, previous)
		case previous == "":
			env.Infof("%s now has label %s", name, label)
		default:
			env.Infof("%s now has label %s, in place of %s", name, label, previous)
		}
		if m.GetDeclared() && previous != label {
			uncounted[previous] = append(uncounted[previous], m.GetMachine())
		}
	}
	for _, previous := range slices.Sorted(maps.Keys(uncounted)) {
		env.Warnf("apply counted %s under %q, and will make up that count with new machines unless you change its file", describe.MachineList(uncounted[previous]), previous)
	}
}
