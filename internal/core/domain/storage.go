package domain

import (
	"maps"
	"slices"
	"strconv"

	"github.com/muster-ha/muster/internal/base/suggest"
	"github.com/muster-ha/muster/internal/core/charm"
)

// NewStorageID names an instance of storage.
func NewStorageID(name string, number int) StorageID {
	return StorageID(name + "/" + strconv.Itoa(number))
}

// StorageCount returns how many instances of one kind of storage the unit has.
func (u Unit) StorageCount(name string) (count int) {
	for _, id := range u.Storage {
		if id.Name() == name {
			count++
		}
	}
	return count
}

// StorageCounts returns how many instances of each kind a new unit gets: as given,
// or else the nearest to the earlier count that the charm allows.
func StorageCounts(definition charm.Definition, earlier, given map[string]int) (map[string]int, error) {
	counts := map[string]int{}
	for name, spec := range definition.Storage {
		counts[name] = max(earlier[name], spec.Min)
		if spec.Block {
			counts[name] = spec.Min
		} else if spec.Max >= 0 {
			counts[name] = min(counts[name], spec.Max)
		}
	}
	maps.Copy(counts, given)
	total := 0
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		if err := CheckStorageCount(definition, name, counts[name]); err != nil {
			return nil, err
		}
		if counts[name] > MaxUnitStorage-total {
			return nil, NotValidf("a unit may have up to %d instances of storage", MaxUnitStorage)
		}
		total += counts[name]
	}
	maps.DeleteFunc(counts, func(_ string, count int) bool { return count == 0 })
	return counts, nil
}

// CheckStorageCount refuses a number of instances that a unit of the charm cannot have.
func CheckStorageCount(definition charm.Definition, name string, count int) error {
	switch spec, declared := definition.Storage[name]; {
	case !declared:
		return NotValidf("charm %q has no storage %.100q%s", definition.Name, name, suggest.Alternatives(name, slices.Sorted(maps.Keys(definition.Storage))))
	case spec.Block && count > 0:
		return NotValidf("storage %q of charm %q is block storage, and muster supplies only filesystem storage", name, definition.Name)
	case count < spec.Min:
		return NotValidf("charm %q needs at least %d of storage %q, not %d", definition.Name, spec.Min, name, count)
	case spec.Max >= 0 && count > spec.Max:
		return NotValidf("charm %q takes at most %d of storage %q, not %d", definition.Name, spec.Max, name, count)
	}
	return nil
}

// CheckStorageKept refuses a new charm under which a unit would lose storage that it has.
func CheckStorageKept(unit Unit, next charm.Definition) error {
	for _, id := range unit.Storage {
		var fault string
		switch spec, declared := next.Storage[id.Name()]; {
		case !declared:
			fault = "does not declare it"
		case spec.Block:
			fault = "makes it block storage"
		case spec.Max >= 0 && unit.StorageCount(id.Name()) > spec.Max:
			fault = "takes at most " + strconv.Itoa(spec.Max) + " of its kind"
		default:
			continue
		}
		return Conflictf("unit %s has storage %s, and the new charm %s; deploy that as another application", unit.Key.Name, id, fault)
	}
	return nil
}
