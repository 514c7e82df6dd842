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
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/client/teardown"
	"github.com/muster-ha/muster/internal/core/domain"
)

const destroyName = "destroy-controller"

type destroyFlags struct{ allModels, force bool }

func destroyCommand(env *command.Env) *cobra.Command {
	var flags destroyFlags
	cmd := teardownCommand(env, &cobra.Command{
		Use:   destroyName + " NAME",
		Short: "Release every machine of a controller, and forget it",
		Long: `Have a controller remove its other machines, then release the controller
machines from this client. It checks that this client can do that, lists what
will go, and asks first.

Each unit runs its last hooks first. If a unit is in error, the command says so and
keeps waiting: use "muster resolved", or run the command again with --force.

If it is stopped at any point, run it again to finish. It also finishes the
clean-up of a bootstrap that failed. An instance that is marked as the controller's,
but that it has no record of, is reported and left running. Adopted nodes stay
deployed, and their agents uninstall themselves.`,
		Example: "  muster destroy-controller demo\n  muster destroy-controller prod --destroy-all-models --no-prompt",
	}, flags.run)
	cmd.Flags().BoolVar(&flags.allModels, "destroy-all-models", false, "also destroy the models besides the controller's own")
	cmd.Flags().BoolVar(&flags.force, "force", false, "do not wait for the machines' agents, or for units' hooks")
	return cmd
}

func (f *destroyFlags) run(ctx context.Context, r *teardownRun) error {
	switch {
	case r.file.Stage == teardown.Drained:
		return r.resume(ctx)
	case len(r.record.Addresses) == 0:
		return r.kill(ctx, destroyName)
	}
	conn, err := r.env.Connect(r.record)
	if err != nil {
		return err
	}
	defer conn.Close()
	cluster, err := conn.ReadController(ctx)
	if err != nil && r.file.Stage == teardown.Bootstrapping && ctx.Err() == nil {
		r.env.Infof("Controller %q never finished bootstrapping, and does not answer", r.record.Name)
		return r.kill(ctx, destroyName)
	} else if err != nil {
		return r.unreachable(err)
	}
	models, err := f.models(r, cluster)
	if err != nil {
		return err
	}
	plan, err := command.Call(ctx, conn.Controller().Destroy, &musterv1.DestroyRequest{DryRun: true})
	if err != nil {
		return r.unreachable(err)
	}
	if err := teardown.Check(ctx, r.file.Resources, plan, r.env.Logger()); err != nil {
		return errors.Annotate(err, "nothing was released, since this client could not release the controller machines")
	}
	if r.moved && len(plan.GetRemaining()) > 0 {
		r.env.Warnf(`the controller releases its other machines itself, and waits until it can reach the cloud; `+
			`if it has the old definition, run "muster update-cloud %s -c %s"`, r.record.Cloud, r.record.Name)
	}
	hosts := r.hostnames(ctx, conn, plan)
	ctx, cancel, err := r.confirm(ctx, append(r.describePlan(plan, hosts), r.describeApplications(ctx, conn, models)...))
	if err != nil {
		return err
	}
	defer cancel()

	progress := r.env.StartProgress()
	defer progress.Close()
	drained, err := teardown.Drainer{Client: conn.Client, Models: models, Hosts: hosts, Force: f.force, Progress: progress}.Drain(ctx)
	if apierror.Unanswered(err) {
		return r.unreachable(err)
	} else if err != nil {
		return r.unfinished(err, destroyName)
	}
	if r.file.Resources, err = r.file.Inherit(drained); err != nil {
		return err
	}
	// The definitions are now the controller's, which may be the old ones.
	if r.moved {
		if err := r.followMoves(ctx); err != nil {
			return r.unfinished(err, destroyName)
		}
	}
	// Save the new stage only once the cloud answers. Until then, a second run can still ask the controller.
	releaser, err := r.releaser(ctx, r.file.Resources)
	if err != nil {
		return r.unfinished(err, destroyName)
	}
	defer releaser.Providers.Close()
	if err := r.file.Save(); err != nil {
		return r.unfinished(err, destroyName)
	}
	return r.releaseControllers(ctx, releaser, progress)
}

// models returns the models' names if all may go, and notes what the cluster
// says of itself in the client's records.
func (f *destroyFlags) models(r *teardownRun, cluster *musterv1.GetControllerResponse) ([]string, error) {
	r.learnModelNames(cluster)
	var all, others []string
	for _, model := range cluster.GetModels() {
		all = append(all, model.GetName())
		if model.GetName() == domain.ControllerModelName {
			r.file.ControllerModel = domain.ModelUUID(model.GetUuid())
		} else {
			others = append(others, model.GetName())
		}
	}
	if len(others) > 0 && !f.allModels && !cluster.GetDestroying() {
		return nil, errors.Errorf("controller %q has other models (%s); add --destroy-all-models to destroy them too",
			r.record.Name, strings.Join(others, ", "))
	}
	// The cluster has accepted this client, which gives it a right to the present generation.
	r.file.Generation = cluster.GetGeneration()
	return all, r.file.Save()
}

// hostnames returns those of the machines that the cluster is to remove, by
// subject. Where they cannot be read, the instance ids have to do.
func (r *teardownRun) hostnames(ctx context.Context, conn *command.Conn, plan *musterv1.DestroyResponse) map[string]string {
	hosts, byModel := map[string]string{}, map[string]describe.Machines{}
	for _, machine := range plan.GetRemaining() {
		model := machine.GetModel()
		if _, read := byModel[model]; !read {
			var err error
			if byModel[model], err = describe.ReadMachines(ctx, conn, model); err != nil {
				r.env.Verbosef("cannot read the hostnames in model %q: %v", model, err)
			}
		}
		hosts[teardown.RemnantSubject(machine)] = cmp.Or(byModel[model].Hostname(machine.GetMachine()), machine.GetInstanceId())
	}
	return hosts
}

func (r *teardownRun) describePlan(plan *musterv1.DestroyResponse, hosts map[string]string) []string {
	lines := r.describe(lists.Map(plan.GetInstances(), teardown.ClaimOf))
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

func (r *teardownRun) unreachable(err error) error {
	if !apierror.Unanswered(err) {
		return err
	}
	return fmt.Errorf(`controller %q is not available: %w; if it cannot be brought back, "muster %s %s" releases its machines through the cloud`,
		r.record.Name, err, killName, r.record.Name)
}

// resume goes on from the client's saved records, when the API may be gone.
func (r *teardownRun) resume(ctx context.Context) error {
	releaser, err := r.connect(ctx)
	if err != nil {
		return err
	}
	defer releaser.Providers.Close()
	ctx, cancel, err := r.confirm(ctx, r.describe(r.file.Claims))
	if err != nil {
		return err
	}
	defer cancel()
	progress := r.env.StartProgress()
	defer progress.Close()
	return r.releaseControllers(ctx, releaser, progress)
}

func (r *teardownRun) releaseControllers(ctx context.Context, releaser teardown.Releaser, progress *command.Progress) error {
	releaser.Progress = progress
	outcomes := releaser.Release(ctx, r.file.Claims)
	progress.Close()
	if err := teardown.Failure(outcomes); err != nil {
		return r.withHostHint(r.unfinished(err, destroyName))
	}
	left, err := releaser.Survey(ctx)
	if err != nil {
		return r.unfinished(err, destroyName)
	}
	for i, found := range left.Claims {
		known := slices.IndexFunc(outcomes, func(o teardown.Outcome) bool { return o.Claim.Claim == found.Claim })
		switch {
		case known >= 0:
			left.Claims[i].Keep = outcomes[known].Claim.Keep
		case !found.Keep:
			r.env.Warnf("%s is marked as this controller's %s, but there is no record of it; it is left running in cloud %q",
				found.Node(), r.file.FullName(found.Machine), found.Cloud)
		}
	}
	for _, instance := range left.Unreadable {
		r.env.Warnf("cannot tell whether %s belongs to this controller, so it is left alone: %s", cmp.Or(instance.Name, string(instance.ID)), instance.Message)
	}
	r.reportKept(left.Claims)
	return r.forget(ctx, releaser, destroyName)
}
