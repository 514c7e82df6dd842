// Package modelcmd holds the commands that add, list, choose and destroy models.
package modelcmd

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/teardown"
	"github.com/muster-ha/muster/internal/core/domain"
)

// Commands returns the package's commands.
func Commands(env *command.Env) []*cobra.Command {
	return []*cobra.Command{addCommand(env), listCommand(env), showCommand(env), switchCommand(env), destroyCommand(env)}
}

func listModels(ctx context.Context, conn *command.Conn) ([]*musterv1.ListedModel, error) {
	response, err := command.Call(ctx, conn.ModelManager().ListModels, &musterv1.ListModelsRequest{})
	return response.GetModels(), err
}

// rememberNames saves models' names for kill-controller, which can do without them.
func rememberNames(env *command.Env, conn *command.Conn, models ...*musterv1.ListedModel) {
	names := teardown.ModelNames{}
	for _, model := range models {
		names[domain.ModelUUID(model.GetInfo().GetUuid())] = model.GetInfo().GetName()
	}
	if err := teardown.SaveModelNames(env.Store, conn.Record.Name, names); err != nil {
		env.Verbosef("cannot save the models' names: %v", err)
	}
}
