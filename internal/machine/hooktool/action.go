package hooktool

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/juju/errors"
	"github.com/spf13/pflag"

	"github.com/muster-ha/muster/internal/core/actionvalues"
	"github.com/muster-ha/muster/internal/core/domain"
)

const (
	errNotAnAction  = errors.ConstError("not running an action")
	errRebootInTask = errors.ConstError("juju-reboot is not supported when running an action")
)

// reservedResults are the keys under which a task's own output is shown.
var reservedResults = []string{"stdout", "stderr", "stdout-encoding", "stderr-encoding"}

// Task is one run of an action, and what its tools have set.
type Task struct {
	ID     domain.TaskID
	Action string
	Params actionvalues.Values
	// Log records a message on the controllers. Positions count from 0.
	Log func(ctx context.Context, position int, text string) error

	// logging keeps messages in order. Log waits for the controllers, so the other tools do not share it.
	logging sync.Mutex
	logged  int

	mu      sync.Mutex
	results actionvalues.JSON
	failure string
}

// Outcome returns what action-set was given, and the message of action-fail, which is "" if that was not called.
func (t *Task) Outcome() (results actionvalues.JSON, failure string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.results, t.failure
}

// inTask defines a tool that works only in an action.
func inTask(act func(context.Context, *Task, []string) (any, error)) func(*Context, *pflag.FlagSet) action {
	return func(c *Context, _ *pflag.FlagSet) action {
		return func(ctx context.Context, args []string, _ Files) (any, error) {
			if c.config.Task == nil {
				return nil, errNotAnAction
			}
			return act(ctx, c.config.Task, args)
		}
	}
}

func actionGet(_ context.Context, task *Task, args []string) (any, error) {
	if first(args) == "" {
		return task.Params, nil
	}
	return actionvalues.Get(task.Params, args[0]), nil
}

func actionSet(_ context.Context, task *Task, args []string) (any, error) {
	task.mu.Lock()
	defer task.mu.Unlock()
	// A copy, so that a call which fails sets nothing.
	results, err := task.results.Decode()
	if err != nil {
		return nil, err
	}
	for _, arg := range args {
		key, value, isPair := strings.Cut(arg, "=")
		if !isPair {
			return nil, usagef("argument %.60q must be of the form key.key...=value", arg)
		}
		for part := range strings.SplitSeq(key, ".") {
			if !actionvalues.IsName(part) {
				return nil, usagef("key %.60q must have only %s", part, actionvalues.NameRule)
			}
		}
		if top, _, _ := strings.Cut(key, "."); slices.Contains(reservedResults, top) {
			return nil, usagef("cannot set reserved action key %q", top)
		}
		if err := actionvalues.Set(results, key, value); err != nil {
			return nil, usageError{err}
		}
	}
	encoded, err := actionvalues.Encode(results)
	if err != nil {
		return nil, err
	}
	if len(encoded) > domain.MaxActionResults {
		return nil, errors.Errorf("the action's results would take %d bytes as JSON, and the limit is %d; write them to a file instead", len(encoded), domain.MaxActionResults)
	}
	task.results = encoded
	return nil, nil
}

// actionLog does not fail past its limits, since ops would then end the action for the sake of a message.
func actionLog(ctx context.Context, task *Task, args []string) (any, error) {
	if len(args) == 0 {
		return nil, usagef("no message specified")
	}
	task.logging.Lock()
	defer task.logging.Unlock()
	text := clipMessage(strings.Join(args, " "))
	if task.logged > domain.MaxTaskMessages {
		return nil, nil
	} else if task.logged == domain.MaxTaskMessages {
		text = fmt.Sprintf("[the action has logged %d messages, which is the limit; the rest are dropped]", domain.MaxTaskMessages)
	}
	if err := task.Log(ctx, task.logged, text); err != nil {
		return nil, errors.Annotate(err, "cannot log the message")
	}
	task.logged++
	return nil, nil
}

func actionFail(_ context.Context, task *Task, args []string) (any, error) {
	task.mu.Lock()
	defer task.mu.Unlock()
	task.failure = clipMessage(cmp.Or(first(args), "the action failed, and gave no reason"))
	return nil, nil
}

func clipMessage(text string) string {
	if len(text) <= domain.MaxTaskMessage {
		return Clip(text, domain.MaxTaskMessage)
	}
	note := fmt.Sprintf(" [cut at the limit of %d bytes]", domain.MaxTaskMessage)
	return Clip(text, domain.MaxTaskMessage-len(note)) + note
}
