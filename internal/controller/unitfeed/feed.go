package unitfeed

import (
	"crypto/sha256"
	"slices"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/storedjson"
)

type digest = [sha256.Size]byte

// Feed remembers what one stream has been sent. A controller has thousands, so
// it keeps only digests. The zero value is that of a new stream.
type Feed struct {
	begun       bool
	environment digest
	units       map[domain.UnitName]digest
	// relations is in order of id.
	relations []sentRelation
}

// HasUnits reports whether the agent has been told of a unit that it still has.
func (f *Feed) HasUnits() bool { return len(f.units) > 0 }

// Next takes all of a machine's units. It returns the update that brings the stream
// up to date, which it then counts as sent, or nil if there is nothing new.
func (f *Feed) Next(model Model, units []domain.UnitContext, records Records) (*musterv1.UnitsUpdate, error) {
	update, next := &musterv1.UnitsUpdate{Complete: !f.begun}, Feed{begun: true}
	if len(units) > 0 {
		encoded, err := storedjson.Marshal(model.Environment(units[0].Machine.Key.ID, units[0].Instance))
		if err != nil {
			return nil, errors.Annotate(err, "encoding the hooks' environment")
		}
		if next.environment = sha256.Sum256(encoded); next.environment != f.environment {
			update.Environment = encoded
		}
		update.Changed, next.units = map[string][]byte{}, map[domain.UnitName]digest{}
	}
	for _, unit := range units {
		name := unit.Unit.Key.Name
		encoded, err := storedjson.Marshal(model.Assignment(unit))
		if err != nil {
			return nil, errors.Annotatef(err, "encoding unit %s", name)
		}
		if next.units[name] = sha256.Sum256(encoded); next.units[name] != f.units[name] {
			update.Changed[string(name)] = encoded
		}
	}
	for name := range f.units {
		if _, kept := next.units[name]; !kept {
			update.Removed = append(update.Removed, string(name))
		}
	}
	slices.Sort(update.Removed)
	var err error
	if next.relations, err = f.nextRelations(records, units, update); err != nil {
		return nil, err
	}
	*f = next
	if !update.Complete && len(update.Environment)+len(update.Changed)+len(update.Removed)+len(update.Relations)+len(update.RemovedRelations) == 0 {
		return nil, nil
	}
	return update, nil
}
