package api

import (
	"context"
	"fmt"

	"connectrpc.com/connect"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/admission"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/shellcommand"
)

// MaxExecRequest leaves room for a command's input, which JSON carries in base64.
const MaxExecRequest = admission.MaxRequestSize + 2*shellcommand.MaxInput

func (s *RemoteService) ExecWithInput(ctx context.Context, request *musterv1.ExecRequest, stream *connect.ServerStream[musterv1.ExecResponse]) error {
	return s.Exec(ctx, request, stream)
}

// checkInput refuses input that some machine would not get.
func (s *RemoteService) checkInput(ctx context.Context, model domain.Model, targets []execTarget, command *musterv1.ShellCommand) error {
	if len(command.GetInput()) == 0 && !command.GetInputFollows() {
		return nil
	}
	reason, err := store.Read(ctx, s.Store, func(r store.Reader) (string, error) { return whyNoInput(r, model, targets) })
	if err != nil || reason == "" {
		return err
	}
	return domain.Conflictf("%s, or give --stdin=false", reason)
}

// whyNoInput names what would drop a command's input, or returns "".
func whyNoInput(r store.Reader, model domain.Model, targets []execTarget) (string, error) {
	// Any controller may relay the command, and only at format 2 do they all know of input.
	if upgraded, err := r.HasFormat(2); err != nil || !upgraded {
		return `standard input cannot be passed on until the controllers' upgrade ends; finish "muster upgrade-controller" first`, err
	}
	for _, target := range targets {
		switch machine, err := r.Machine(domain.MachineKey{Model: model.UUID, ID: target.machine}); {
		case errors.Is(err, errors.NotFound):
		case err != nil:
			return "", err
		case machine.Started() && !store.AgentRunsUnits(machine):
			return fmt.Sprintf(`machine %s has the agent of release %s, which cannot pass standard input on; run "muster upgrade-model -m %s" first`,
				target.machine, machine.Agent.Version, model.Name), nil
		}
	}
	return "", nil
}
