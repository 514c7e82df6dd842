// Package apicaller keeps an agent attached to a controller. It joins the
// cluster first if it must, and rides out failovers itself, so that no other
// worker restarts when a controller does.
package apicaller

import (
	"context"
	stderrors "errors"
	"log/slog"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"
	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/base/notify"
	"github.com/muster-ha/muster/internal/base/version"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
	"github.com/muster-ha/muster/internal/pki"
)

const (
	joinTimeout  = time.Minute
	firstPause   = 100 * time.Millisecond
	longestPause = 5 * time.Second
	// ticketBacklog need not be large: a ticket that does not fit is offered again.
	ticketBacklog = 16
)

// Config is what the worker needs.
type Config struct {
	Agent *agentconfig.Live
	// Folder says whether the agent's data folder is a copy.
	Folder api.Folder
	Clock  clock.Clock
	Logger *slog.Logger
}

// Worker holds the agent's one connection.
type Worker struct {
	loop.Worker
	config     Config
	client     *api.Client
	assignment notify.Value[*musterv1.AttachResponse]
	redirected notify.Value[struct{}]
	tickets    chan *musterv1.Ticket
	// runID tells this agent from any other that has the machine's certificate.
	runID string
	// refused is set while the controllers take this agent for a duplicate.
	refused atomic.Bool
}

// New starts the worker.
func New(config Config) (*Worker, error) {
	if err := loop.Validate(config); err != nil {
		return nil, err
	}
	agent := config.Agent.Get()
	w := &Worker{config: config, tickets: make(chan *musterv1.Ticket, ticketBacklog), runID: domain.NewUUID()}
	var err error
	w.client, err = api.New(api.Config{
		Addresses: agent.APIAddresses, CACert: agent.CACert, Certificate: config.Agent.Certificate,
		Process: w.process, Spread: true, Logger: config.Logger,
	})
	if err != nil {
		return nil, err
	}
	return w, w.Start("api-caller", w.run)
}

func (w *Worker) process() api.AgentProcess {
	return api.AgentProcess{Run: w.runID, Folder: w.config.Folder, Refused: w.refused.Load()}
}

// setRefused stops a duplicate's other workers from acting for the machine, or lets them again.
func (w *Worker) setRefused(refused bool) {
	if w.refused.Swap(refused) == refused {
		return
	}
	if refused {
		w.assignment.Set(nil)
	}
	w.config.Agent.SetRefusedCopy(refused && w.config.Folder == api.CopiedFolder)
}

// Client is of use once there is an assignment.
func (w *Worker) Client() *api.Client { return w.client }

// Assignment returns the controllers' latest word on this machine, or nil
// before the first and while this agent is refused as a duplicate, and a channel
// that closes when there is more. It never goes back in time, even across controllers.
func (w *Worker) Assignment() (*musterv1.AttachResponse, <-chan struct{}) { return w.assignment.Get() }

// Tickets yields the errands that wait for this machine, some more than once.
func (w *Worker) Tickets() <-chan *musterv1.Ticket { return w.tickets }

// Report implements dependency.Reporter.
func (w *Worker) Report() map[string]any { return map[string]any{"addresses": w.client.Addresses()} }

func (w *Worker) run(ctx context.Context) error {
	defer w.client.Close()
	lastComplaint := ""
	// The window outlasts failed tries, which the rest of the fleet is making too.
	var window time.Duration
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		_, redirected := w.redirected.Get()
		last, err := w.stayUntil(ctx, redirected)
		if last.attached {
			pause, lastComplaint, window = firstPause, "", last.window
		}
		if apierror.IsAny(err, errors.Forbidden, errors.Unauthorized) {
			// The connection may have been made with a certificate since replaced.
			w.client.Close()
			window = 0
		}
		if errors.Is(err, errors.AlreadyExists) {
			w.setRefused(true)
			window = 0
		}
		if err != nil && ctx.Err() == nil && err.Error() != lastComplaint {
			lastComplaint = err.Error()
			w.config.Logger.WarnContext(ctx, "not attached to a controller; trying again", "error", err)
		}
		// A whole fleet loses its controller at the same instant.
		if err := loop.Pause(ctx, w.config.Clock, retryAfter(err)+pause/2+rand.N(pause+window), redirected); err != nil {
			return err
		}
	}
}

// retryAfter returns how long a controller that limits joins has asked for.
func retryAfter(err error) time.Duration {
	failure, ok := stderrors.AsType[*connect.Error](err)
	if !ok {
		return 0
	}
	seconds, _ := strconv.Atoi(failure.Meta().Get("Retry-After"))
	return time.Duration(max(seconds, 0)) * time.Second
}

// Redirect moves the agent to other controllers, even from one it is attached to.
func (w *Worker) Redirect(addresses []string) error {
	if err := w.config.Agent.Dir().LeaveRedirect(addresses); err != nil {
		return err
	}
	w.redirected.Set(struct{}{})
	return nil
}

// spell is how one try at being attached went.
type spell struct {
	attached bool
	// window is the time over which the controller asked its agents to come back.
	window time.Duration
}

// stayUntil is one spell of joining and being attached, which a redirect cuts short.
func (w *Worker) stayUntil(ctx context.Context, redirected <-chan struct{}) (last spell, err error) {
	addresses, err := w.config.Agent.TakeRedirect()
	if err != nil {
		return last, errors.Annotate(err, "following a redirect")
	}
	if len(addresses) > 0 {
		w.config.Logger.InfoContext(ctx, "the controllers have moved", "addresses", addresses)
		w.client.SetAddresses(addresses)
	}
	var watcher sync.WaitGroup
	defer watcher.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watcher.Go(func() {
		select {
		case <-redirected:
			cancel()
		case <-ctx.Done():
		}
	})
	if err = w.join(ctx); err == nil {
		last, err = w.attach(ctx)
	}
	if ctx.Err() != nil {
		return spell{attached: last.attached}, nil
	}
	return last, err
}

func (w *Worker) attach(ctx context.Context) (last spell, err error) {
	stream, err := w.client.Agent().Attach(ctx, &musterv1.AttachRequest{Version: version.Number})
	if err != nil {
		return last, err
	}
	defer func() { _ = stream.Close() }()
	for stream.Receive() {
		if ticket := stream.Msg().GetErrand(); ticket != nil {
			select {
			case w.tickets <- ticket:
			default:
			}
			continue
		}
		if !last.attached {
			w.config.Logger.InfoContext(ctx, "attached to a controller")
			w.setRefused(false)
			milliseconds, _ := strconv.Atoi(stream.ResponseHeader().Get(api.HeaderReattachWithin))
			last = spell{attached: true, window: time.Duration(max(milliseconds, 0)) * time.Millisecond}
		}
		w.client.SetAddresses(stream.Msg().GetApiAddresses())
		w.assignment.Set(stream.Msg())
	}
	return last, stream.Err()
}

// join trades the token for a certificate, unless that is done. The key is
// saved first, since the token is good for only one.
func (w *Worker) join(ctx context.Context) error {
	agent := w.config.Agent.Get()
	if agent.Certificate != "" {
		return nil
	}
	if agent.Key == "" {
		var err error
		if _, agent.Key, err = pki.NewKey(); err != nil {
			return err
		}
		if err := w.config.Agent.Update(func(c *agentconfig.Config) { c.Key = agent.Key }); err != nil {
			return err
		}
	}
	key, err := pki.ParseKey(agent.Key)
	if err != nil {
		return err
	}
	request, err := pki.NewRequest(key)
	if err != nil {
		return err
	}
	client, err := api.New(api.Config{
		Addresses: agent.APIAddresses, CACert: agent.CACert, Token: agent.JoinToken, Spread: true, Logger: w.config.Logger,
	})
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, joinTimeout)
	defer cancel()
	joined, err := client.Agent().Join(ctx, &musterv1.JoinRequest{CertificateRequest: request})
	if err != nil {
		return errors.Annotate(err, "joining")
	}
	w.client.SetAddresses(client.Addresses())
	return w.config.Agent.Update(func(c *agentconfig.Config) { c.Certificate, c.JoinToken = joined.GetCertificate(), "" })
}
