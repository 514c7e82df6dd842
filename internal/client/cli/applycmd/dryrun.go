package applycmd

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/applyfile"
	"github.com/muster-ha/muster/internal/client/cli/bundlecmd"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
)

// driftStatus is the exit status of --fail-on-drift. Errors have 1, and bad usage 2.
const driftStatus = 3

// maxReasons bounds what is said of one group that is short of nodes.
const maxReasons = 3

// shortage is the machines of one group that would wait for a node.
type shortage struct {
	Label       string   `json:"label,omitempty" yaml:"label,omitempty"`
	Controllers bool     `json:"controllers,omitempty" yaml:"controllers,omitempty"`
	Needed      int      `json:"needed" yaml:"needed"`
	Short       int      `json:"short" yaml:"short"`
	Machines    []string `json:"machines" yaml:"machines"`
	Reasons     []string `json:"reasons" yaml:"reasons"`
}

func shortageOf(s *musterv1.Shortage) shortage {
	return shortage{
		Label: s.GetLabel(), Controllers: s.GetControllers(), Needed: int(s.GetNeeded()), Short: len(s.GetMachines()),
		Machines: s.GetMachines(), Reasons: s.GetReasons(),
	}
}

func (s shortage) String() string {
	subject := s.Label + " is"
	if s.Controllers {
		subject = "the controllers are"
	} else if s.Label == "" {
		subject = "the units' own machines are"
	}
	return fmt.Sprintf("%s short by %d (of %d needed)", subject, s.Short, s.Needed)
}

// withholdApplications takes the applications out of the file of a user who may only
// read, and so may not upload their charms. It returns how the model lacks them.
func (c *apply) withholdApplications(ctx context.Context, conn *command.Conn, file *applyfile.File) (unmet []string, _ error) {
	probe, err := command.Call(ctx, conn.Declarations().PlanApply, &musterv1.ApplyRequest{Model: conn.Model})
	if errors.Is(err, errors.NotImplemented) {
		return nil, nil
	} else if err != nil || !probe.GetReadOnly() {
		return nil, err
	}
	c.env.Infof("you may only read the model, so its applications are compared and not planned, and capacity is checked only for the file's machines")
	unmet, err = bundlecmd.Unmet(ctx, c.env, conn, *file)
	file.Bundle = nil
	return unmet, err
}

// endDryRun reports a plan, and fails if the cloud lacks the nodes for it.
func (c *apply) endDryRun(response *musterv1.DeployBundleResponse, result outcome) error {
	declared := response.GetDeclaration()
	result.Drift = result.Changed || len(result.Unmet)+len(response.GetWarnings()) > 0 ||
		slices.ContainsFunc(result.Machines, func(m machineEntry) bool { return m.Action == surplus || m.Note != "" })
	if err := c.report(declared, result); err != nil {
		return err
	}
	for _, short := range result.Shortages {
		c.env.Warnf("%s: %s", short, lists.Abridge(short.Reasons, "; ", maxReasons))
	}
	if slices.ContainsFunc(result.Prospects, func(p describe.Prospect) bool { return p.Node == "" && p.Shortfall == "" }) {
		c.env.Infof("the cloud would create some instances; not every cloud can say beforehand how many it has room for")
	}
	switch failure := declared.GetCapacity().GetFailure(); {
	case failure != "":
		return errors.Errorf("cannot check capacity: %s", failure)
	case len(result.Shortages) > 0:
		return errors.Errorf("not enough nodes: %s. Those machines would wait; free some nodes, or change the file",
			strings.Join(lists.Map(result.Shortages, shortage.String), ", "))
	case c.failOnDrift && result.Drift:
		c.env.Infof("model %s differs from the file", result.Model)
		return command.ExitWith(driftStatus)
	}
	return nil
}
