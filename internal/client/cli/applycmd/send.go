package applycmd

import (
	"context"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/applyfile"
	"github.com/muster-ha/muster/internal/client/cli/bundlecmd"
	"github.com/muster-ha/muster/internal/client/cli/command"
)

// send makes the call that a file needs. One that has only the keys of release
// 0.1.0 goes to a method that a controller of any release can answer.
func (c *apply) send(ctx context.Context, conn *command.Conn, file applyfile.File, request *musterv1.DeployBundleRequest) (*musterv1.DeployBundleResponse, error) {
	if file.Bundle != nil {
		return bundlecmd.Send(ctx, c.env, conn, request)
	}
	method := conn.Declarations().Apply
	if c.dryRun {
		method = conn.Declarations().PlanApply
	} else if file.NeedsFormat2() {
		method = conn.Declarations().ApplyFleet
	}
	response, err := command.Call(ctx, method, request.GetDeclaration())
	switch {
	case !errors.Is(err, errors.NotImplemented):
	case file.NeedsFormat2():
		err = errors.New(`the file has keys that this controller is too old for; nothing was changed. Run "muster upgrade-controller" first`)
	case c.dryRun:
		c.env.Warnf(`this controller is too old to check capacity; "muster upgrade-controller" adds that`)
		response, err = command.Call(ctx, conn.Declarations().Apply, request.GetDeclaration())
	}
	return &musterv1.DeployBundleResponse{Declaration: response}, err
}
