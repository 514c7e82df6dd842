package wait

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/suggest"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/client/cli/wait/internal/query"
	"github.com/muster-ha/muster/internal/core/domain"
)

const (
	waitForTimeout = 10 * time.Minute
	queryHelp      = `A query compares values with == != < <= > >=, joins conditions with && || !
and parentheses, and has len(list), forEach(list, x => condition),
startsWith(text, prefix) and endsWith(text, suffix).`
)

// Command returns wait-for.
func Command(env *command.Env) *cobra.Command {
	kinds := []string{"application", "unit", "machine", "model", "controller"}
	cmd := &cobra.Command{
		Use:   "wait-for application|unit|machine|model|controller",
		Short: "Wait until an application, unit, machine, model or controller meets a condition",
		Long:  "Wait until a condition holds, and exit non-zero if it has not at --timeout.\n\n" + queryHelp,
		Example: `  muster wait-for application web
  muster wait-for machine 3
  muster wait-for model web --query 'forEach(machines, m => m.status=="started")'
  muster wait-for controller --query 'voters==3'`,
		Args:               command.Needs("application, unit, machine, model or controller"),
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
		RunE: func(_ *cobra.Command, args []string) error {
			return command.Usagef("cannot wait for %q, only for an application, unit, machine, model or controller%s", args[0], suggest.Hint(args[0], kinds))
		},
	}
	cmd.AddCommand(applicationWait(env), unitWait(env), machineWait(env), modelWait(env), controllerWait(env))
	return cmd
}

// awaited is one thing to wait for.
type awaited struct {
	subject string
	// watch is a goal that lacks only its Check.
	watch   Goal
	observe func(context.Context) (observation, error)
}

const machineWaitName = "machine"

func machineWait(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:     machineWaitName + " <machine>",
		Short:   "Wait for a machine",
		Example: "  muster wait-for machine 3\n  muster wait-for machine 3 --query 'life==\"dead\"'",
		Args:    cobra.MatchAll(command.One("machine"), command.Selectors),
	}
	return waitFor(env, cmd, command.ModelFlags(env, cmd), `life=="alive" && status=="started"`, machineRecord(nil), func(conn *command.Conn, id string) awaited {
		observe := func(ctx context.Context) (observation, error) {
			status, err := conn.ReadStatus(ctx, conn.Model, id)
			m := describe.ByID(status.GetMachines())[id]
			if m == nil {
				return observation{}, err
			}
			seen := observation{record: machineRecord(m)}
			if state, text := startState(m); state == Failed {
				seen.failure = text
			}
			return seen, nil
		}
		return awaited{"machine " + id, Goal{Watch: &musterv1.WatchMachinesRequest{Model: conn.Model, Machines: []string{id}}}, observe}
	})
}

func modelWait(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "model [[controller:]model]",
		Short:   "Wait for a model",
		Example: `  muster wait-for model web --query 'len(machines)==3 && forEach(machines, m => m.status=="started")'`,
		Args:    command.ArgAsFlag("model"),
	}
	sample := modelRecord(sampleModel())
	return waitFor(env, cmd, command.ModelFlags(env, cmd), `life=="alive" && status=="available"`, sample, func(conn *command.Conn, _ string) awaited {
		observe := func(ctx context.Context) (observation, error) {
			status, err := conn.ReadStatus(ctx, conn.Model)
			if errors.Is(err, errors.NotFound) {
				return observation{}, nil
			}
			return observation{record: modelRecord(status)}, err
		}
		return awaited{"model " + conn.Model, Goal{
			Watch: &musterv1.WatchMachinesRequest{Model: conn.Model}, WatchUnits: &musterv1.WatchApplicationsRequest{Model: conn.Model},
		}, observe}
	})
}

func controllerWait(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "controller [controller]",
		Short:   "Wait for a controller",
		Example: "  muster wait-for controller\n  muster wait-for controller prod --query 'voters==5'",
		Args:    command.ArgAsFlag("controller"),
	}
	sample := controllerRecord(&musterv1.GetControllerResponse{Machines: []*musterv1.Machine{{}}})
	return waitFor(env, cmd, command.ControllerFlag(env, cmd), `status=="available"`, sample, func(conn *command.Conn, _ string) awaited {
		observe := func(ctx context.Context) (observation, error) {
			cluster, err := conn.ReadController(ctx)
			verdict := judgeHA(nil, cluster)
			return observation{record: controllerRecord(cluster), failure: verdict.list(Failed)}, err
		}
		return awaited{"controller " + conn.Record.Name, Goal{Watch: &musterv1.WatchMachinesRequest{Model: domain.ControllerModelName}}, observe}
	})
}

// waitFor completes a subcommand. aim is given its argument or "", and for a machine the id that it selects.
func waitFor(env *command.Env, cmd *cobra.Command, target *command.Target, defaultQuery string, sample query.Record, aim func(conn *command.Conn, argument string) awaited) *cobra.Command {
	cmd.Long = cmd.Short + ".\n\n" + queryHelp + "\n\nValues: " + strings.Join(slices.Sorted(maps.Keys(sample)), ", ")
	options := Always(env, cmd, waitForTimeout)
	text := cmd.Flags().String("query", defaultQuery, "the `condition` to wait for")
	summary := cmd.Flags().Bool("summary", true, "print the values that the query read")
	var parsed query.Query
	cmd.PreRunE = func(*cobra.Command, []string) (err error) {
		if parsed, err = query.Parse(*text, sample); err != nil {
			return command.Usagef("bad --query: %w", err)
		}
		return options.Validate(false)
	}
	cmd.RunE = target.Connected(func(ctx context.Context, conn *command.Conn, _ []string) error {
		argument := cmd.Flags().Arg(0)
		if cmd.Name() == machineWaitName {
			var err error
			if argument, err = conn.SelectMachine(ctx, argument); err != nil {
				return err
			}
		}
		at := aim(conn, argument)
		wanted := condition{query: parsed, blank: sample, givesUp: *text == defaultQuery}
		goal := at.watch
		goal.Check = func(ctx context.Context, _ *command.Conn) (verdict Verdict, err error) {
			seen, err := at.observe(ctx)
			if err == nil {
				state, text := wanted.judge(seen)
				verdict.add(at.subject, state, text)
			}
			return verdict, err
		}
		err := options.Follow(ctx, conn, goal)
		if err != nil && ctx.Err() != nil {
			return errors.New("interrupted")
		}
		if err != nil || !*summary {
			return err
		}
		properties := map[string]string{}
		for _, name := range parsed.Names() {
			properties[name] = brief(wanted.last[name])
		}
		return command.YAML(env.Stdout, map[string]map[string]string{"properties": properties})
	})
	return cmd
}
