// Package apicaller keeps an agent attached to a controller. It joins the
// cluster first if it must, and handles failovers itself, so that no other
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
	"github.com/muster-ha/muster/internal/base/backoff"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/base/notify"
	"github.com/muster-ha/muster/internal/base/version"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
	"github.com/muster-ha/muster/internal/machine/unitfeed"
	"github.com/muster-ha/muster/internal/pki"
)

const (
	joinTimeout = time.Minute
	// ticketBacklog need not be large: a ticket that does not fit is offered again.
	ticketBacklog = 16
)

var reattachBackoff = backoff.Policy{First: 100 * time.Millisecond, Limit: 5 * time.Second}

// Config is what the worker needs.
type Config struct {
	// Agent has the controllers' addresses and the join token, and stores the certificate.
	Agent *agentconfig.Live
	// Folder says whether the agent's data folder is a copy. It is empty if that is not known.
	Folder api.Folder
	// Clock times the pauses between tries.
	Clock clock.Clock
	// Logger records each attachment, and why a try failed.
	Logger *slog.Logger
}

// Validate returns an error if the config cannot be used.
func (c Config) Validate() error {
	switch {
	case c.Agent == nil:
		return errors.NotValidf("nil Agent")
	case c.Clock == nil:
		return errors.NotValidf("nil Clock")
	case c.Logger == nil:
		return errors.NotValidf("nil Logger")
	}
	return nil
}

// Worker holds the agent's one connection.
type Worker struct {
	loop.Worker
	config     Config
	client     *api.Client
	assignment notify.Value[*musterv1.AttachResponse]
	redirected notify.Value[struct{}]
	tickets    chan *musterv1.Ticket
	units      unitfeed.Feed
	// runID distinguishes this agent from any other that has the machine's certificate.
	runID string
	// refused is set while the controllers take this agent for a duplicate.
	refused atomic.Bool
}

// New starts the worker.
func New(config Config) (*Worker, error) {
	if err := config.Validate(); err != nil {
		return nil, errors.Trace(err)
	}
	agent := config.Agent.Get()
	w := &Worker{config: config, tickets: make(chan *musterv1.Ticket, ticketBacklog), runID: domain.NewUUID()}
	var err error
	w.client, err = api.New(api.Config{
		Addresses: agent.APIAddresses, CurrentCACert: config.Agent.CACert, Certificate: config.Agent.Certificate,
		Process: w.process, Spread: true, Logger: config.Logger,
	})
	if err != nil {
		return nil, errors.Annotate(err, "making the API client")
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

// Client returns the agent's API client. It has a certificate once there is an assignment.
func (w *Worker) Client() *api.Client { return w.client }

// Assignment returns what the controllers last said this machine should be, and a
// channel that closes when that changes. It is nil before the first, and while this agent
// is refused as a duplicate. It never goes back in time, even across controllers.
func (w *Worker) Assignment() (*musterv1.AttachResponse, <-chan struct{}) { return w.assignment.Get() }

// Tickets yields the exec requests that wait for this machine, some more than once.
func (w *Worker) Tickets() <-chan *musterv1.Ticket { return w.tickets }

// Units returns what the controllers say of the machine's units. It says nothing while the agent is not attached.
func (w *Worker) Units() *unitfeed.Feed { return &w.units }

// Report implements dependency.Reporter.
func (w *Worker) Report() map[string]any { return map[string]any{"addresses": w.client.Addresses()} }

func (w *Worker) run(ctx context.Context) error {
	defer w.client.Close()
	pauses := reattachBackoff.Start(w.config.Clock)
	lastLogged := ""
	// The window still applies after a failed try, since the rest of the fleet is failing too.
	var window time.Duration
	for {
		_, redirected := w.redirected.Get()
		last, err := w.runSession(ctx, redirected)
		if last.attached {
			pauses.Reset()
			lastLogged, window = "", last.window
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
		if err != nil && ctx.Err() == nil && err.Error() != lastLogged {
			lastLogged = err.Error()
			w.config.Logger.WarnContext(ctx, "not attached to a controller; trying again", "error", err)
		}
		// A whole fleet loses its controller at the same instant, so spread its return.
		pause := pauses.Next()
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

// session is the outcome of one try to attach.
type session struct {
	attached bool
	// window is the time over which the controller asked its agents to come back.
	window time.Duration
}

// runSession joins if need be, and stays attached until the stream ends or a redirect comes.
func (w *Worker) runSession(ctx context.Context, redirected <-chan struct{}) (last session, err error) {
	addresses, err := w.config.Agent.TakeRedirect()
	if err != nil {
		return last, errors.Annotate(err, "following a redirect")
	}
	if len(addresses) > 0 {
		w.config.Logger.InfoContext(ctx, "the controllers have moved", "addresses", addresses)
		w.client.SetAddresses(addresses)
		// A machine that has rejoined has a new certificate to show.
		w.client.Close()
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
		return session{attached: last.attached}, nil
	}
	return last, err
}

func (w *Worker) attach(ctx context.Context) (last session, err error) {
	stream, err := w.client.Agent().Attach(ctx, &musterv1.AttachRequest{Version: version.Number, RunsUnits: true})
	if err != nil {
		return last, err
	}
	defer func() { _ = stream.Close() }()
	defer w.units.Detach()
	for stream.Receive() {
		if update := stream.Msg().GetUnits(); update != nil {
			if err := w.units.Apply(update); err != nil {
				return last, err
			}
			continue
		}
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
			last = session{attached: true, window: time.Duration(max(milliseconds, 0)) * time.Millisecond}
		}
		w.client.SetAddresses(stream.Msg().GetApiAddresses())
		w.assignment.Set(stream.Msg())
	}
	return last, stream.Err()
}

// join trades the token for a certificate, unless that is done. The key is
// saved first, since the token is good for only one key.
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
	joined, err := loop.Call(ctx, joinTimeout, client.Agent().Join, &musterv1.JoinRequest{CertificateRequest: request})
	if err != nil {
		return errors.Annotate(err, "joining")
	}
	w.client.SetAddresses(client.Addresses())
	return w.config.Agent.Update(func(c *agentconfig.Config) { c.Certificate, c.JoinToken = joined.GetCertificate(), "" })
}
