package agent

import (
	"context"

	"github.com/muster-ha/muster/internal/machine/agentconfig"
	"github.com/muster-ha/muster/internal/recovery/redirect"
)

// Redirect points an agent, running or not, at a controller that answers at
// address, which it returns with its port.
func Redirect(ctx context.Context, dataDir, address string) (string, error) {
	dir := agentconfig.Dir(dataDir)
	live, err := openConfig(dir)
	if err != nil {
		return "", err
	}
	config := live.Get()
	if address, err = redirect.ParseAddress(address, config.APIAddresses); err != nil {
		return "", err
	}
	// A machine that has yet to join has no generation.
	self, _ := config.Identity()
	if _, err := redirect.GenerationAtLeast(ctx, config.CACert, address, self.Generation); err != nil {
		return "", err
	}
	return address, dir.LeaveRedirect([]string{address})
}
