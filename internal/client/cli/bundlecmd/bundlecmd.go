// Package bundlecmd holds export-bundle and diff-bundle, and what deploy and apply share to send a file.
package bundlecmd

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/applyfile"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/core/declaration"
)

// fetchTimeout bounds a call in which the controller downloads a bundle's charms. It is less than
// the two hours for which the controllers keep the first of them.
const fetchTimeout = 100 * time.Minute

// Commands returns the package's commands.
func Commands(env *command.Env) []*cobra.Command {
	return []*cobra.Command{exportCommand(env), diffCommand(env)}
}

// CheckTrust refuses a bundle that asks for trust which the user has not given. As in Juju, force deploys it untrusted.
func CheckTrust(env *command.Env, bundle *applyfile.Bundle, trust, force bool) error {
	var asking []string
	for i, application := range bundle.Applications {
		if application.Trust && !trust {
			asking, bundle.Applications[i].Trust = append(asking, string(application.Name)), false
		}
	}
	switch names := strings.Join(asking, ", "); {
	case names == "":
	case force:
		env.Warnf("the file asks for trust for %s, which is not given without --trust", names)
	default:
		return errors.Errorf("the file asks for trust for %s, which lets a charm read the cloud's credential and apply its LXD profile; "+
			"add --trust to give it, or --force to deploy without it", names)
	}
	return nil
}

// Send makes the call, with time for Charmhub if it may be asked.
func Send(ctx context.Context, env *command.Env, conn *command.Conn, request *musterv1.DeployBundleRequest) (*musterv1.DeployBundleResponse, error) {
	// Even a local charm is copied among the controllers, and the dry run asks the cloud.
	timeout := command.CallTimeout + time.Duration(len(request.GetApplications()))*10*time.Second
	names := lists.Filter(lists.Map(request.GetApplications(), func(a *musterv1.BundleApplication) string { return a.GetCharm().GetName() }),
		func(name string) bool { return name != "" })
	if len(names) > 0 {
		timeout = fetchTimeout
		env.Infof("asking Charmhub for what the model lacks of %s", lists.Abridge(slices.Compact(slices.Sorted(slices.Values(names))), ", ", describe.MaxListed))
	}
	return command.CallWithin(ctx, timeout, conn.Bundles().DeployBundle, request)
}

// Warn says what the user may not expect of a deployment.
func Warn(env *command.Env, response *musterv1.DeployBundleResponse) {
	for _, warning := range response.GetWarnings() {
		env.Warnf("%s", warning)
	}
	exposed := lists.Filter(Changes(response), func(c Change) bool { return c.Action == declaration.Expose })
	if len(exposed) > 0 {
		env.Infof("these clouds have no firewall, so expose is only recorded, for %s", strings.Join(lists.Map(exposed, func(c Change) string { return c.Name }), ", "))
	}
}

// Change is one line of a plan.
type Change struct {
	Action declaration.Action `json:"action" yaml:"action"`
	Kind   declaration.Kind   `json:"kind" yaml:"kind"`
	Name   string             `json:"name" yaml:"name"`
	Detail string             `json:"detail,omitempty" yaml:"detail,omitempty"`
}

// Changes returns a response's changes, in order.
func Changes(response *musterv1.DeployBundleResponse) []Change {
	return lists.Map(response.GetChanges(), func(c *musterv1.BundleChange) Change {
		return Change{Action: declaration.Action(c.GetAction()), Kind: declaration.Kind(c.GetKind()), Name: c.GetName(), Detail: c.GetDetail()}
	})
}

// Row is the change's cells in a table.
func (c Change) Row() []string {
	subject := string(c.Kind) + " " + c.Name
	switch c.Kind {
	case declaration.OfMachine:
		subject = describe.Machine(c.Name)
	case declaration.OfRelation:
		// A relation's name would make the column too wide for the rest.
		return []string{string(c.Action), string(c.Kind), c.Name}
	}
	return []string{string(c.Action), subject, c.Detail}
}

// Removed names the things of one kind that go.
func Removed(response *musterv1.DeployBundleResponse, kind declaration.Kind) (names []string) {
	for _, change := range Changes(response) {
		if change.Action == declaration.Remove && change.Kind == kind {
			names = append(names, change.Name)
		}
	}
	return names
}
