package clustercmd

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/internal/base/version"
	"github.com/muster-ha/muster/internal/client/bootstrap"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/configinput"
	"github.com/muster-ha/muster/internal/client/cli/sshflags"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
)

type bootstrapFlags struct {
	controllerConstraints, constraints []string
	config, modelDefaults, archives    []string
	base, to, credential               string
	series, firstModel, agentVersion   string
	regionsOf                          string
	listClouds                         bool
	keepBroken, noSwitch               bool
	ssh                                *sshflags.Flags
}

func bootstrapCommand(env *command.Env) *cobra.Command {
	var flags bootstrapFlags
	cmd := &cobra.Command{
		Use:   "bootstrap CLOUD[/REGION] [NAME]",
		Short: "Create a controller",
		Long: `Create a controller on a cloud, and return once its machine 0 has started.
It is named CLOUD-REGION unless you name it, and becomes the current one.

The cloud "local" needs no set-up: its machines are processes on this host.
"muster clouds" lists the others. manual/user@host puts the controller on a
running host that you can log in to over SSH.

--add-model starts the controller with a second model, which gets --config and
--constraints too, and becomes the current model.

If bootstrap fails or is interrupted, it releases its instance. If it is killed,
"muster destroy-controller NAME" does that.`,
		Example: `  muster bootstrap local demo --add-model web
  muster bootstrap manual/ubuntu@node1.example.com lab
  muster bootstrap maas prod --bootstrap-constraints tags=juju \
    --config juju-ha-space=internal --model-default defaults.yaml`,
		Args:              command.AtMost(2),
		ValidArgsFunction: completeClouds(env),
		RunE:              func(cmd *cobra.Command, args []string) error { return flags.run(cmd.Context(), env, args) },
	}
	flags.ssh = sshflags.Register(env, cmd)
	set := cmd.Flags()
	set.StringArrayVar(&flags.controllerConstraints, "bootstrap-constraints", nil, "`constraints` for the controllers, which override --constraints")
	set.StringArrayVar(&flags.constraints, "constraints", nil, "`constraints` for every machine of the controller model")
	set.StringVar(&flags.base, "bootstrap-base", "", "the first controller's `base`, such as ubuntu@24.04")
	set.StringVar(&flags.series, "bootstrap-series", "", "the first controller's base by its `series`, such as noble")
	set.StringVar(&flags.firstModel, "add-model", "", "also create a model of this `name`")
	set.StringVar(&flags.agentVersion, "agent-version", "", "fail unless this client installs this `version`")
	set.BoolVar(&flags.listClouds, "clouds", false, "only list the clouds")
	set.StringVar(&flags.regionsOf, "regions", "", "only list the regions of this `cloud`")
	set.StringVar(&flags.to, "to", "", "the first controller's `placement`: zone=NAME, a hostname or system-id=ID")
	set.StringVar(&flags.credential, "credential", "", "the `name` of the credential to use")
	set.StringArrayVar(&flags.config, "config", nil, "controller, model or bootstrap config, as `key=value` or a YAML file (repeatable)")
	set.StringArrayVar(&flags.modelDefaults, "model-default", nil, "config for every model, as `key=value` or a YAML file (repeatable)")
	set.StringArrayVar(&flags.archives, "agent-archive", nil, "an `archive` of this release for another architecture, whose machines can then be used too (repeatable)")
	set.BoolVar(&flags.keepBroken, "keep-broken", false, "if bootstrap fails, leave its instance for inspection")
	set.BoolVar(&flags.noSwitch, "no-switch", false, "do not make the new controller the current one")
	return cmd
}

func (f *bootstrapFlags) run(ctx context.Context, env *command.Env, args []string) error {
	if f.listClouds || f.regionsOf != "" {
		return f.listPlaces(env, args)
	}
	request, err := f.request()
	if err != nil {
		return err
	}
	settings, err := configinput.FromArgs(f.config)
	if err != nil {
		return errors.Annotate(err, "--config")
	}
	defaults, err := configinput.FromArgs(f.modelDefaults)
	if err != nil {
		return errors.Annotate(err, "--model-default")
	}
	request.Config, request.ModelDefaults = settings.Values, defaults.Values
	catalogue := catalogue{env}
	if len(args) == 0 {
		clouds, err := catalogue.clouds()
		if err != nil {
			return err
		}
		return command.Usagef("no cloud given; choose from %s", strings.Join(names(clouds), ", "))
	}
	host, err := f.chooseCloud(ctx, catalogue, args[0], &request)
	if err != nil {
		return err
	}
	if host != nil {
		if request.Host, err = f.ssh.Inspect(ctx, *host); err != nil {
			return err
		}
	}
	cloud := request.Cloud.Spec
	if len(args) > 1 {
		request.Name = args[1]
	}
	signer, err := bootstrap.ClientKey(env.Store)
	if err != nil {
		return errors.Annotate(err, "the client's SSH key")
	}
	var sshDir string
	if home, err := os.UserHomeDir(); err == nil {
		sshDir = filepath.Join(home, ".ssh")
	}
	request.ClientKeys = bootstrap.AuthorizedKeys(sshDir, signer.PublicKey())

	progress := env.StartProgress()
	client := bootstrap.Client{Store: env.Store, Signer: signer, Progress: progress, Warnf: env.Warnf, Logger: env.Logger()}
	err = client.Run(ctx, request)
	progress.Close()
	if err != nil {
		return defaults.Locate(settings.Locate(err))
	}
	env.Infof("Controller %q is running on %s/%s", request.Name, cloud.Name, cloud.Region)
	if request.FirstModel != "" {
		env.Infof("Added %q model", request.FirstModel)
	}
	if f.noSwitch {
		return nil
	}
	return env.Store.SetCurrent(request.Name)
}

func (f *bootstrapFlags) request() (request bootstrap.Request, err error) {
	request.KeepBroken, request.Archives = f.keepBroken, f.archives
	if request.ControllerConstraints, err = constraints.Parse(f.controllerConstraints...); err != nil {
		return request, command.Usagef("--bootstrap-constraints: %w", err)
	}
	if request.Constraints, err = constraints.Parse(f.constraints...); err != nil {
		return request, command.Usagef("--constraints: %w", err)
	}
	if f.agentVersion != "" && f.agentVersion != version.Number {
		return request, command.Usagef("--agent-version: this client installs only its own release, %s, and not %q", version.Number, f.agentVersion)
	}
	if f.firstModel != "" && f.firstModel != domain.ControllerModelName {
		if err := domain.CheckModelName(f.firstModel); err != nil {
			return request, command.Usagef("--add-model: %w", err)
		}
		request.FirstModel = f.firstModel
	}
	if f.base != "" && f.series != "" {
		return request, command.Usagef("--bootstrap-base cannot be used with --bootstrap-series")
	}
	if request.Base, err = constraints.ParseBase(cmp.Or(f.base, f.series)); err != nil {
		return request, command.Usagef("--bootstrap-base: %w", err)
	}
	if request.Placement, err = placement.Parse(f.to); err != nil {
		return request, command.Usagef("--to: %w", err)
	}
	return request, nil
}

// listPlaces answers --clouds and --regions.
func (f *bootstrapFlags) listPlaces(env *command.Env, args []string) error {
	if len(args) > 0 || f.listClouds && f.regionsOf != "" {
		return command.Usagef("give only one of a cloud, --clouds and --regions")
	}
	catalogue := catalogue{env}
	views, err := catalogue.views()
	if err != nil {
		return err
	}
	if f.listClouds {
		return cloudsTable(env.Stdout, views)
	}
	if _, err := catalogue.cloud(f.regionsOf); err != nil {
		return err
	}
	return command.WriteLines(env.Stdout, names(views[f.regionsOf].Regions)...)
}
