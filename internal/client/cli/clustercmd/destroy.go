package clustercmd

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/client/teardown"
	"github.com/muster-ha/muster/internal/core/domain"
)

const destroyName = "destroy-controller"

type destroyFlags struct{ allModels, force bool }

func destroyCommand(env *command.Env) *cobra.Command {
	var flags destroyFlags
	cmd := endingCommand(env, &cobra.Command{
		Use:   destroyName + " NAME",
		Short: "Release every machine of a controller, and forget it",
		Long: `Have a controller remove its other machines, then release the controller
machines from this client. It checks that this client can do that, lists what
will go, and asks first.

If it is stopped at any point, run it again to finish. It also finishes the
clean-up of a bootstrap that failed. An instance that is marked as the controller's,
but that it has no record of, is reported and left running. Adopted nodes stay
deployed, and their agents uninstall themselves.`,
		Example: "  muster destroy-controller demo\n  muster destroy-controller prod --destroy-all-models --no-prompt",
	}, flags.run)
	cmd.Flags().BoolVar(&flags.allModels, "destroy-all-models", false, "also destroy the models besides the controller's own")
	cmd.Flags().BoolVar(&flags.force, "force", false, "do not wait for the machines' agents")
	return cmd
}

func (f *destroyFlags) run(ctx context.Context, e *ending) error {
	switch {
	case e.file.Stage == teardown.Drained:
		return e.resume(ctx)
	case len(e.record.Addresses) == 0:
		return e.kill(ctx, destroyName)
	}
	conn, err := e.env.Connect(e.record)
	if err != nil {
		return err
	}
	defer conn.Close()
	cluster, err := command.Call(ctx, conn.Controller().GetController, &musterv1.GetControllerRequest{})
	if err != nil && e.file.Stage == teardown.Bootstrapping && ctx.Err() == nil {
		e.env.Infof("Controller %q never finished bootstrapping, and does not answer", e.record.Name)
		return e.kill(ctx, destroyName)
	} else if err != nil {
		return e.unreachable(err)
	}
	models, err := f.models(e, cluster)
	if err != nil {
		return err
	}
	plan, err := command.Call(ctx, conn.Controller().Destroy, &musterv1.DestroyRequest{DryRun: true})
	if err != nil {
		return e.unreachable(err)
	}
	if err := teardown.Check(ctx, e.file.Resources, plan, e.env.Logger()); err != nil {
		return errors.Annotate(err, "nothing was released, since this client could not release the controller machines")
	}
	if e.moved && len(plan.GetRemaining()) > 0 {
		e.env.Warnf(`the controller releases its other machines itself, and waits until it can reach the cloud; `+
			`if it has the old definition, run "muster update-cloud %s -c %s"`, e.record.Cloud, e.record.Name)
	}
	hosts := e.hostnames(ctx, conn, plan)
	ctx, cancel, err := e.confirm(ctx, e.describePlan(plan, hosts))
	if err != nil {
		return err
	}
	defer cancel()

	progress := e.env.StartProgress()
	defer progress.Close()
	drained, err := teardown.Drainer{Client: conn.Client, Models: models, Hosts: hosts, Force: f.force, Progress: progress}.Drain(ctx)
	if apierror.Unanswered(err) {
		return e.unreachable(err)
	} else if err != nil {
		return e.unfinished(err, destroyName)
	}
	if e.file.Resources, err = e.file.Inherit(drained); err != nil {
		return err
	}
	// The definitions are now the controller's, which may be the old ones.
	if e.moved {
		if err := e.followMoves(ctx); err != nil {
			return e.unfinished(err, destroyName)
		}
	}
	// Save the new stage only once the cloud answers. Until then, a second run can still ask the controller.
	releaser, err := e.releaser(ctx, e.file.Resources)
	if err != nil {
		return e.unfinished(err, destroyName)
	}
	defer releaser.Providers.Close()
	if err := e.file.Save(); err != nil {
		return e.unfinished(err, destroyName)
	}
	return e.releaseControllers(ctx, releaser, progress)
}

// models returns the models' names if all may go, and notes what the cluster
// says of itself in the client's records.
func (f *destroyFlags) models(e *ending, cluster *musterv1.GetControllerResponse) ([]string, error) {
	e.learnModelNames(cluster)
	var all, others []string
	for _, model := range cluster.GetModels() {
		all = append(all, model.GetName())
		if model.GetName() == domain.ControllerModelName {
			e.file.ControllerModel = domain.ModelUUID(model.GetUuid())
		} else {
			others = append(others, model.GetName())
		}
	}
	if len(others) > 0 && !f.allModels && !cluster.GetDestroying() {
		return nil, errors.Errorf("controller %q has other models (%s); add --destroy-all-models to destroy them too",
			e.record.Name, strings.Join(others, ", "))
	}
	// The cluster has accepted this client, which gives it a right to the present generation.
	e.file.Generation = cluster.GetGeneration()
	return all, e.file.Save()
}

// hostnames returns those of the machines that the cluster is to remove, by
// subject. Where they cannot be read, the instance ids have to do.
func (e *ending) hostnames(ctx context.Context, conn *command.Conn, plan *musterv1.DestroyResponse) map[string]string {
	hosts, byModel := map[string]string{}, map[string]describe.Machines{}
	for _, machine := range plan.GetRemaining() {
		model := machine.GetModel()
		if _, read := byModel[model]; !read {
			var err error
			if byModel[model], err = describe.ReadMachines(ctx, conn, model); err != nil {
				e.env.Verbosef("cannot read the hostnames in model %q: %v", model, err)
			}
		}
		hosts[teardown.RemnantSubject(machine)] = cmp.Or(byModel[model].Hostname(machine.GetMachine()), machine.GetInstanceId())
	}
	return hosts
}

func (e *ending) describePlan(plan *musterv1.DestroyResponse, hosts map[string]string) []string {
	var claims []teardown.Claim
	for _, instance := range plan.GetInstances() {
		claims = append(claims, teardown.ClaimOf(instance))
	}
	lines := e.describe(claims)
	for _, machine := range plan.GetRemaining() {
		node := cmp.Or(hosts[teardown.RemnantSubject(machine)], "no instance yet")
		if id := machine.GetInstanceId(); id != "" && id != node {
			node += ", instance " + id
		}
		if machine.GetKeep() {
			node += " (to be left running)"
		}
		lines = append(lines, teardown.RemnantSubject(machine)+": "+node)
	}
	return lines
}

func (e *ending) unreachable(err error) error {
	if !apierror.Unanswered(err) {
		return err
	}
	return fmt.Errorf(`controller %q is not available: %w; if it cannot be brought back, "muster %s %s" releases its machines through the cloud`,
		e.record.Name, err, killName, e.record.Name)
}

// resume goes on from the client's saved records, when the API may be gone.
func (e *ending) resume(ctx context.Context) error {
	releaser, err := e.connect(ctx)
	if err != nil {
		return err
	}
	defer releaser.Providers.Close()
	ctx, cancel, err := e.confirm(ctx, e.describe(e.file.Claims))
	if err != nil {
		return err
	}
	defer cancel()
	progress := e.env.StartProgress()
	defer progress.Close()
	return e.releaseControllers(ctx, releaser, progress)
}

func (e *ending) releaseControllers(ctx context.Context, releaser teardown.Releaser, progress *command.Progress) error {
	releaser.Progress = progress
	outcomes := releaser.Release(ctx, e.file.Claims)
	progress.Close()
	if err := teardown.Failure(outcomes); err != nil {
		return e.withHostHint(e.unfinished(err, destroyName))
	}
	left, err := releaser.Survey(ctx)
	if err != nil {
		return e.unfinished(err, destroyName)
	}
	for i, found := range left.Claims {
		known := slices.IndexFunc(outcomes, func(o teardown.Outcome) bool { return o.Claim.Claim == found.Claim })
		switch {
		case known >= 0:
			left.Claims[i].Keep = outcomes[known].Kept
		case !found.Keep:
			e.env.Warnf("%s is marked as this controller's %s, but there is no record of it; it is left running in cloud %q",
				found.Node(), e.file.FullName(found.Machine), found.Cloud)
		}
	}
	for _, instance := range left.Unreadable {
		e.env.Warnf("cannot tell whether %s belongs to this controller, so it is left alone: %s", cmp.Or(instance.Name, string(instance.ID)), instance.Message)
	}
	e.reportKept(left.Claims)
	return e.forget(ctx, releaser, destroyName)
}
