package api

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/x509"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/juju/errors"
	"github.com/juju/retry"
)

const (
	// unreachableTimeout is how long to keep trying while nothing listens, as when
	// a lone controller restarts.
	unreachableTimeout = 3 * time.Second
	// busyTimeout is how long to keep trying while controllers answer "unavailable".
	busyTimeout = 30 * time.Second
	// A call that is slow to answer gets a health probe, and if that is slow
	// too, the call has stalled, and also goes to the next controller.
	probeAfter = 150 * time.Millisecond
	stallAfter = 150 * time.Millisecond
	// agentSlowdown multiplies both, and the time between probes, for agents. If a whole
	// fleet probed that soon, it would add to the load that made the controller slow.
	agentSlowdown = 10
	// stalledGrace is how long stalled tries may go on once another controller has refused.
	stalledGrace = 2 * time.Second
	// silenceTimeout is how long a controller may say nothing at all.
	silenceTimeout = 10 * time.Second
	// agentHandshakeTimeout is how long an agent waits for its TLS handshake. It must be
	// longer than a whole fleet takes to connect, or each agent gives up just before its
	// turn. It must be shorter than the leader's grace period, or the agents that wait
	// on a frozen controller are shown as down.
	agentHandshakeTimeout = 30 * time.Second
	// largestMessage is more than a controller accepts in a call. A larger body
	// is an upload, and is not held in memory.
	largestMessage = 4 << 20
)

// The pauses between rounds of tries, and between probes. Each takes the number of
// earlier pauses as its second argument.
var (
	roundPause = retry.ExpBackoff(50*time.Millisecond, 500*time.Millisecond, 2, false)
	probePause = retry.ExpBackoff(probeAfter, time.Second, 2, false)
)

// failover sends a request to one controller after another until one takes it.
type failover struct {
	next   http.RoundTripper
	book   *addressBook
	token  string
	logger *slog.Logger
}

// roundResult is what came of trying each controller once.
type roundResult struct {
	taken *http.Response
	// refusal is the most informative "unavailable" reply.
	refusal *http.Response
	faults  []string
	// otherCA means that a controller showed a certificate of a CA that this client does not trust.
	otherCA bool
	// damaged are the controllers that will not serve, however long one waits.
	damaged []*DamagedError
}

func (r roundResult) noQuorum() bool {
	return r.refusal != nil && r.refusal.Header.Get(HeaderNoQuorum) != ""
}

func (f *failover) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	request = request.Clone(ctx)
	if err := makeRepeatable(request); err != nil {
		return nil, err
	}
	if request.Header.Get(HeaderRequestID) == "" {
		request.Header.Set(HeaderRequestID, rand.Text())
	}
	if f.token != "" {
		request.Header.Set("Authorization", "Bearer "+f.token)
	}
	began := time.Now()
	for earlier := 0; ; earlier++ {
		result := f.round(request)
		switch {
		case result.taken != nil:
			return result.taken, nil
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case result.noQuorum(), result.refusal != nil && time.Since(began) > busyTimeout:
			return result.refusal, nil
		case result.refusal == nil && (len(result.faults) == 0 || time.Since(began) > unreachableTimeout):
			return nil, result.unreachable()
		}
		select {
		case <-time.After(roundPause(0, earlier)):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// makeRepeatable lets several tries read the body at once. Connect's own
// GetBody will not do: it rewinds the one reader that they would all share.
func makeRepeatable(request *http.Request) error {
	if request.Body == nil || request.Body == http.NoBody {
		return nil
	}
	defer func() { _ = request.Body.Close() }()
	if request.GetBody != nil && request.ContentLength > largestMessage {
		return nil
	}
	body, err := io.ReadAll(request.Body)
	request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	return err
}

// outcome reports on one try: that it has stalled, or how it ended.
type outcome struct {
	address  string
	stalled  bool
	response *http.Response
	err      error
}

func (f *failover) round(request *http.Request) roundResult {
	untried := f.book.order()
	// Each try sends at most twice, so none blocks after the round is over.
	outcomes := make(chan outcome, 2*len(untried))
	pending := map[string]context.CancelFunc{}
	stalled := map[string]bool{}
	defer func() {
		for _, cancel := range pending {
			cancel()
		}
	}()
	var result roundResult
	var giveUp <-chan time.Time
	for {
		if len(pending) == len(stalled) {
			switch {
			case len(untried) > 0:
				ctx, cancel := context.WithCancel(request.Context())
				pending[untried[0]] = cancel
				go f.try(ctx, request, untried[0], outcomes)
				untried = untried[1:]
			case len(pending) == 0:
				return result
			case result.refusal != nil && giveUp == nil:
				// One that refuses may be cut off from others that are merely slow.
				giveUp = time.After(stalledGrace)
			}
		}
		var next outcome
		select {
		case next = <-outcomes:
		case <-giveUp:
			return result
		}
		cancel, isPending := pending[next.address]
		if !isPending {
			continue
		}
		if next.stalled {
			f.book.failed(next.address)
			stalled[next.address] = true
			continue
		}
		delete(pending, next.address)
		delete(stalled, next.address)
		if next.err == nil && next.response.StatusCode != http.StatusServiceUnavailable {
			f.book.answered(next.address, next.response.Header)
			next.response.Body = &cancelOnClose{ReadCloser: next.response.Body, cancel: cancel}
			return roundResult{taken: next.response}
		}
		cancel()
		f.book.failed(next.address)
		if next.err != nil {
			result.otherCA = result.otherCA || errors.As(next.err, new(x509.UnknownAuthorityError))
			result.faults = append(result.faults, fmt.Sprintf("%s: %v", next.address, rootCause(next.err)))
		} else if damage := damageIn(next.response); damage != nil {
			result.damaged = append(result.damaged, damage)
		} else if !result.noQuorum() {
			result.refusal = next.response
		}
	}
}

// try sends the request to one address. It ends when ctx does.
func (f *failover) try(ctx context.Context, request *http.Request, address string, outcomes chan<- outcome) {
	// The response's body outlives this function, and ends with the parent.
	ctx, giveUp := context.WithCancelCause(ctx)
	probing, stopProbing := context.WithCancel(ctx)
	defer stopProbing()
	ctx, dial := traceDial(ctx)
	prober := time.AfterFunc(f.stretch(probeAfter), func() { f.giveUpIfSilent(probing, giveUp, dial, address, outcomes) })
	defer prober.Stop()

	began := time.Now()
	response, err := f.send(ctx, request, address)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
		if pool, pools := f.next.(interface{ CloseIdleConnections() }); pools && dial.underWay() {
			// Its dial would go on, and leave a spare connection on a busy controller.
			pool.CloseIdleConnections()
		}
	}
	if err != nil {
		f.logger.Debug("call failed", "controller", address, "path", request.URL.Path, "error", err)
	} else {
		f.logger.Debug("call answered", "controller", address, "path", request.URL.Path,
			"status", response.StatusCode, "took", time.Since(began))
	}
	outcomes <- outcome{address: address, response: response, err: err}
}

func (f *failover) stretch(wait time.Duration) time.Duration {
	if f.book.spread {
		return agentSlowdown * wait
	}
	return wait
}

func (f *failover) send(ctx context.Context, request *http.Request, address string) (*http.Response, error) {
	request = request.Clone(ctx)
	request.URL.Host, request.Host = address, ServerName
	if request.GetBody != nil {
		body, err := request.GetBody()
		if err != nil {
			return nil, err
		}
		request.Body = body
	}
	response, err := f.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	isUnaryCall := request.Method == http.MethodPost && request.Header.Get("Content-Type") == "application/proto"
	if !isUnaryCall && response.StatusCode != http.StatusServiceUnavailable {
		return response, nil
	}
	// Read it whole, so that a controller that dies halfway through is a failed try.
	defer func(body io.Closer) { _ = body.Close() }(response.Body)
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

// giveUpIfSilent distinguishes a controller that is working on a slow call from one
// that is frozen or cut off, by probing it until ctx ends.
func (f *failover) giveUpIfSilent(ctx context.Context, giveUp context.CancelCauseFunc, dial *dialTrace, address string, outcomes chan<- outcome) {
	reportStall := sync.OnceFunc(func() { outcomes <- outcome{address: address, stalled: true} })
	for earlier := 0; ; earlier++ {
		stall := time.AfterFunc(f.stretch(stallAfter), reportStall)
		// Meanwhile a probe would only dial a second time. The dial has its own deadline.
		dial.await(ctx)
		err := probe(ctx, f.next, address)
		stall.Stop()
		if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			giveUp(errors.Errorf("no answer for %s", silenceTimeout))
		}
		select {
		case <-time.After(f.stretch(probePause(0, earlier))):
		case <-ctx.Done():
			return
		}
	}
}

func probe(ctx context.Context, next http.RoundTripper, address string) error {
	ctx, cancel := context.WithTimeout(ctx, silenceTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+address+HealthPath, nil)
	if err != nil {
		return err
	}
	response, err := next.RoundTrip(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

// rootCause drops the layers that repeat the address.
func rootCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

type cancelOnClose struct {
	io.ReadCloser
	cancel context.CancelFunc
}

func (c *cancelOnClose) Close() error {
	defer c.cancel()
	return c.ReadCloser.Close()
}
