package hooktool

import (
	"context"
	"maps"
	"sync"

	"github.com/juju/errors"
	"github.com/spf13/pflag"

	"github.com/muster-ha/muster/internal/core/domain"
)

// unitState is what state-set keeps. Both maps are nil until a tool needs them.
type unitState struct {
	mu          sync.Mutex
	before, now map[string]string
}

// withState calls use with the state loaded and locked.
func (c *Context) withState(ctx context.Context, use func(*unitState) (any, error)) (any, error) {
	c.state.mu.Lock()
	defer c.state.mu.Unlock()
	if c.state.now == nil {
		stored, err := c.config.Unit.State(ctx)
		if err != nil {
			return nil, errors.Annotate(err, "cannot read the unit's state")
		}
		c.state.before, c.state.now = stored, copyOf(stored)
	}
	return use(&c.state)
}

func stateGet(c *Context, flags *pflag.FlagSet) action {
	strict := flags.Bool("strict", false, "Fail if the key is not set")
	return func(ctx context.Context, args []string, _ Files) (any, error) {
		return c.withState(ctx, func(state *unitState) (any, error) {
			key := first(args)
			if wantsAll(key) {
				return copyOf(state.now), nil
			}
			value, isSet := state.now[key]
			if !isSet && *strict {
				return nil, errors.NotFoundf("%q", key)
			}
			return value, nil
		})
	}
}

func stateSet(c *Context, flags *pflag.FlagSet) action {
	path := flags.String("file", "", "Read keys and values from this YAML or JSON file, or from standard input for -. Arguments override it")
	return func(ctx context.Context, args []string, files Files) (any, error) {
		given, err := parseSettings(args)
		if err != nil {
			return nil, err
		}
		var read map[string]string
		if *path != "" {
			if read, err = readSettings(files, *path); err != nil {
				return nil, err
			}
		}
		return c.withState(ctx, func(state *unitState) (any, error) {
			next := copyOf(state.now)
			maps.Copy(next, read)
			maps.Copy(next, given)
			if err := checkSize("the unit's state", next, domain.MaxUnitState); err != nil {
				return nil, err
			}
			state.now = next
			return nil, nil
		})
	}
}

func stateDelete(c *Context, _ *pflag.FlagSet) action {
	return func(ctx context.Context, args []string, _ Files) (any, error) {
		if len(args) == 0 {
			return nil, usagef("no key specified")
		}
		return c.withState(ctx, func(state *unitState) (any, error) {
			delete(state.now, args[0])
			return nil, nil
		})
	}
}
