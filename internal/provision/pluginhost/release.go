package pluginhost

import (
	"context"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/plugins"
)

// Release is [plugins.Provider.Release], and spares an instance that is marked to
// be kept. For a provider that does not see to that itself, it reads the mark first.
func (h *Host) Release(ctx context.Context, id plugins.InstanceID, mark plugins.Mark) (plugins.ReleaseProgress, error) {
	info, err := h.Info(ctx)
	if err != nil {
		return plugins.ReleaseProgress{}, err
	}
	// The client never asks a provider that is no Adopter to release an adopted instance.
	neverSent := !info.Abilities.Adopt && mark.Tenure == plugins.Adopted
	if !info.Site.SparesKept && !neverSent {
		switch borne, held, err := h.readMark(ctx, info, id, mark.Claim); {
		case plugins.KindOf(err) == plugins.Transient:
			// An error would say that a release may be on its way.
			return plugins.ReleaseProgress{Message: "reading its mark: " + err.Error()}, nil
		case err != nil:
			return plugins.ReleaseProgress{}, err
		case !held && !info.Abilities.Inspect:
			// This is what Release would say. If the lookup was wrong, Release might
			// instead wipe an instance whose mark nobody has read.
			return plugins.ReleaseProgress{Done: true}, nil
		case plugins.Spares(borne, mark), info.Abilities.Adopt && borne.Keep:
			return plugins.ReleaseProgress{Done: true, Kept: true}, nil
		}
	}
	return ask(ctx, h, "release", func(c *plugins.Client) (plugins.ReleaseProgress, error) { return c.Release(ctx, id, mark) })
}

// readMark returns the mark on an instance, if the cloud shows that the claim holds it.
func (h *Host) readMark(ctx context.Context, info Info, id plugins.InstanceID, claim plugins.Claim) (borne plugins.Mark, held bool, err error) {
	if info.Abilities.Inspect {
		instance, err := h.Inspect(ctx, id, claim)
		if plugins.KindOf(err) == plugins.NotFound {
			return borne, false, nil
		}
		return instance.Mark, err == nil, err
	}
	found, err := h.Lookup(ctx, plugins.LookupRequest{Claim: claim, Candidate: plugins.Candidate{ID: string(id)}})
	instance, held := lists.Find(found, func(i plugins.Instance) bool { return i.ID == id })
	return instance.Mark, held, err
}
