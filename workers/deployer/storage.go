package deployer

import (
	"context"

	"github.com/muster-ha/muster/internal/core/domain"
)

// followDestroyOrders remembers which units' storage is to be destroyed, and destroys that of
// any which has since gone without its teardown. Those units' workers must have stopped.
func (w *Worker) followDestroyOrders(ctx context.Context, roster units) error {
	files := w.config.Host.Files
	orders, err := files.DestroyOrders()
	if err != nil {
		return err
	}
	for name, application := range orders {
		switch entry := roster[name]; {
		case entry.Application != application:
			w.destroyStorage(ctx, name, application)
		case entry.DestroyStorage:
			continue
		}
		// The order has been followed, or a restore has taken it back.
		if err := files.Unit(name).DropDestroyOrder(); err != nil {
			return err
		}
	}
	for name, entry := range roster {
		if entry.DestroyStorage && orders[name] != entry.Application {
			if err := files.Unit(name).SaveDestroyOrder(entry.Application); err != nil {
				return err
			}
		}
	}
	return nil
}

// destroyStorage tries once, since the record that says where the storage is will be set aside next.
func (w *Worker) destroyStorage(ctx context.Context, name domain.UnitName, application domain.ApplicationUUID) {
	files := w.config.Host.Files.Unit(name)
	record, err := files.Load()
	if err == nil && record.Application == application {
		err = files.DestroyStorage(ctx, record, w.config.Logger.With("name", name))
	}
	if err != nil {
		w.config.Logger.WarnContext(ctx, "cannot delete the storage of a unit that has gone; delete it by hand", "name", name, "error", err)
	}
}
