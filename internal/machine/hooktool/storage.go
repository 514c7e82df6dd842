package hooktool

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/juju/errors"
	"github.com/spf13/pflag"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
)

// StorageKind is the kind of all storage that muster supplies.
const StorageKind = "filesystem"

// attached reports whether an instance is ready for use: from its storage-attached hook to its storage-detaching hook.
func (c *Context) attached(id domain.StorageID) bool {
	return id == c.config.Hook.Storage || slices.Contains(c.config.Assignment.Unit.Progress.Storage, id)
}

func storageList(c *Context, _ *pflag.FlagSet) action {
	return func(_ context.Context, args []string, _ Files) (any, error) {
		name, ids := first(args), []string{}
		for _, id := range c.config.Assignment.Unit.Storage {
			if c.attached(id) && (name == "" || id.Name() == name) {
				ids = append(ids, string(id))
			}
		}
		return ids, nil
	}
}

func storageGet(c *Context, flags *pflag.FlagSet) action {
	id := flags.StringP("s", "s", string(c.config.Hook.Storage), "The id of the instance")
	return func(_ context.Context, args []string, _ Files) (any, error) {
		if *id == "" {
			return nil, usagef("no storage instance specified")
		}
		if !c.attached(domain.StorageID(*id)) {
			return nil, usagef("invalid value %q for option -s: storage not found", *id)
		}
		values := map[string]string{"kind": StorageKind, "location": c.config.Unit.StorageLocation(domain.StorageID(*id))}
		key := first(args)
		if key == "" {
			return values, nil
		}
		if value, known := values[key]; known {
			return value, nil
		}
		return nil, errors.Errorf("invalid storage attribute %q; use kind or location", key)
	}
}

func storageAdd(c *Context, _ *pflag.FlagSet) action {
	return func(_ context.Context, args []string, _ Files) (any, error) {
		if len(args) == 0 {
			return nil, usagef("storage-add needs a name and a count, such as data=1")
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		added := maps.Clone(c.addedStorage)
		for _, arg := range args {
			name, count, err := parseStorageCount(arg)
			if err != nil {
				return nil, err
			}
			added[name] += count
		}
		if err := c.checkStorage(added); err != nil {
			return nil, errors.Annotate(err, "cannot add storage")
		}
		c.addedStorage = added
		return nil, nil
	}
}

func parseStorageCount(arg string) (name string, count int, err error) {
	name, text, hasCount := strings.Cut(arg, "=")
	if !hasCount {
		return name, 1, nil
	}
	if count, err = strconv.Atoi(text); err != nil || count < 1 || count > domain.MaxUnitStorage {
		return "", 0, usagef("only a count from 1 to %d can be specified for %q, not %q", domain.MaxUnitStorage, name, text)
	}
	return name, count, nil
}

// checkStorage says why the unit cannot have these instances besides its own.
func (c *Context) checkStorage(added map[string]int) error {
	total := len(c.config.Assignment.Unit.Storage)
	for _, name := range slices.Sorted(maps.Keys(added)) {
		spec, declared := c.config.Assignment.Definition.Storage[name]
		have := lists.Filter(c.config.Assignment.Unit.Storage, func(id domain.StorageID) bool { return id.Name() == name })
		switch count := len(have) + added[name]; {
		case !declared:
			return errors.Errorf("the charm's metadata declares no storage %q", name)
		case spec.Block:
			return errors.Errorf("%q is block storage, which muster cannot supply", name)
		case spec.Max >= 0 && count > spec.Max:
			return errors.Errorf("the unit would have %d instances of %q, and the charm allows %d", count, name, spec.Max)
		}
		total += added[name]
	}
	if total > domain.MaxUnitStorage {
		return errors.Errorf("the unit would have %d instances, and the limit is %d", total, domain.MaxUnitStorage)
	}
	return nil
}
