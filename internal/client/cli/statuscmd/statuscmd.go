// Package statuscmd holds the commands that show machines and controllers.
// Their YAML and JSON have Juju's keys in Juju's order; muster's own come after.
package statuscmd

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/wait"
)

// Commands returns the package's commands.
func Commands(env *command.Env) []*cobra.Command {
	return []*cobra.Command{
		statusCommand(env), machinesCommand(env), showMachineCommand(env),
		showControllerCommand(env), controllersCommand(env), wait.Command(env),
	}
}

type answer interface {
	GetStale() *musterv1.Staleness
	GetSuperseded() string
}

// orStale settles for one replica's answer, with a warning, if there is no quorum.
func orStale[A answer](env *command.Env, ask func(allowStale bool) (A, error)) (A, error) {
	got, err := ask(false)
	if api.IsNoQuorum(err) {
		got, err = ask(true)
	}
	if stale := got.GetStale(); stale != nil {
		env.Warnf("this answer is stale: %s", stale.GetReason())
	}
	if notice := got.GetSuperseded(); notice != "" {
		env.Warnf("%s", notice)
	}
	return got, err
}

func fetchStatus(ctx context.Context, env *command.Env, conn *command.Conn, ids []string) (*musterv1.StatusResponse, error) {
	return orStale(env, func(allowStale bool) (*musterv1.StatusResponse, error) {
		return command.Call(ctx, conn.Machines().Status, &musterv1.StatusRequest{Model: conn.Model, Machines: ids, AllowStale: allowStale})
	})
}
