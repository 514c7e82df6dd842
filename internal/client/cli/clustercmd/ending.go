package clustercmd

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/clientstore"
	"github.com/muster-ha/muster/internal/client/teardown"
	"github.com/muster-ha/muster/internal/core/domain"
)

// endingFlags are those that destroy-controller and kill-controller share.
type endingFlags struct {
	prompt  *command.Prompt
	timeout time.Duration
}

// ending is one run of a command that ends a controller.
type ending struct {
	endingFlags
	env       *command.Env
	catalogue catalogue
	record    clientstore.Controller
	file      *teardown.ResourceFile
	// skipSilentHosts gives up on the manual hosts that cannot be reached.
	skipSilentHosts bool
	// moved says that the resources have taken this client's definition of a cloud.
	moved bool
}

// endingCommand completes a command that ends the controller that it names.
func endingCommand(env *command.Env, cmd *cobra.Command, run func(context.Context, *ending) error) *cobra.Command {
	flags := endingFlags{prompt: command.PromptFlag(env, cmd)}
	cmd.Flags().DurationVarP(&flags.timeout, "timeout", "t", 0, "give up after this long, to be resumed by running the command again (default: no limit)")
	cmd.Args = cobra.MatchAll(command.Needs("controller"), command.AtMost(1))
	cmd.ValidArgsFunction = env.CompleteControllers
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if flags.timeout < 0 {
			return command.Usagef("--timeout cannot be negative")
		}
		e := &ending{endingFlags: flags, env: env}
		if e.catalogue, err = openCatalogue(env); err != nil {
			return err
		}
		if e.record, err = e.catalogue.store.Controller(args[0]); err != nil {
			return err
		}
		if e.file, err = teardown.Open(e.catalogue.store, e.record); err != nil {
			return err
		}
		if err := e.followMoves(cmd.Context()); err != nil {
			return err
		}
		return run(cmd.Context(), e)
	}
	return cmd
}

// confirm lists what will go and asks. The timeout runs from the answer.
func (e *ending) confirm(ctx context.Context, lines []string) (context.Context, context.CancelFunc, error) {
	say := e.env.Noticef
	if e.prompt.Skip {
		say = e.env.Infof
	}
	say("This ends controller %q for good, and releases its machines with all their data:", e.record.Name)
	if len(lines) == 0 {
		say("  (the cloud shows none)")
	}
	for _, line := range lines {
		say("  %s", line)
	}
	if err := e.prompt.ConfirmName(ctx, "controller", e.record.Name); err != nil {
		return nil, nil, err
	}
	if e.moved {
		// After the last release, nothing would show that the definition is the right one.
		if err := e.file.Save(); err != nil {
			return nil, nil, err
		}
	}
	if e.timeout == 0 {
		return ctx, func() {}, nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, e.timeout, errors.Errorf("timed out after %s", e.timeout))
	return ctx, cancel, nil
}

// learnModelNames notes what a cluster calls its models.
func (e *ending) learnModelNames(cluster *musterv1.GetControllerResponse) {
	names := teardown.ModelNames{}
	maps.Copy(names, e.file.ModelNames)
	for _, model := range cluster.GetModels() {
		names[domain.ModelUUID(model.GetUuid())] = model.GetName()
	}
	e.file.ModelNames = names
}

func (e *ending) describe(claims []teardown.Claim) []string {
	lines := make([]string, len(claims))
	for i, claim := range claims {
		node := claim.Node()
		switch {
		case claim.Keep, claim.Adopted:
			node += " (to be left running)"
		case claim.Instance == "":
			node = "whatever " + node + " holds"
		}
		lines[i] = e.file.FullName(claim.Machine) + ": " + node
	}
	return lines
}

// connect reaches the saved clouds with the client's present credentials. If
// they are new and see nothing, they may be another account's, so the saved
// ones are used for as long as they work.
func (e *ending) connect(ctx context.Context) (teardown.Releaser, error) {
	resources, changed, err := e.withPresentCredentials(ctx)
	if err != nil {
		return teardown.Releaser{}, err
	}
	present, err := e.releaser(ctx, resources)
	if err != nil || !changed {
		return present, err
	}
	if survey, err := present.Survey(ctx); err == nil && len(survey.Claims) == 0 {
		if saved, err := e.releaser(ctx, e.file.Resources); err == nil {
			present.Providers.Close()
			return saved, nil
		}
	}
	return present, nil
}

func (e *ending) releaser(ctx context.Context, resources teardown.Resources) (teardown.Releaser, error) {
	providers, err := teardown.Connect(ctx, resources, e.env.Logger())
	return teardown.Releaser{Resources: resources, File: e.file, Providers: providers, APIAddresses: e.record.Addresses}, err
}

func (e *ending) withPresentCredentials(ctx context.Context) (resources teardown.Resources, changed bool, err error) {
	credentials, err := e.catalogue.credentials()
	if err != nil {
		return resources, false, err
	}
	resources = e.file.Resources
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
func (e *ending) unfinished(err error, commandName string) error {
	return fmt.Errorf(`%w; run "muster %s %s" again to finish`, err, commandName, e.record.Name)
}

func (e *ending) reportKept(claims []teardown.Claim) {
	for _, claim := range slices.DeleteFunc(slices.Clone(claims), func(c teardown.Claim) bool { return !c.Keep }) {
		e.env.Infof("%s: %s is left running, as was asked", e.file.FullName(claim.Machine), claim.Node())
	}
}

func (e *ending) forget(ctx context.Context, releaser teardown.Releaser, commandName string) error {
	if err := releaser.Providers.Revoke(ctx, e.file.Cluster); err != nil {
		return e.unfinished(err, commandName)
	}
	if err := e.file.Forget(); err != nil {
		return err
	}
	e.env.Infof("Controller %q is destroyed", e.record.Name)
	return nil
}
