package statuscmd

import (
	"cmp"
	"context"
	"os"
	"slices"
	"time"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/client/cli/statusfilter"
	"github.com/muster-ha/muster/internal/core/domain"
)

// report is the controller's status response, with all that the formats need to show it.
type report struct {
	*musterv1.StatusResponse
	controller string
	times      describe.TimeStyle
	colored    bool
	// width is the terminal's, or 0 if every row and column is to be written.
	width    int
	attempts bool
	sshPort  int
	// allRelations is --relations.
	allRelations bool
}

// reporter is what status, machines and show-machine share.
type reporter struct {
	env    *command.Env
	target *command.Target
	output *command.Output[report]

	utc, color, noColor, wide bool
}

func newReporter(env *command.Env, cmd *cobra.Command, defaultFormat string, formats command.Formats[report]) *reporter {
	r := &reporter{env: env, target: command.ModelFlags(env, cmd), output: command.OutputFlags(env, cmd, defaultFormat, formats)}
	cmd.Flags().BoolVar(&r.utc, "utc", false, "show times in UTC")
	cmd.Flags().BoolVar(&r.color, "color", false, "colour the table even in a pipe")
	cmd.Flags().BoolVar(&r.noColor, "no-color", false, "never colour the table")
	cmd.Flags().BoolVar(&r.wide, "wide", false, "write every row and column, as in a pipe, instead of fitting the terminal")
	return r
}

// fetch asks about some machines, or all if ids is empty.
func (r *reporter) fetch(ctx context.Context, ids []string) (report, error) {
	if r.color && r.noColor {
		return report{}, command.Usagef("--color cannot be used with --no-color")
	}
	conn, err := r.target.Connect()
	if err != nil {
		return report{}, err
	}
	defer conn.Close()
	request := &musterv1.StatusRequest{Model: conn.Model, Machines: ids}
	status, err := command.CallOrStale(ctx, conn.Machines().Status, request, &request.AllowStale)
	if err != nil {
		return report{}, err
	}
	warnIfOutdated(r.env, status.GetStale(), status.GetSuperseded())
	colorByDefault := r.output.ToTerminal() && os.Getenv("NO_COLOR") == ""
	colored := r.color || colorByDefault && !r.noColor
	fetched := report{StatusResponse: status, controller: conn.Record.Name, times: describe.Times(r.utc), colored: colored}
	if !r.wide {
		fetched.width = r.output.Width()
	}
	// Config cannot be read without quorum.
	if r.output.Format() == ansibleFormat && status.GetStale() == nil {
		fetched.sshPort, err = fetchSSHPort(ctx, conn)
	}
	return fetched, err
}

func statusFormats() command.Formats[report] {
	return command.WithDocument(report.statusDocument, command.Formats[report]{
		"tabular":     writeStatusTables,
		ansibleFormat: writeInventory,
		"line":        writeLines,
		"oneline":     writeLines,
		"short":       writeLines,
		"summary":     writeSummary,
	})
}

func machinesFormats() command.Formats[report] {
	return command.WithDocument(report.machinesDocument, command.Formats[report]{"tabular": writeMachineTable})
}

func statusCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [selector]...",
		Short: "Show a model, with its applications, units and machines",
		Long: `Show a model's applications, units and machines, with each controller's vote.
A * marks the unit that leads its application. Subordinates are under their principals.

A selector is an application, a unit such as web/0 or web/leader, a machine id, a
state such as "down" or "blocked", the word "controller", a label, host name,
instance id or address, zone=NAME or tag=NAME. It may contain * and ?. A machine that
any selector matches is shown with its containers and units, and a unit with its
machine, its principal and its subordinates. A name that nothing has is an error.

On a terminal the tables fit its width, trouble comes first, and in a long table the
rows that are alike are grouped. In a pipe, or with --wide, each has a row of its own.

Without quorum the answer comes from one controller, and is marked stale.`,
		Example: `  muster status
  muster status --relations
  muster status 0 3 --format yaml
  muster status web db/0
  muster status down pending error
  muster status --format summary
  muster status --watch 5s
  muster status --format ansible > inventory.yaml
  muster status -m prod:controller --format json`,
	}
	r := newReporter(env, cmd, "tabular", statusFormats())
	interval := cmd.Flags().Duration("watch", 0, "show the status again at this `interval`, until interrupted")
	relations := cmd.Flags().Bool("relations", false, "add a table of the relations")
	retries := cmd.Flags().Int("retry-count", 0, "how many more times to ask if no controller answers")
	retryDelay := cmd.Flags().Duration("retry-delay", 100*time.Millisecond, "how long to pause before asking again")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *retries < 0 || *retryDelay < 0 {
			return command.Usagef("--retry-count and --retry-delay cannot be negative")
		}
		chosen, err := statusfilter.Parse(args)
		if err != nil {
			return err
		}
		var unknownName error
		fetch := func() (report, error) {
			report, err := r.fetch(cmd.Context(), chosen.IDs())
			for left := *retries; left > 0 && apierror.Unanswered(err) && command.Pause(cmd.Context(), *retryDelay); left-- {
				env.Verbosef("%s; trying again", command.Message(err))
				report, err = r.fetch(cmd.Context(), chosen.IDs())
			}
			if err == nil {
				unknownName = chosen.CheckNames(report.StatusResponse)
				chosen.Apply(report.StatusResponse)
				report.allRelations = *relations
			}
			return report, err
		}
		if cmd.Flags().Changed("watch") {
			if *interval <= 0 {
				return command.Usagef("--watch must be more than zero")
			}
			return r.watch(cmd.Context(), *interval, fetch)
		}
		report, err := fetch()
		if err != nil {
			return err
		}
		if err := cmp.Or(r.output.Write(report), unknownName); err != nil {
			return err
		}
		if len(args) > 0 && len(report.Machines)+len(report.Applications) == 0 {
			env.Infof("no machine matches %s, and no application or unit", domain.JoinIDs(args))
		}
		return nil
	}
	return cmd
}

func machinesCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "machines [selector]...",
		Aliases: []string{"list-machines"},
		Short:   "List a model's machines",
		Long:    "List a model's machines, or those that the selectors match. They are as for status.",
		Example: "  muster machines\n  muster machines zone=az1 --format json",
	}
	r := newReporter(env, cmd, "tabular", machinesFormats())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		chosen, err := statusfilter.Parse(args)
		if err != nil {
			return err
		}
		report, err := r.fetch(cmd.Context(), chosen.IDs())
		if err != nil {
			return err
		}
		unknownName := chosen.CheckNames(report.StatusResponse)
		chosen.Apply(report.StatusResponse)
		return cmp.Or(r.output.Write(report), unknownName)
	}
	return cmd
}

func showMachineCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "show-machine [selector]...",
		Short:   "Show machines in full, with each attempt to provision them",
		Example: "  muster show-machine 0\n  muster show-machine web node7 --format json",
		Args:    command.Selectors,
	}
	r := newReporter(env, cmd, "yaml", machinesFormats())
	cmd.RunE = r.target.Connected(func(ctx context.Context, conn *command.Conn, args []string) error {
		ids, err := conn.SelectMachinesOrStale(ctx, args)
		if err != nil {
			return err
		}
		report, err := r.fetch(ctx, ids)
		if err != nil {
			return err
		}
		for _, id := range ids {
			if !slices.ContainsFunc(report.Machines, func(m *musterv1.Machine) bool { return m.GetId() == id }) {
				return errors.Errorf("machine %s not found in model %q", id, report.GetModel().GetName())
			}
		}
		report.attempts = true
		return r.output.Write(report)
	})
	return cmd
}
