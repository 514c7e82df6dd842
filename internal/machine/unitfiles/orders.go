package unitfiles

import (
	"os"

	"github.com/muster-ha/muster/internal/base/atomicfile"
	"github.com/muster-ha/muster/internal/core/domain"
)

// An order is the operator's --destroy-storage for one unit, kept in case the unit goes without its
// teardown. It is a file of its own, since the unit's record cannot be written while a hook hangs.

// DestroyOrders returns the units that have an order, each with the application that it was of.
func (r Root) DestroyOrders() (map[domain.UnitName]domain.ApplicationUUID, error) {
	names, err := r.unitsIn(ordersDir)
	if err != nil {
		return nil, err
	}
	orders := map[domain.UnitName]domain.ApplicationUUID{}
	for _, name := range names {
		application, err := os.ReadFile(r.Unit(name).order())
		if err != nil {
			return nil, err
		}
		orders[name] = domain.ApplicationUUID(application)
	}
	return orders, nil
}

// SaveDestroyOrder records an order, durably.
func (u Unit) SaveDestroyOrder(application domain.ApplicationUUID) error {
	if err := MakeOpenDir(u.root.path(ordersDir)); err != nil {
		return err
	}
	return atomicfile.Write(u.order(), []byte(application), 0o600)
}

// DropDestroyOrder forgets an order, durably.
func (u Unit) DropDestroyOrder() error {
	if err := os.Remove(u.order()); err != nil {
		return err
	}
	return atomicfile.SyncDir(u.root.path(ordersDir))
}

func (u Unit) order() string { return u.root.path(ordersDir, u.name.Tag()) }
