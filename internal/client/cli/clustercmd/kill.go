package clustercmd

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/teardown"
	"github.com/muster-ha/muster/plugins"
)

const (
	killName     = "kill-controller"
	namesTimeout = 3 * time.Second
	// minPlanTimeout keeps a short --timeout from cutting off the first listing.
	minPlanTimeout = 10 * time.Second
)

func killCommand(env *command.Env) *cobra.Command {
	var force, ignoreLocks bool
	cmd := teardownCommand(env, &cobra.Command{
		Use:   killName + " NAME",
		Short: "Release a controller's machines through the cloud, without its help",
		Long: `Find a controller's instances, in every model, by the marks that muster put on them
in the cloud, and release them, controllers first. Instances that were removed with
--keep-instance are left running, and so are adopted nodes. This client forgets the
controller only once nothing else is left. If the cloud lists no instance at all,
the command keeps asking for at least a minute, and for as long as the cloud may
still act on an earlier request.
It is refused if a controller, or a mark in the cloud, says that a machine is locked.
Use this when destroy-controller cannot reach the controller.`,
		Example: "  muster kill-controller demo\n  muster kill-controller demo --no-prompt --timeout 20m",
	}, func(ctx context.Context, r *teardownRun) error {
		r.skipUnreachableHosts, r.ignoreLocks = force, ignoreLocks
		return r.kill(ctx, killName)
	})
	cmd.Flags().BoolVar(&force, "force", false, "leave manual hosts that cannot be reached as they are")
	cmd.Flags().BoolVar(&ignoreLocks, "ignore-locks", false, "also release the machines that only the cloud says are locked")
	return cmd
}

func (r *teardownRun) kill(ctx context.Context, commandName string) error {
	if len(r.file.Clouds) == 0 && r.file.Stage != teardown.Bootstrapping {
		return errors.Errorf("this client did not bootstrap controller %q, and does not know its cloud; use the client that did", r.record.Name)
	}
	if err := r.checkLocks(ctx); err != nil {
		return err
	}
	releaser, err := r.connect(ctx)
	if err != nil {
		return err
	}
	defer func() { releaser.Providers.Close() }()
	if r.skipUnreachableHosts {
		resources, skipped, err := withoutUnreachableHosts(ctx, releaser)
		if err != nil {
			return err
		}
		for _, line := range skipped {
			r.env.Warnf("%s", line)
		}
		releaser.Providers.Close()
		if releaser, err = r.releaser(ctx, resources); err != nil {
			return err
		}
	}
	plan, err := r.plan(ctx, releaser)
	if plugins.KindOf(err) == plugins.Fenced {
		return fmt.Errorf(`nothing was released: %w; run "muster reconnect" to bring this client up to date, or if no controller answers `+
			`and you want to release the newer generation's instances too, "muster reconnect --generation N"`, err)
	} else if err != nil {
		return r.withHostHint(errors.Annotate(err, "nothing was released"))
	}
	r.askModelNames(ctx, plan.Claims)
	releaser.Resources.ModelNames = r.file.ModelNames
	if err := releaser.CheckLocks(plan.Claims); err != nil {
		return errors.Annotate(err, "nothing was released")
	}
	ctx, cancel, err := r.confirm(ctx, r.describe(plan.Claims))
	if err != nil {
		return err
	}
	defer cancel()

	progress := r.env.StartProgress()
	releaser.Progress = progress
	err = releaser.Kill(ctx, plan)
	progress.Close()
	if err != nil {
		return r.withHostHint(r.unfinished(err, commandName))
	}
	r.reportKept(plan.Claims)
	if slices.ContainsFunc(plan.Claims, func(c teardown.Claim) bool { return c.Adopted && !c.Keep }) {
		r.env.Infof(`The adopted nodes still have muster's agent. "sudo sh %s/%s" removes it from one, and adopting one again replaces it`,
			plugins.AgentDir, plugins.UninstallScript)
	}
	return r.forget(ctx, releaser, commandName)
}

// plan may have to wait for a cloud, which --timeout bounds too.
func (r *teardownRun) plan(ctx context.Context, releaser teardown.Releaser) (teardown.Survey, error) {
	if r.timeout > 0 {
		limit := max(r.timeout, minPlanTimeout)
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, errors.Errorf("timed out after %s", limit))
		defer cancel()
	}
	progress := r.env.StartProgress()
	defer progress.Close()
	releaser.Progress = progress
	return releaser.Plan(ctx)
}

// askModelNames gives the controller a moment to name the models that this
// client has not seen, such as those that other users added.
func (r *teardownRun) askModelNames(ctx context.Context, claims []teardown.Claim) {
	if !slices.ContainsFunc(claims, func(c teardown.Claim) bool {
		return c.Machine.Model != r.file.ControllerModel && r.file.ModelNames[c.Machine.Model] == ""
	}) {
		return
	}
	conn, err := r.env.Connect(r.record)
	if err != nil {
		return
	}
	defer conn.Close()
	if cluster, err := command.CallWithin(ctx, namesTimeout, conn.Controller().GetController, &musterv1.GetControllerRequest{}); err == nil {
		r.learnModelNames(cluster)
	}
}

func (r *teardownRun) withHostHint(err error) error {
	if r.skipUnreachableHosts || !r.file.HasHosts() {
		return err
	}
	return fmt.Errorf(`%w (if a manual host is gone for good, "muster %s %s --force" leaves it)`, err, killName, r.record.Name)
}
