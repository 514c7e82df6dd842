// Package redirect listens, on every machine, for notice that the controllers have
// moved. It asks them beforehand which of the machine's addresses to listen on.
package redirect

import (
	"context"
	"encoding/json"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"
	"golang.org/x/sync/errgroup"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/backoff"
	"github.com/muster-ha/muster/internal/base/listen"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
	"github.com/muster-ha/muster/internal/recovery/redirect"
)

const (
	callTimeout = time.Minute
	// maxCallers is how many connections are served at once, on each address.
	maxCallers = 8
)

// fetchBackoff paces the requests for the addresses. Its Limit also follows a success.
var fetchBackoff = backoff.Policy{First: time.Second, Limit: 15 * time.Minute}

// Config is what the worker needs.
type Config struct {
	// Agent has the machine's certificate, and stores the addresses to listen on.
	Agent *agentconfig.Live
	// Client asks the controllers for those addresses.
	Client *api.Client
	// Assignment returns the latest assignment, or nil, and a channel that closes at the next.
	Assignment func() (*musterv1.AttachResponse, <-chan struct{})
	// Follow moves the agent to other controllers.
	Follow func(addresses []string) error
	// Clock times the requests for the addresses.
	Clock clock.Clock
	// Logger records the redirects that are refused.
	Logger *slog.Logger
}

// Validate returns an error if the config cannot be used.
func (c Config) Validate() error {
	switch {
	case c.Agent == nil:
		return errors.NotValidf("nil Agent")
	case c.Client == nil:
		return errors.NotValidf("nil Client")
	case c.Assignment == nil:
		return errors.NotValidf("nil Assignment")
	case c.Follow == nil:
		return errors.NotValidf("nil Follow")
	case c.Clock == nil:
		return errors.NotValidf("nil Clock")
	case c.Logger == nil:
		return errors.NotValidf("nil Logger")
	}
	return nil
}

// Worker runs on every machine.
type Worker struct {
	loop.Worker
	config Config
}

// New starts the worker.
func New(config Config) (*Worker, error) {
	if err := config.Validate(); err != nil {
		return nil, errors.Trace(err)
	}
	w := &Worker{config: config}
	return w, w.Start("redirect", func(ctx context.Context) error {
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() error { return w.learn(ctx) })
		group.Go(func() error { return w.listen(ctx) })
		return group.Wait()
	})
}

func (w *Worker) learn(ctx context.Context) error {
	for pauses := fetchBackoff.Start(w.config.Clock); ; {
		pause := pauses.Next()
		assignment, changed := w.config.Assignment()
		if assignment != nil && !assignment.GetRemoved() {
			if err := w.fetch(ctx); err != nil {
				w.config.Logger.DebugContext(ctx, "could not learn the machine's own addresses", "error", err)
			} else {
				pause = fetchBackoff.Limit
			}
		}
		if err := loop.Pause(ctx, w.config.Clock, pause, changed); err != nil {
			return err
		}
		if pause == fetchBackoff.Limit {
			pauses.Reset()
		}
	}
}

func (w *Worker) fetch(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	response, err := w.config.Client.Get(ctx, redirect.URLPath)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if err := api.ResponseError(response); err != nil {
		return err
	}
	var endpoints []netip.AddrPort
	if err := json.NewDecoder(response.Body).Decode(&endpoints); err != nil {
		return err
	}
	if len(endpoints) == 0 {
		return errors.New("the cloud has reported none yet")
	}
	return w.config.Agent.Update(func(c *agentconfig.Config) { c.RedirectAddresses = endpoints })
}

// listen serves the configured addresses, afresh whenever they change.
func (w *Worker) listen(ctx context.Context) error {
	for ctx.Err() == nil {
		endpoints := w.config.Agent.Get().RedirectAddresses
		serving, stop := context.WithCancel(ctx)
		group, serving := errgroup.WithContext(serving)
		for _, endpoint := range endpoints {
			group.Go(func() error { return w.serve(serving, endpoint) })
		}
		for serving.Err() == nil {
			current, changed := w.config.Agent.Watch()
			if !slices.Equal(current.RedirectAddresses, endpoints) {
				break
			}
			select {
			case <-changed:
			case <-serving.Done():
			}
		}
		stop()
		if err := group.Wait(); err != nil {
			return err
		}
	}
	return nil
}

func (w *Worker) serve(ctx context.Context, endpoint netip.AddrPort) error {
	listener, err := listen.TCP(ctx, endpoint)
	if err != nil {
		// Something else may have the port, and an operator can still redirect by hand.
		w.config.Logger.WarnContext(ctx, "cannot listen for redirects", "error", err)
		return nil
	}
	defer func() { _ = listener.Close() }()
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	var callers errgroup.Group
	callers.SetLimit(maxCallers)
	defer func() { _ = callers.Wait() }()
	for {
		conn, err := listener.Accept()
		if ctx.Err() != nil && err != nil {
			return nil
		} else if err != nil {
			return errors.Annotate(err, "accepting a redirect")
		}
		callers.Go(func() error {
			w.receive(ctx, conn)
			return nil
		})
	}
}

func (w *Worker) receive(ctx context.Context, conn net.Conn) {
	party := redirect.Party{CACert: w.config.Agent.Get().CACert, Certificate: w.config.Agent.Certificate}
	follow := func(addresses []string, generation uint64) error {
		// If this is an old controller it must refuse changes now, not once it has attached there.
		if err := w.config.Agent.NoteSuperseded(domain.Supersession{Generation: generation}); err != nil {
			w.config.Logger.ErrorContext(ctx, "could not record that a newer generation exists", "error", err)
		}
		return w.config.Follow(addresses)
	}
	if err := party.Receive(ctx, conn, follow); err != nil {
		w.config.Logger.DebugContext(ctx, "refused a redirect", "from", conn.RemoteAddr(), "error", err)
	}
}
