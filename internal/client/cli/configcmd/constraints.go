package configcmd

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/core/constraints"
)

func modelConstraintsCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "model-constraints",
		Aliases: []string{"get-model-constraints"},
		Short:   "Show the constraints that a model's new machines inherit",
		Example: "  muster model-constraints\n  muster model-constraints --format json",
		Args:    command.AtMost(0),
	}
	output := command.OutputFlags(env, cmd, "constraints", describe.ConstraintsFormats())
	cmd.RunE = command.ModelFlags(env, cmd).Connected(func(ctx context.Context, conn *command.Conn, _ []string) error {
		response, err := command.Call(ctx, conn.Models().GetConstraints, &musterv1.GetConstraintsRequest{Model: conn.Model})
		if err != nil {
			return err
		}
		return output.Write(response.GetConstraints())
	})
	return cmd
}

func setModelConstraintsCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set-model-constraints <key=value>...",
		Short: "Replace the constraints that a model's new machines inherit",
		Long: `Replace all the constraints that a model's new machines inherit. Machines that
exist keep theirs. An empty argument clears them.`,
		Example: "  muster set-model-constraints mem=8G tags=compute,^old\n  muster set-model-constraints \"\"",
		Args:    command.Needs("constraints"),
	}
	target := command.ModelFlags(env, cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		value, err := constraints.Parse(args...)
		if err != nil {
			return command.Usage(err)
		}
		conn, err := target.Connect()
		if err != nil {
			return err
		}
		defer conn.Close()
		_, err = command.Call(cmd.Context(), conn.Models().SetConstraints, &musterv1.SetConstraintsRequest{Model: conn.Model, Constraints: value.String()})
		return err
	}
	return cmd
}
