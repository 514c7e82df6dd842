package clustercmd

import (
	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/clientstore"
)

// cloudScope is --client and -c, which say whose copy of a cloud a command is about.
// With neither, it is about the client's and the current controller's.
type cloudScope struct {
	cmd    *cobra.Command
	target *command.Target
	client bool
}

func cloudScopeFlags(env *command.Env, cmd *cobra.Command, clientUsage string) *cloudScope {
	scope := &cloudScope{cmd: cmd, target: command.ControllerFlag(env, cmd)}
	cmd.Flags().BoolVar(&scope.client, "client", false, clientUsage)
	return scope
}

func (s *cloudScope) namesController() bool { return s.cmd.Flags().Changed("controller") }
func (s *cloudScope) includesClient() bool  { return s.client || !s.namesController() }

// controller returns the controller in scope, or nil. One that -c names must be on the cloud.
func (s *cloudScope) controller(cloud string) (*clientstore.Controller, error) {
	if s.client && !s.namesController() {
		return nil, nil
	}
	record, _, err := s.target.Resolve()
	switch {
	case err == nil && record.Cloud == cloud:
		return &record, nil
	case !s.namesController():
		return nil, nil
	case err != nil:
		return nil, err
	default:
		return nil, errors.Errorf("controller %q is on cloud %q, not %q", record.Name, record.Cloud, cloud)
	}
}
