package clustercmd

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/internal/bootstrap"
	"github.com/muster-ha/muster/internal/cli/command"
	"github.com/muster-ha/muster/internal/cli/configinput"
	"github.com/muster-ha/muster/internal/cli/sshflags"
	"github.com/muster-ha/muster/internal/constraints"
	"github.com/muster-ha/muster/internal/placement"
)

type bootstrapFlags struct {
	controllerConstraints, constraints []string
	config, modelDefaults, archives    []string
	base, to, credential               string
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

If bootstrap fails or is interrupted, it releases what it took. If it is killed,
"muster destroy-controller NAME" does that.`,
		Example: `  muster bootstrap local demo
  muster bootstrap manual/ubuntu@node1.example.com lab
  muster bootstrap maas prod --bootstrap-constraints tags=juju \
    --config juju-ha-space=internal --model-default defaults.yaml`,
		Args:              command.AtMost(2),
		ValidArgsFunction: completeClouds(env),
		RunE:              func(cmd *cobra.Command, args []string) error { return flags.run(cmd.Context(), env, args) },
	}
	flags.ssh = sshflags.Register(env, cmd)
	set := cmd.Flags()
	set.StringArrayVar(&flags.controllerConstraints, "bootstrap-constraints", nil, "`constraints` for the controllers, laid over --constraints")
	set.StringArrayVar(&flags.constraints, "constraints", nil, "`constraints` for every machine of the controller model")
	set.StringVar(&flags.base, "bootstrap-base", "", "the first controller's `base`, such as ubuntu@24.04")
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
	request, err := f.request()
	if err != nil {
		return err
	}
	settings, err := configinput.FromArgs(f.config)
	if err != nil {
		return fmt.Errorf("--config: %w", err)
	}
	defaults, err := configinput.FromArgs(f.modelDefaults)
	if err != nil {
		return fmt.Errorf("--model-default: %w", err)
	}
	request.Config, request.ModelDefaults = settings.Values, defaults.Values
	catalogue, err := openCatalogue(env)
	if err != nil {
		return err
	}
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
	signer, err := bootstrap.ClientKey(catalogue.store)
	if err != nil {
		return fmt.Errorf("the client's SSH key: %w", err)
	}
	var sshDir string
	if home, err := os.UserHomeDir(); err == nil {
		sshDir = filepath.Join(home, ".ssh")
	}
	request.ClientKeys = bootstrap.AuthorizedKeys(sshDir, signer.PublicKey())

	progress := env.StartProgress()
	client := bootstrap.Client{Store: catalogue.store, Signer: signer, Progress: progress, Warnf: env.Warnf, Logger: env.Logger()}
	err = client.Run(ctx, request)
	progress.Close()
	if err != nil {
		return defaults.Locate(settings.Locate(err))
	}
	env.Infof("Controller %q is running on %s/%s", request.Name, cloud.Name, cloud.Region)
	if f.noSwitch {
		return nil
	}
	return catalogue.store.SetCurrent(request.Name)
}

func (f *bootstrapFlags) request() (request bootstrap.Request, err error) {
	request.KeepBroken, request.Archives = f.keepBroken, f.archives
	if request.ControllerConstraints, err = constraints.Parse(f.controllerConstraints...); err != nil {
		return request, command.Usagef("--bootstrap-constraints: %w", err)
	}
	if request.Constraints, err = constraints.Parse(f.constraints...); err != nil {
		return request, command.Usagef("--constraints: %w", err)
	}
	if request.Base, err = constraints.ParseBase(f.base); err != nil {
		return request, command.Usagef("--bootstrap-base: %w", err)
	}
	if request.Placement, err = placement.Parse(f.to); err != nil {
		return request, command.Usagef("--to: %w", err)
	}
	return request, nil
}
