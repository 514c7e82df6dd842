package applicationcmd

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/wait"
	"github.com/muster-ha/muster/internal/core/constraints"
)

type deploy struct {
	env   *command.Env
	flags *charmFlags
	units unitFlags
	wait  *wait.Options

	bundle bundleFlags

	base, series string
	constraints  []string

	reference charmReference
	request   *musterv1.DeployRequest
}

func deployCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "deploy <charm | bundle> [application]",
		Short: "Deploy a charm as a new application, or a bundle",
		Long: `Deploy a Juju machine charm: a .charm file, a charm's folder, or a name on
Charmhub. The application has the charm's name unless another is given. The
command returns once the units are recorded; their hooks run in the background.

` + placementHelp + `

On the "local" cloud every machine is this host, so hooks run here, as you, and
can change whatever you can. A charm from Charmhub needs --force there.

A bundle is a YAML file, or a folder or a zip archive with bundle.yaml. All that
the model lacks of it is added in one commit, and options, constraints, bindings
and charms are changed to match. Nothing is removed, and a repeat changes nothing.`,
		Example: `  muster deploy ./web.charm -n 3 --wait
  muster deploy ./web shop --config port=8080 --config tls-cert=@cert.pem
  muster deploy ubuntu --channel latest/stable --base ubuntu@24.04 --to lxd:0
  muster deploy ./db.charm --constraints mem=16G --bind "internal admin=oam" --dry-run
  muster deploy ./bundle.yaml --overlay site.yaml --map-machines 0=4 --wait`,
		Args: cobra.MatchAll(command.Needs("charm"), command.AtMost(2)),
	}
	c := &deploy{env: env, flags: addCharmFlags(env, cmd), wait: wait.Flags(env, cmd, untilSettled), request: &musterv1.DeployRequest{}}
	c.units.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&c.base, "base", "", "the operating system, such as ubuntu@24.04")
	flags.StringVar(&c.series, "series", "", "the operating system by its series, such as noble")
	flags.StringArrayVar(&c.constraints, "constraints", nil, "`constraints` for the application's new machines")
	flags.BoolVar(&c.request.Force, "force", false, "allow a base that the charm does not list, a charm from Charmhub on a shared host, and a bundle's change of charm or channel")
	c.bundle.register(cmd)
	target := command.ModelFlags(env, cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if path, isBundle := bundlePath(args[0]); isBundle {
			return c.runBundle(cmd, target, path)
		}
		if err := c.parse(cmd, args); err != nil {
			return err
		}
		return target.Connected(c.run)(cmd, args)
	}
	return cmd
}

func (c *deploy) parse(cmd *cobra.Command, args []string) error {
	switch {
	case c.base != "" && c.series != "":
		return command.Usagef("--base cannot be used with --series")
	case len(c.bundle.overlays)+len(c.bundle.mappings) > 0:
		return command.Usagef("--overlay and --map-machines are for a bundle, and there is none at %q", args[0])
	case c.units.count < 0:
		return command.Usagef("the number of units cannot be negative")
	}
	if err := cmp.Or(command.ApplicationNames(cmd, args[1:]), c.wait.Validate(c.flags.dryRun)); err != nil {
		return err
	}
	wanted, err := constraints.Parse(c.constraints...)
	if err != nil {
		return command.Usage(err)
	}
	base, err := constraints.ParseBase(cmp.Or(c.base, c.series))
	if err != nil {
		return command.Usage(err)
	}
	request := c.request
	request.Application, request.DryRun = cmd.Flags().Arg(1), c.flags.dryRun
	// The default depends on the charm: a subordinate gets no units.
	if cmd.Flags().Changed("num-units") {
		request.Count = &c.units.count
	}
	request.Constraints, request.Base = wanted.String(), constraints.FormatBase(base)
	if request.Placements, err = c.units.placements(); err != nil {
		return err
	}
	if c.reference, err = parseCharm(args[0]); err != nil {
		return err
	}
	return c.flags.parse(cmd.Context(), c.reference)
}

func (c *deploy) run(ctx context.Context, conn *command.Conn, _ []string) error {
	response, err := c.send(ctx, conn)
	if err != nil {
		return err
	}
	warnOf(c.env, response.GetWarnings())
	what := fmt.Sprintf("%q from %s", response.GetApplication(), charmText(response.GetCharm()))
	if response.GetBase() != "" {
		what += " on " + response.GetBase()
	}
	if c.flags.dryRun {
		if err := c.env.Printf("would deploy %s", what); err != nil {
			return err
		}
		return showPlannedUnits(c.env, response.GetAdded())
	}
	c.env.Infof("deployed %s", what)
	units := reportAddedUnits(c.env, response.GetAdded())
	if len(units) == 0 {
		if c.request.Count == nil {
			c.env.Infof("it is a subordinate, and gets a unit beside each unit that it is related to. Next: muster integrate %s APPLICATION", response.GetApplication())
		}
		return nil
	}
	return c.wait.Follow(ctx, conn, wait.Added(conn.Model, units, nil))
}

func (c *deploy) send(ctx context.Context, conn *command.Conn) (*musterv1.DeployResponse, error) {
	prepared, err := c.reference.prepare()
	if err != nil {
		return nil, err
	}
	defer prepared.discard()
	request := c.request
	config, err := c.flags.configFor(cmp.Or(request.GetApplication(), prepared.definition.Name), prepared.definition.Options)
	if err != nil {
		return nil, err
	}
	request.Model, request.Config, request.Trust = conn.Model, config.Values, config.Trust != nil && *config.Trust
	if request.Placements, err = conn.SelectUnitPlacements(ctx, request.GetPlacements()); err != nil {
		return nil, err
	}
	request.Bindings, request.Storage = c.flags.bindings, c.flags.storage
	if err := c.flags.resources.checkAgainst(prepared); err != nil {
		return nil, err
	}
	if request.Charm, err = prepared.send(ctx, c.env, conn, c.flags); err != nil {
		return nil, err
	}
	if request.Resources, err = c.flags.resources.send(ctx, c.env, conn); err != nil {
		return nil, err
	}
	response, err := command.CallWithin(ctx, callTimeout(prepared.path == ""), conn.Applications().Deploy, request)
	return response, config.Locate(err)
}

// charmText names a charm, and its channel if it has one.
func charmText(revision *musterv1.CharmRevision) string {
	if revision.GetChannel() == "" {
		return "charm " + revision.GetUrl()
	}
	return "charm " + revision.GetUrl() + " in channel " + revision.GetChannel()
}
