package manifolds

import (
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/juju/clock"
	"github.com/juju/worker/v4"
	"github.com/juju/worker/v4/dependency"
)

type startFunc func(ctx context.Context, in inputs) (worker.Worker, error)

// inputs is what a start function may use. Every input is running, and every
// flag among them is set.
type inputs struct {
	config  Config
	clock   clock.Clock
	logger  *slog.Logger
	workers map[string]worker.Worker
}

// input returns one of the manifold's inputs. Asking for one that the graph
// does not list is a bug.
func input[W worker.Worker](in inputs, name string) W {
	found, ok := in.workers[name].(W)
	if !ok {
		panic(fmt.Sprintf("%q is not an input of type %T", name, found))
	}
	return found
}

func manifold(config Config, name string, start startFunc, inputNames []string) dependency.Manifold {
	return dependency.Manifold{
		Inputs: slices.Clone(inputNames),
		Start: func(ctx context.Context, getter dependency.Getter) (worker.Worker, error) {
			in := inputs{config: config, clock: config.Clock, logger: config.Logs.For(name), workers: map[string]worker.Worker{}}
			for _, inputName := range inputNames {
				var running worker.Worker
				if err := getter.Get(inputName, &running); err != nil {
					return nil, err
				}
				if flag, isFlag := running.(interface{ IsSet() bool }); isFlag && !flag.IsSet() {
					return nil, dependency.ErrMissing
				}
				in.workers[inputName] = running
			}
			started, err := start(ctx, in)
			if err != nil {
				return nil, err
			}
			return started, nil
		},
		Output: func(running worker.Worker, out any) error {
			*out.(*worker.Worker) = running
			return nil
		},
	}
}
