package identity

import (
	"context"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

const downloadTimeout = 10 * time.Minute

// fetchBinaries gets from other controllers those binaries that this one lacks.
func (w *Worker) fetchBinaries(ctx context.Context, digests []string) error {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	stored, addedOwnBinary := w.dir.Blobs(), false
	for _, text := range digests {
		digest, err := domain.ParseDigest(text)
		if err != nil {
			return err
		}
		if !stored.Has(digest) && !addedOwnBinary {
			addedOwnBinary = true
			if _, err := stored.Adopt(w.dir.Path(plugins.AgentBinary)); err != nil {
				w.config.Logger.DebugContext(ctx, "the agent's own binary cannot be shared", "error", err)
			}
		}
		if stored.Has(digest) {
			continue
		}
		if err := stored.Download(ctx, w.config.Client, digest); err != nil {
			return errors.Annotatef(err, "fetching binary %s", digest)
		}
	}
	return nil
}
