package clustercmd

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/clientstore"
	"github.com/muster-ha/muster/internal/client/teardown"
	"github.com/muster-ha/muster/internal/core/domain"
)

// teardownRun is one run of destroy-controller or kill-controller.
type teardownRun struct {
	prompt    *command.Prompt
	timeout   time.Duration
	env       *command.Env
	catalogue catalogue
	record    clientstore.Controller
	file      *teardown.ResourceFile
	// skipUnreachableHosts gives up on the manual hosts that cannot be reached.
	skipUnreachableHosts bool
	// ignoreLocks releases even the instances that bear a lock.
	ignoreLocks bool
	// moved says that a cloud has moved, and that file now has this client's definition of it.
	moved bool
}

// teardownCommand gives destroy-controller or kill-controller its shared flags and set-up.
func teardownCommand(env *command.Env, cmd *cobra.Command, run func(context.Context, *teardownRun) error) *cobra.Command {
	r := &teardownRun{env: env, catalogue: catalogue{env}, prompt: command.PromptFlag(env, cmd)}
	cmd.Flags().DurationVarP(&r.timeout, "timeout", "t", 0, "give up after this long; run the command again to resume (default: no limit)")
	cmd.Args = command.One("controller")
	cmd.ValidArgsFunction = env.CompleteControllers
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if r.timeout < 0 {
			return command.Usagef("--timeout cannot be negative")
		}
		if r.record, err = env.Store.Controller(args[0]); err != nil {
			return err
		}
		if r.file, err = teardown.Open(env.Store, r.record); err != nil {
			return err
		}
		if err := r.followMoves(cmd.Context()); err != nil {
			return err
		}
		return run(cmd.Context(), r)
	}
	return cmd
}

// confirm lists what will go and asks. The timeout runs from the answer.
func (r *teardownRun) confirm(ctx context.Context, lines []string) (context.Context, context.CancelFunc, error) {
	say := r.prompt.Explainf
	say("This destroys controller %q for good, and releases its machines with all their data:", r.record.Name)
	if len(lines) == 0 {
		say("  (the cloud shows none)")
	}
	for _, line := range lines {
		say("  %s", line)
	}
	if err := r.prompt.ConfirmName(ctx, "controller", r.record.Name); err != nil {
		return nil, nil, err
	}
	if r.moved {
		// After the last release, nothing would show that the definition is the right one.
		if err := r.file.Save(); err != nil {
			return nil, nil, err
		}
	}
	if r.timeout == 0 {
		return ctx, func() {}, nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, r.timeout, errors.Errorf("timed out after %s", r.timeout))
	return ctx, cancel, nil
}

// learnModelNames notes what a cluster calls its models.
func (r *teardownRun) learnModelNames(cluster *musterv1.GetControllerResponse) {
	names := teardown.ModelNames{}
	maps.Copy(names, r.file.ModelNames)
	for _, model := range cluster.GetModels() {
		names[domain.ModelUUID(model.GetUuid())] = model.GetName()
	}
	r.file.ModelNames = names
}

func (r *teardownRun) describe(claims []teardown.Claim) []string {
	lines := make([]string, len(claims))
	for i, claim := range claims {
		node := claim.Node()
		switch {
		case claim.Keep, claim.Adopted:
			node += " (to be left running)"
		case claim.Guarded():
			node += " (LOCKED, and wiped all the same)"
		case claim.Instance == "":
			node = "whatever " + node + " holds"
		}
		lines[i] = r.file.FullName(claim.Machine) + ": " + node
	}
	return lines
}

// connect reaches the saved clouds with the client's present credentials. If
// they are new and see nothing, they may be another account's, so the saved
// ones are used for as long as they work.
func (r *teardownRun) connect(ctx context.Context) (teardown.Releaser, error) {
	resources, changed, err := r.withPresentCredentials(ctx)
	if err != nil {
		return teardown.Releaser{}, err
	}
	present, err := r.releaser(ctx, resources)
	if err != nil || !changed {
		return present, err
	}
	if survey, err := present.Survey(ctx); err == nil && len(survey.Claims) == 0 {
		if saved, err := r.releaser(ctx, r.file.Resources); err == nil {
			present.Providers.Close()
			return saved, nil
		}
	}
	return present, nil
}

func (r *teardownRun) releaser(ctx context.Context, resources teardown.Resources) (teardown.Releaser, error) {
	providers, err := teardown.Connect(ctx, resources, r.env.Logger())
	return teardown.Releaser{Resources: resources, File: r.file, Providers: providers, APIAddresses: r.record.Addresses, IgnoreLocks: r.ignoreLocks}, err
}

func (r *teardownRun) withPresentCredentials(ctx context.Context) (resources teardown.Resources, changed bool, err error) {
	credentials, err := r.catalogue.credentials()
	if err != nil {
		return resources, false, err
	}
	resources = r.file.Resources
	resources.Clouds = maps.Clone(resources.Clouds)
	for name, cloud := range resources.Clouds {
		own := credentials[string(name)]
		credential, found := own.ByName[cloud.Credential]
		if !found && cloud.Credential != "" && len(own.ByName) > 0 {
			credential, found = own.ByName[cmp.Or(own.DefaultCredential, names(own.ByName)[0])]
		}
		if !found {
			continue
		}
		if credential, err = usable(ctx, cloud.Type, credential); err != nil {
			return resources, false, errors.Annotatef(err, "cloud %q", name)
		}
		changed = changed || !sameCredential(credential, cloud.Spec.Credential)
		cloud.Spec.Credential = credential
		resources.Clouds[name] = cloud
	}
	return resources, changed, nil
}

// unfinished says how to go on from a failure after the point of no return.
func (r *teardownRun) unfinished(err error, commandName string) error {
	return fmt.Errorf(`%w; run "muster %s %s" again to finish`, err, commandName, r.record.Name)
}

func (r *teardownRun) reportKept(claims []teardown.Claim) {
	for _, claim := range lists.Filter(claims, func(c teardown.Claim) bool { return c.Keep }) {
		r.env.Infof("%s: %s is left running, because it is marked to be kept", r.file.FullName(claim.Machine), claim.Node())
	}
}

func (r *teardownRun) forget(ctx context.Context, releaser teardown.Releaser, commandName string) error {
	if err := releaser.Providers.Revoke(ctx, r.file.Cluster); err != nil {
		return r.unfinished(err, commandName)
	}
	if err := r.file.Forget(); err != nil {
		return err
	}
	r.env.Infof("Controller %q is destroyed", r.record.Name)
	return nil
}
