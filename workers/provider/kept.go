package provider

import (
	"context"
	stderrors "errors"

	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// noteKept records the keep marks that the records know nothing of. A release
// would spare those instances anyway, but until then muster would promise to wipe them.
func noteKept(ctx context.Context, leader Leader, listed []plugins.Instance) error {
	var unrecorded []plugins.Claim
	err := leader.Store().View(ctx, func(r store.Reader) error {
		if recordable, err := r.HasFormat(2); err != nil || !recordable {
			return err
		}
		for _, instance := range listed {
			mark := instance.Mark
			if !mark.Keep {
				continue
			}
			p, err := r.Provisioning(domain.MachineKey{Model: domain.ModelUUID(mark.Model), ID: domain.MachineID(mark.Machine)})
			if err != nil {
				return err
			}
			if current, found := p.Current(); found && current.KeptBy(mark) && current.Phase.Open() && !p.Machine.KeepInstance {
				unrecorded = append(unrecorded, mark.Claim)
			}
		}
		return nil
	})
	for _, claim := range unrecorded {
		_, recordErr := store.Do(ctx, leader, store.NoteKept{Claim: claim})
		err = stderrors.Join(err, recordErr)
	}
	return err
}
