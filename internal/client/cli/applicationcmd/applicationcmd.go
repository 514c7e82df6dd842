// Package applicationcmd holds the commands that deploy charms, and that change,
// show and remove their applications and units.
package applicationcmd

import (
	"context"
	"slices"
	"time"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/command"
)

// transferTimeout bounds an upload, and a call in which the controller downloads from Charmhub.
const transferTimeout = time.Hour

// untilSettled completes the help of --wait.
const untilSettled = "the units have run the hooks that they owe"

// Commands returns the package's commands.
func Commands(env *command.Env) []*cobra.Command {
	return []*cobra.Command{
		deployCommand(env), addUnitCommand(env), removeUnitCommand(env), removeApplicationCommand(env),
		configCommand(env), trustCommand(env), bindCommand(env), constraintsCommand(env), setConstraintsCommand(env),
		refreshCommand(env), attachResourceCommand(env), resourcesCommand(env), resolvedCommand(env),
		showApplicationCommand(env), showUnitCommand(env),
	}
}

// applicationFirst checks that the first argument is there, and is an application's name.
func applicationFirst(cmd *cobra.Command, args []string) error {
	if err := command.Needs("application")(cmd, args); err != nil {
		return err
	}
	return command.ApplicationNames(cmd, args[:1])
}

// readApplication returns an application that must exist.
func readApplication(ctx context.Context, conn *command.Conn, name string) (*musterv1.Application, error) {
	found, err := conn.ReadApplications(ctx, name)
	if err != nil {
		return nil, err
	}
	return pick(conn, found, name)
}

// viewApplications is for commands that only show. It answers without quorum, and requires each name to exist.
func viewApplications(ctx context.Context, env *command.Env, conn *command.Conn, names ...string) (map[string]*musterv1.Application, error) {
	request := &musterv1.GetApplicationsRequest{Model: conn.Model, Applications: sorted(names)}
	response, err := command.CallOrStale(ctx, conn.Applications().GetApplications, request, &request.AllowStale)
	if err != nil {
		return nil, err
	}
	if stale := response.GetStale(); stale != nil {
		env.Warnf("this answer is stale: %s", stale.GetReason())
	}
	byName := map[string]*musterv1.Application{}
	for _, name := range names {
		if byName[name], err = pick(conn, response.GetApplications(), name); err != nil {
			return nil, err
		}
	}
	return byName, nil
}

func pick(conn *command.Conn, applications []*musterv1.Application, name string) (*musterv1.Application, error) {
	application, found := lists.Find(applications, func(a *musterv1.Application) bool { return a.GetName() == name })
	if !found {
		return nil, errors.Errorf(`application %q not found in model %s:%s; "muster status" lists the applications`, name, conn.Record.Name, conn.Model)
	}
	return application, nil
}

// sorted returns names in order, and without repeats.
func sorted(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

func warnOf(env *command.Env, warnings []string) {
	for _, warning := range warnings {
		env.Warnf("%s", warning)
	}
}

// callTimeout bounds a call that may have to download a charm or its resources.
func callTimeout(asksCharmhub bool) time.Duration {
	if asksCharmhub {
		return transferTimeout
	}
	return command.CallTimeout
}
