package clustercmd

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/internal/cli/command"
	"github.com/muster-ha/muster/internal/teardown"
	"github.com/muster-ha/muster/plugins"
)

const killName = "kill-controller"

func killCommand(env *command.Env) *cobra.Command {
	var force bool
	cmd := endingCommand(env, &cobra.Command{
		Use:   killName + " NAME",
		Short: "Release a controller's machines through the cloud, without its help",
		Long: `Find a controller's instances, in every model, by their marks in the cloud, and
release them, controllers first. Instances that were removed with --keep-instance
are left running, and so are adopted nodes. The controller is forgotten only once
nothing else is left.

Use this when destroy-controller cannot reach the controller.`,
		Example: "  muster kill-controller demo\n  muster kill-controller demo --no-prompt --timeout 20m",
	}, func(ctx context.Context, e *ending) error {
		e.skipSilentHosts = force
		return e.kill(ctx, killName)
	})
	cmd.Flags().BoolVar(&force, "force", false, "leave manual hosts that cannot be reached as they are")
	return cmd
}

func (e *ending) kill(ctx context.Context, commandName string) error {
	if len(e.book.Clouds) == 0 && e.book.Stage != teardown.Bootstrapping {
		return fmt.Errorf("this client did not bootstrap controller %q, and does not know its cloud; use the client that did", e.record.Name)
	}
	releaser, err := e.connect(ctx)
	if err != nil {
		return err
	}
	defer func() { releaser.Providers.Close() }()
	if e.skipSilentHosts {
		ledger, skipped, err := withoutSilentHosts(ctx, releaser)
		if err != nil {
			return err
		}
		for _, line := range skipped {
			e.env.Warnf("%s", line)
		}
		releaser.Providers.Close()
		if releaser, err = e.releaser(ctx, ledger); err != nil {
			return err
		}
	}
	plan, err := releaser.Plan(ctx)
	if plugins.KindOf(err) == plugins.Fenced {
		return fmt.Errorf(`nothing was released: %w; run "muster reconnect" to catch this client up, or if no controller answers `+
			`and the newer generation is to go too, "muster reconnect --generation N"`, err)
	} else if err != nil {
		return e.withHostHint(err)
	}
	ctx, cancel, err := e.confirm(ctx, e.describe(plan.Claims))
	if err != nil {
		return err
	}
	defer cancel()

	progress := e.env.StartProgress()
	releaser.Progress = progress
	err = releaser.Kill(ctx)
	progress.Close()
	if err != nil {
		return e.withHostHint(e.unfinished(err, commandName))
	}
	e.reportKept(plan.Claims)
	if slices.ContainsFunc(plan.Claims, func(c teardown.Claim) bool { return c.Adopted && !c.Keep }) {
		e.env.Infof(`The adopted nodes still have muster's agent. "sudo sh %s/%s" removes it from one, and adopting one again replaces it`,
			plugins.AgentDir, plugins.UninstallScript)
	}
	return e.forget(ctx, releaser, commandName)
}

func (e *ending) withHostHint(err error) error {
	if e.skipSilentHosts || !e.book.HasHosts() {
		return err
	}
	return fmt.Errorf(`%w (if a manual host is gone for good, "muster %s %s --force" leaves it)`, err, killName, e.record.Name)
}
