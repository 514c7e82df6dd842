// Package wait follows a committed change to its end, for --wait, and waits
// for any condition, for wait-for.
//
// The watch only says when to look. What is seen is judged by pure functions
// of the controller's ordinary answers, so a missed event or a failover loses
// nothing.
package wait

import (
	"cmp"
	"context"
	stderrors "errors"
	"sync"
	"time"

	"connectrpc.com/connect"
	"github.com/juju/clock"
	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/client/cli/command"
)

const (
	defaultTimeout = time.Hour
	// recheck is the longest time between checks. It catches what the watch does not report, such as an agent going down.
	recheck = time.Second
	// minPause keeps a stream of changes from becoming a busy loop.
	minPause = 20 * time.Millisecond
	// minUnitPause is minPause for units, each of which changes at every hook. A check costs the controllers a raft barrier.
	minUnitPause = 250 * time.Millisecond
	reopenPause  = 250 * time.Millisecond
	// stallTimeout gives a controller that is down the time to restart.
	stallTimeout = 20 * time.Second
)

// Options are a command's --wait and --timeout.
type Options struct {
	env     *command.Env
	cmd     *cobra.Command
	enabled bool
	timeout time.Duration
	// defaultTimeout is the default of --timeout.
	defaultTimeout time.Duration
}

// Flags gives a command --wait and --timeout. until completes "wait until".
func Flags(env *command.Env, cmd *cobra.Command, until string) *Options {
	options := &Options{env: env, cmd: cmd, defaultTimeout: defaultTimeout}
	cmd.Flags().BoolVar(&options.enabled, "wait", false, "wait until "+until)
	cmd.Flags().DurationVar(&options.timeout, "timeout", defaultTimeout, "how long --wait waits")
	return options
}

// Always gives --timeout to a command that waits without being asked to.
func Always(env *command.Env, cmd *cobra.Command, timeout time.Duration) *Options {
	options := &Options{env: env, cmd: cmd, enabled: true, defaultTimeout: timeout}
	cmd.Flags().DurationVarP(&options.timeout, "timeout", "t", timeout, "how long to wait")
	return options
}

// Enabled reports whether --wait was given.
func (o *Options) Enabled() bool { return o.enabled }

// TakeZeroForDefault lets --timeout 0 stand for the default.
func (o *Options) TakeZeroForDefault() { o.timeout = cmp.Or(o.timeout, o.defaultTimeout) }

// Validate refuses flags that contradict each other.
func (o *Options) Validate(dryRun bool) error {
	switch {
	case o.timeout <= 0:
		return command.Usagef("--timeout must be more than zero")
	case !o.enabled && o.cmd.Flags().Changed("timeout"):
		return command.Usagef("--timeout needs --wait")
	case o.enabled && dryRun:
		return command.Usagef("--wait cannot be used with --dry-run")
	}
	return nil
}

// Goal is a state to wait for.
type Goal struct {
	// Watch names the machines whose changes prompt a new check. It may be nil.
	Watch *musterv1.WatchMachinesRequest
	// WatchUnits names the model whose applications' and units' changes do. It may be nil.
	WatchUnits *musterv1.WatchApplicationsRequest
	// Check asks the controller and judges its answer.
	Check func(context.Context, *command.Conn) (Verdict, error)
}

// Follow shows progress until the goal is reached, is lost or times out.
// Without --wait it does nothing.
func (o *Options) Follow(ctx context.Context, conn *command.Conn, goal Goal) error {
	if !o.enabled {
		return nil
	}
	bounded, cancel := context.WithTimeout(ctx, o.timeout)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer cancel()
	changed := make(chan struct{}, 1)
	shortestPause := minPause
	if goal.Watch != nil {
		watcher.Go(func() { watch(bounded, o.env, conn.Machines().WatchMachines, goal.Watch, changed) })
	}
	if goal.WatchUnits != nil {
		shortestPause = minUnitPause
		watcher.Go(func() { watch(bounded, o.env, conn.Applications().WatchApplications, goal.WatchUnits, changed) })
	}

	progress := o.env.StartProgress()
	defer progress.Close()
	follower := follower{env: o.env, progress: progress}
	for bounded.Err() == nil {
		began := time.Now()
		verdict, err := goal.Check(bounded, conn)
		if err != nil && bounded.Err() != nil {
			break
		}
		if over, err := follower.observe(verdict, err, time.Now()); over {
			progress.Close()
			for _, line := range verdict.Evidence {
				o.env.Noticef("%s", line)
			}
			return err
		}
		// Resting as long as an answer took keeps a wait for many machines from overloading the controller.
		command.Pause(bounded, min(max(shortestPause, time.Since(began)), recheck))
		if loop.Pause(bounded, clock.WallClock, recheck, changed) != nil {
			break
		}
	}
	if ctx.Err() != nil {
		return errors.New(`interrupted; the change goes on, and "muster status" shows its progress`)
	}
	return errors.Errorf("timed out after %s: %s", o.timeout, follower.outstanding())
}

// watch signals each change, reopening the stream until ctx ends.
func watch[Request, Response any](
	ctx context.Context, env *command.Env,
	open func(context.Context, *Request) (*connect.ServerStreamForClient[Response], error), request *Request, changed chan<- struct{},
) {
	for ctx.Err() == nil {
		stream, err := open(ctx, request)
		if err == nil {
			for stream.Receive() {
				select {
				case changed <- struct{}{}:
				default:
				}
			}
			err = stderrors.Join(stream.Err(), stream.Close())
		}
		env.Logger().Debug("watch ended", "error", err)
		command.Pause(ctx, reopenPause)
	}
}

// follower remembers what a wait has seen so far.
type follower struct {
	env      *command.Env
	progress *command.Progress

	last         Verdict
	lastError    string
	stalledSince time.Time
}

// observe takes in one check, and says whether the wait is over and how.
func (f *follower) observe(verdict Verdict, err error, now time.Time) (bool, error) {
	if err != nil {
		if isRefusal(err) {
			return true, err
		}
		if f.lastError == "" {
			f.env.Infof("%s; still waiting", command.Message(err))
		}
		f.lastError, f.stalledSince = command.Message(err), time.Time{}
		return false, nil
	}
	f.last, f.lastError = verdict, ""
	for _, subject := range verdict.Subjects {
		if subject.State == Waiting {
			f.progress.Set(subject.Name, subject.Text)
		} else {
			f.progress.Done(subject.Name, subject.Text)
		}
	}
	switch {
	case verdict.has(Failed):
		return true, errors.New(verdict.list(Failed))
	case !verdict.has(Waiting):
		return true, nil
	case verdict.Stalled == "":
		f.stalledSince = time.Time{}
	case f.stalledSince.IsZero():
		f.stalledSince = now
	case now.Sub(f.stalledSince) >= stallTimeout:
		return true, errors.New(verdict.Stalled)
	}
	return false, nil
}

func (f *follower) outstanding() string {
	waiting := f.last.list(Waiting)
	switch {
	case f.lastError != "" && waiting != "":
		return f.lastError + "; before that, " + waiting
	case f.lastError != "":
		return f.lastError
	case waiting != "":
		return waiting
	default:
		return "the controller had not answered yet"
	}
}

// isRefusal tells an answer that asking again will not change from the faults
// of a failover.
func isRefusal(err error) bool {
	return apierror.IsAny(err, errors.NotFound, errors.NotValid, errors.Forbidden, errors.Unauthorized, errors.NotImplemented)
}
