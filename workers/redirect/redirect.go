// Package redirect listens, on every machine, for word that the controllers have
// moved. It learns its own addresses from them while it still can.
package redirect

import (
	"context"
	"encoding/json"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"
	"golang.org/x/sync/errgroup"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/listen"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
	"github.com/muster-ha/muster/internal/recovery/redirect"
)

const (
	callTimeout = time.Minute
	// An answer with no address, or none at all, is soon asked for again.
	firstPause   = time.Second
	longestPause = 15 * time.Minute
	// maxCallers is how many connections are served at once, on each address.
	maxCallers = 8
)

// Config is what the worker needs.
type Config struct {
	Agent      *agentconfig.Live
	Client     *api.Client
	Assignment func() (*musterv1.AttachResponse, <-chan struct{})
	// Follow moves the agent to other controllers.
	Follow func(addresses []string) error
	Clock  clock.Clock
	Logger *slog.Logger
}

// Worker runs on every machine.
type Worker struct {
	loop.Worker
	config Config
}

// New starts the worker.
func New(config Config) (*Worker, error) {
	if err := loop.Validate(config); err != nil {
		return nil, err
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
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		assignment, changed := w.config.Assignment()
		if assignment != nil && !assignment.GetRemoved() {
			if err := w.fetch(ctx); err != nil {
				w.config.Logger.DebugContext(ctx, "could not learn the machine's own addresses", "error", err)
			} else {
				pause = longestPause
			}
		}
		if err := loop.Pause(ctx, w.config.Clock, pause, changed); err != nil {
			return err
		}
		if pause == longestPause {
			pause = firstPause
		}
	}
}

func (w *Worker) fetch(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, api.BaseURL+redirect.URLPath, nil)
	if err != nil {
		return err
	}
	response, err := w.config.Client.HTTPClient().Do(request)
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
			return err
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
		// A controller takes no more changes, however long it takes to attach there.
		if err := w.config.Agent.NoteSuperseded(domain.Supersession{Generation: generation}); err != nil {
			w.config.Logger.ErrorContext(ctx, "could not save the news of a newer generation", "error", err)
		}
		return w.config.Follow(addresses)
	}
	if err := party.Receive(ctx, conn, follow); err != nil {
		w.config.Logger.DebugContext(ctx, "refused a redirect", "from", conn.RemoteAddr(), "error", err)
	}
}
