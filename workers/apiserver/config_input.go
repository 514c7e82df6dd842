package apiserver

import (
	"context"

	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
)

// prepareConfig readies validated values to be stored: it gives spaces the
// cloud's spelling, in place, and refuses what some controller could not read.
func (s *server) prepareConfig(ctx context.Context, cloud domain.Cloud, values config.Values) error {
	if key, found := values.KeyNeedingFormat2(); found {
		ready, err := store.Read(ctx, s.store, func(r store.Reader) (bool, error) { return r.HasFormat(2) })
		if err != nil {
			return err
		}
		if !ready {
			return domain.Conflictf("release 0.1.0 cannot read this value of %s; set it once upgrade-controller has finished on every controller", key)
		}
	}
	return cloud.SpaceNames().ResolveConfig(values)
}
