// Package upgradecmd holds the commands that move a cluster to another release.
package upgradecmd

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/version"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/wait"
)

const (
	defaultTimeout       = 10 * time.Minute
	defaultHealthTimeout = 2 * time.Minute
)

// Commands returns the package's commands.
func Commands(env *command.Env) []*cobra.Command {
	return []*cobra.Command{controllerCommand(env), modelCommand(env)}
}

// options are the flags that both commands have.
type options struct {
	env            *command.Env
	prompt         *command.Prompt
	waiting        *wait.Options
	version        string
	healthTimeout  time.Duration
	dryRun, noWait bool
}

func newOptions(env *command.Env, cmd *cobra.Command, versionUsage string) *options {
	o := &options{env: env, prompt: command.PromptFlag(env, cmd), waiting: wait.Always(env, cmd, defaultTimeout)}
	cmd.PreRunE = o.validate
	flags := cmd.Flags()
	flags.StringVar(&o.version, "agent-version", "", versionUsage)
	flags.DurationVar(&o.healthTimeout, "health-timeout", defaultHealthTimeout, "how long each new agent has to prove healthy, before the old one takes over again")
	flags.BoolVar(&o.dryRun, "dry-run", false, "say what would be done, and change nothing")
	flags.BoolVar(&o.noWait, "no-wait", false, "return once the upgrade has started")
	return o
}

func (o *options) validate(cmd *cobra.Command, _ []string) error {
	if cmd.Flags().Changed("agent-version") && !version.Valid(o.version) {
		return command.Usagef("--agent-version: %q is not a version such as 1.2.0", o.version)
	}
	return o.waiting.Validate(false)
}

// agree shows a plan, and reports whether to carry it out.
func (o *options) agree(ctx context.Context, plan []string) (bool, error) {
	if o.dryRun {
		defer o.env.NoteDryRun()
		return false, command.WriteLines(o.env.Stdout, plan...)
	}
	for _, line := range plan {
		o.prompt.Explainf("%s", line)
	}
	err := o.prompt.Confirm(ctx, "Continue?")
	return err == nil, err
}

// follow waits until a model's machines run a release.
func (o *options) follow(ctx context.Context, conn *command.Conn, model, target string) error {
	if o.noWait {
		o.env.Infof(`the upgrade has started; "muster status -m %s" shows its progress`, model)
		return nil
	}
	return o.waiting.Follow(ctx, conn, wait.Goal{
		Watch: &musterv1.WatchMachinesRequest{Model: model},
		Check: func(ctx context.Context, conn *command.Conn) (wait.Verdict, error) {
			progress, err := command.Call(ctx, conn.Upgrades().GetUpgrade, &musterv1.GetUpgradeRequest{Model: model})
			return judge(model, target, progress), err
		},
	})
}
