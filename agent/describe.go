package agent

import (
	"context"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/version"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
)

const describeTimeout = 2 * time.Minute

// describePlugins fills in what a release's plugins say of themselves. The client
// that sent them may not be able to run them.
func describePlugins(ctx context.Context, dir agentconfig.Dir, release *domain.Release) error {
	ctx, cancel := context.WithTimeout(ctx, describeTimeout)
	defer cancel()
	for _, binary := range release.Binaries {
		if binary.Name == domain.AgentBinary || binary.Arch != version.Arch() {
			continue
		}
		description, err := pluginhost.Describe(ctx, dir.Blobs().Path(binary.SHA256), string(binary.SHA256))
		if err != nil {
			return errors.Annotatef(err, "%s of release %s", binary.Name, release.Version)
		}
		release.Descriptions = append(release.Descriptions, description)
	}
	return nil
}
