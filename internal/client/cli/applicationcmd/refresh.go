package applicationcmd

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/juju/errors"
	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/wait"
	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/domain"
)

const defaultBatchTimeout = 10 * time.Minute

type refresh struct {
	env   *command.Env
	flags *charmFlags
	wait  *wait.Options

	path, switchTo, base string
	batchTimeout         time.Duration

	// reference is zero unless --path or --switch is given.
	reference charmReference
	request   *musterv1.RefreshRequest
}

func refreshCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "refresh <application>",
		Aliases: []string{"upgrade-charm"},
		Short:   "Give an application another revision of its charm",
		Long: `Give an application another revision of its charm: the one at --path, or else the
latest in its channel on Charmhub. Each unit runs upgrade-charm, then config-changed.

With --batch N, N units are refreshed at a time, and the next batch waits until
they are active again. The refresh stops at the first unit that fails, or is not
active within --batch-timeout; the rest keep the old charm. Fix the cause and
repeat the command to go on. The controllers do this, so it continues if this
command is interrupted. "muster show-application" says how far it has come.`,
		Example: `  muster refresh web --path ./web.charm --wait
  muster refresh web --path ./web.charm --batch 2 --batch-timeout 5m --wait
  muster refresh db --channel 16/stable --dry-run
  muster refresh web --switch ch:web --resource site=./site.tgz`,
		Args: cobra.MatchAll(applicationFirst, command.AtMost(1)),
	}
	c := &refresh{
		env: env, flags: addCharmFlags(env, cmd), request: &musterv1.RefreshRequest{},
		wait: wait.Flags(env, cmd, "every unit has the charm, and has run the hooks that it owes"),
	}
	flags := cmd.Flags()
	flags.StringVar(&c.path, "path", "", "the `path` of a .charm file or of a charm's folder")
	flags.StringVar(&c.switchTo, "switch", "", "change to another `charm`, by its path or its name on Charmhub")
	flags.StringVar(&c.base, "base", "", "accepted if it is the application's base, which cannot change")
	flags.BoolVar(&c.request.Force, "force", false, "allow a charm from Charmhub on a shared host")
	flags.BoolVar(&c.request.ForceBase, "force-base", false, "allow a charm that does not list the application's base")
	flags.BoolVar(&c.request.ForceUnits, "force-units", false, "replace the charm of units that are in error too, without upgrade-charm")
	flags.Int32Var(&c.request.Batch, "batch", 0, "refresh this `number` of units at a time (default: all at once)")
	flags.DurationVar(&c.batchTimeout, "batch-timeout", defaultBatchTimeout, "how long a batch has to return to active")
	cmd.PreRunE, cmd.RunE = c.parse, command.ModelFlags(env, cmd).Connected(c.run)
	return cmd
}

func (c *refresh) parse(cmd *cobra.Command, args []string) (err error) {
	given := cmd.Flags().Changed
	switch {
	case given("path") && given("switch"):
		return command.Usagef("--path cannot be used with --switch, which takes a path too")
	case given("batch") && c.request.GetBatch() < 1:
		return command.Usagef("--batch must be at least 1")
	case given("batch-timeout") && !given("batch"):
		return command.Usagef("--batch-timeout needs --batch")
	case c.batchTimeout <= 0:
		return command.Usagef("--batch-timeout must be more than zero")
	case given("path"):
		c.reference, err = charmReference{path: c.path}, checkCharmPath(c.path)
	case given("switch"):
		c.reference, err = parseCharm(c.switchTo)
	}
	if err := cmp.Or(err, c.wait.Validate(c.flags.dryRun)); err != nil {
		return err
	}
	base, err := constraints.ParseBase(c.base)
	if err != nil {
		return command.Usage(err)
	}
	c.base = constraints.FormatBase(base)
	c.request.Application, c.request.SwitchCharm, c.request.DryRun = args[0], given("switch"), c.flags.dryRun
	if given("batch") {
		c.request.BatchTimeout = durationpb.New(c.batchTimeout)
	}
	return c.flags.parse(cmd.Context(), c.reference)
}

func (c *refresh) run(ctx context.Context, conn *command.Conn, args []string) error {
	application, err := readApplication(ctx, conn, args[0])
	if err != nil {
		return err
	}
	if err := c.check(application); err != nil {
		return err
	}
	before, err := c.wait.ReadBefore(ctx, conn)
	if err != nil {
		return err
	}
	response, err := c.send(ctx, conn, application)
	if err != nil {
		return err
	}
	warnOf(c.env, response.GetWarnings())
	if dropped := response.GetDroppedOptions(); len(dropped) > 0 {
		c.env.Warnf("the new charm does not take the values of these options, so they are dropped: %s", strings.Join(dropped, ", "))
	}
	if c.flags.dryRun {
		defer c.env.NoteDryRun()
		return c.env.Printf("%s", c.outcome("would refresh", response))
	}
	c.env.Infof("%s", c.outcome("refreshing", response))
	return c.wait.Follow(ctx, conn, wait.Applied(conn.Model, wait.Change{Application: args[0], Refresh: true, Before: before}))
}

func (c *refresh) check(application *musterv1.Application) error {
	name, keepsLocal := application.GetName(), isLocal(application) && c.reference == charmReference{}
	switch {
	case application.GetCharm() == nil:
		// It stands for the controllers, and their refusal says what to use instead.
	case c.base != "" && c.base != application.GetBase():
		return errors.Errorf(`a refresh cannot change the base of %s; deploy the charm under another name, with "muster deploy --base %s"`, name, c.base)
	case keepsLocal && c.flags.choosesRelease():
		return errors.Errorf("%s runs a local charm, which has no channel or revision; change to the one on Charmhub with --switch ch:%s", name, application.GetCharm().GetName())
	case keepsLocal && !c.changesSettings() && len(c.flags.resources) == 0 && application.GetRefresh() == nil && !c.request.GetForceUnits():
		return errors.Errorf("%s runs a local charm; give its new revision with --path", name)
	}
	return nil
}

func isLocal(application *musterv1.Application) bool {
	return application.GetCharm().GetOrigin() != string(domain.CharmhubCharm)
}

func (c *refresh) changesSettings() bool {
	return len(c.flags.configArgs)+len(c.flags.bindings)+len(c.flags.storage) > 0 || c.flags.cmd.Flags().Changed("trust")
}

func (c *refresh) send(ctx context.Context, conn *command.Conn, before *musterv1.Application) (*musterv1.RefreshResponse, error) {
	prepared, err := c.reference.prepare()
	if err != nil {
		return nil, err
	}
	defer prepared.discard()
	options, err := c.expectedOptions(ctx, conn, prepared)
	if err != nil {
		return nil, err
	}
	config, err := c.flags.configFor(before.GetName(), options)
	if err != nil {
		return nil, err
	}
	if len(config.Reset) > 0 {
		c.env.Warnf(`a refresh resets no option; for those that have no value, run "muster config %s --reset %s"`, before.GetName(), strings.Join(config.Reset, ","))
	}
	if err := c.flags.resources.checkAgainst(prepared); err != nil {
		return nil, err
	}
	request := c.request
	request.Model, request.Config, request.Trust = conn.Model, config.Values, config.Trust
	request.Bindings, request.Storage = c.flags.bindings, c.flags.storage
	switch {
	case c.reference != charmReference{}:
		if request.Charm, err = prepared.send(ctx, c.env, conn, c.flags); err != nil {
			return nil, err
		}
	case !isLocal(before):
		c.env.Infof("asking Charmhub for %s", before.GetCharm().GetName())
		request.Charm = &musterv1.CharmSource{Channel: c.flags.channel, Revision: c.flags.wantedRevision()}
	}
	if request.Resources, err = c.flags.resources.send(ctx, c.env, conn); err != nil {
		return nil, err
	}
	response, err := command.CallWithin(ctx, callTimeout(prepared.path == ""), conn.Applications().Refresh, request)
	return response, config.Locate(err)
}

// expectedOptions takes a charm that is not at hand to have the present one's options.
func (c *refresh) expectedOptions(ctx context.Context, conn *command.Conn, prepared *preparedCharm) (charm.Options, error) {
	if prepared.path != "" || len(c.flags.configArgs) == 0 {
		return prepared.definition.Options, nil
	}
	present, err := readConfig(ctx, conn, c.request.GetApplication())
	return optionTypes(present), err
}

func (c *refresh) outcome(verb string, response *musterv1.RefreshResponse) string {
	name, target := c.request.GetApplication(), charmText(response.GetCharm())
	switch {
	case response.GetAlready() && c.changesSettings():
		return fmt.Sprintf("%s has %s already, so only its settings are affected", name, target)
	case response.GetAlready():
		return fmt.Sprintf("nothing changed: %s has %s already", name, target)
	case c.request.GetBatch() > 0:
		return fmt.Sprintf("%s %s to %s, in batches of %d", verb, name, target, c.request.GetBatch())
	default:
		return fmt.Sprintf("%s %s to %s", verb, name, target)
	}
}
