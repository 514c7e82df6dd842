package applicationcmd

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/configinput"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/client/cli/wait"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/domain"
)

// applyChange makes a change that units answer with config-changed, and follows it if
// --wait asks. input is where its options were written. already says why nothing changed.
func applyChange(
	ctx context.Context, env *command.Env, conn *command.Conn, waiting *wait.Options,
	request *musterv1.ConfigureApplicationRequest, input configinput.Input, already string,
) error {
	before, err := waiting.ReadBefore(ctx, conn)
	if err != nil {
		return err
	}
	request.Model = conn.Model
	response, err := command.Call(ctx, conn.Applications().ConfigureApplication, request)
	if err != nil {
		return input.Locate(err)
	}
	warnOf(env, response.GetWarnings())
	if changed := response.GetChanged(); len(changed) > 0 {
		env.Verbosef("changed %s", strings.Join(changed, ", "))
	} else {
		env.Infof("nothing changed: %s", already)
	}
	return waiting.Follow(ctx, conn, wait.Applied(conn.Model, wait.Change{Application: request.GetApplication(), Before: before}))
}

func trustCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "trust <application>",
		Short: "Let an application's charm use the cloud's credential",
		Long: `Let an application's charm read the cloud's credential with credential-get, and
apply its LXD profile. That credential can release every machine of the cluster.
--remove cannot take back a copy that the charm has made.`,
		Example: "  muster trust integrator --wait\n  muster trust integrator --remove",
		Args:    cobra.MatchAll(applicationFirst, command.AtMost(1)),
	}
	waiting := wait.Flags(env, cmd, untilSettled)
	withdraw := cmd.Flags().Bool("remove", false, "stop trusting the application")
	cmd.PreRunE = func(*cobra.Command, []string) error { return waiting.Validate(false) }
	cmd.RunE = command.ModelFlags(env, cmd).Connected(func(ctx context.Context, conn *command.Conn, args []string) error {
		already := args[0] + " is trusted already"
		if *withdraw {
			already = args[0] + " was not trusted"
		}
		request := &musterv1.ConfigureApplicationRequest{Application: args[0], Trust: new(!*withdraw)}
		return applyChange(ctx, env, conn, waiting, request, configinput.Input{}, already)
	})
	return cmd
}

func bindCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bind <application> [default-space] [endpoint=space...]",
		Short: "Change the spaces of an application's endpoints",
		Long: `Bind an application's endpoints to spaces. A space without an endpoint is the
default, for those that have none of their own. Endpoints that are not named
keep their spaces. Every unit's machine must be in the new spaces already.`,
		Example: "  muster bind web internal\n  muster bind web website=public admin=oam --wait",
		Args:    applicationFirst,
	}
	waiting, request := wait.Flags(env, cmd, untilSettled), &musterv1.ConfigureApplicationRequest{}
	cmd.Flags().BoolVar(&request.Force, "force", false, "allow a space that some unit's machine is not in")
	cmd.PreRunE = func(cmd *cobra.Command, args []string) (err error) {
		request.Application = args[0]
		if request.Bindings, err = parseBindings(args[1:]); err != nil {
			return err
		}
		if len(request.GetBindings()) == 0 {
			return command.Usagef("no binding given; usage: %s", cmd.UseLine())
		}
		return waiting.Validate(false)
	}
	cmd.RunE = command.ModelFlags(env, cmd).Connected(func(ctx context.Context, conn *command.Conn, _ []string) error {
		return applyChange(ctx, env, conn, waiting, request, configinput.Input{}, "the endpoints are in these spaces already")
	})
	return cmd
}

func constraintsCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "constraints <application>",
		Aliases: []string{"get-constraints"},
		Short:   "Show the constraints of an application's new machines",
		Long: `Show the constraints of an application's new machines. They override the model's,
key by key. In the controller model, "controller" has those of new controllers.`,
		Example: "  muster constraints web\n  muster constraints -m controller controller",
		Args:    cobra.MatchAll(applicationFirst, command.AtMost(1)),
	}
	output := command.OutputFlags(env, cmd, "constraints", describe.ConstraintsFormats())
	cmd.RunE = command.ModelFlags(env, cmd).Connected(func(ctx context.Context, conn *command.Conn, args []string) error {
		// Controllers of every release answer this call.
		if args[0] == string(domain.ControllerApplication) {
			response, err := command.Call(ctx, conn.Models().GetConstraints, &musterv1.GetConstraintsRequest{Model: conn.Model})
			if err != nil {
				return err
			}
			if response.ControllerConstraints != nil {
				return output.Write(response.GetControllerConstraints())
			}
		}
		application, err := readApplication(ctx, conn, args[0])
		if err != nil {
			return err
		}
		return output.Write(application.GetConstraints())
	})
	return cmd
}

func setConstraintsCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set-constraints <application> <key=value>...",
		Short: "Replace the constraints of an application's new machines",
		Long: `Replace all the constraints of an application's new machines. Machines that exist
keep theirs. An empty argument clears them.`,
		Example: "  muster set-constraints web mem=8G tags=compute\n  muster set-constraints web \"\"",
		Args:    applicationFirst,
	}
	request := &musterv1.ConfigureApplicationRequest{}
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		if err := command.Needs("constraints")(cmd, args[1:]); err != nil {
			return err
		}
		value, err := constraints.Parse(args[1:]...)
		request.Application, request.Constraints = args[0], new(value.String())
		return command.Usage(err)
	}
	cmd.RunE = command.ModelFlags(env, cmd).Connected(func(ctx context.Context, conn *command.Conn, _ []string) error {
		request.Model = conn.Model
		response, err := command.Call(ctx, conn.Applications().ConfigureApplication, request)
		if err != nil {
			return err
		}
		describe.WarnOfIgnoredConstraints(env, response.GetIgnoredConstraints())
		if len(response.GetChanged()) == 0 {
			env.Infof("nothing changed: %s has these constraints already", request.GetApplication())
		}
		return nil
	})
	return cmd
}
