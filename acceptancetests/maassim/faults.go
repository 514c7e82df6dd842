package maassim

import (
	"context"
	"maps"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster-ha/muster/acceptancetests/maassim/internal/region"
)

// Always is the Count of a fault that lasts until it is removed.
const Always = -1

// Failure is one of the errors that MAAS is known to answer with.
type Failure int

// The failures. Unless one says otherwise, the request changes nothing.
const (
	// DatabaseConflict is a 409 with Retry-After.
	DatabaseConflict Failure = iota + 1
	// InternalError is a 500.
	InternalError
	// PowerFault is a 503 without Retry-After. A deploy leaves its node
	// Allocated. A release clears agent_name and the image, and changes nothing
	// else. From 3.6 a release is a 500, and a deployment begins and then fails.
	PowerFault
	// NoRackConnection is a 503 with Retry-After, and acts like 3.3's PowerFault.
	// From 3.6 a deploy meets RackDown instead.
	NoRackConnection
	// RackDown is deploy's 400 that claims the image is unavailable, and from 3.6 a 500.
	RackDown
	// RackTimeout is a 504.
	RackTimeout
	// BrokenPreseed is deploy's 400 for a template that cannot be rendered.
	BrokenPreseed
	// NoAddresses is deploy's 503 for a full subnet.
	NoAddresses
	// ComposeFault makes allocate's VM hosts fail, which it reports as no match.
	ComposeFault
)

const conflictPage = "<html><head><title>Error: Conflict Error</title></head>" +
	"<body><h2>Conflict error. Try your request again, as it will most likely succeed.</h2></body></html>"

var failureReplies = map[Failure]*reply{
	DatabaseConflict: {http.StatusConflict, typeHTML, http.Header{"Retry-After": {"5"}}, conflictPage},
	InternalError:    {http.StatusInternalServerError, typeText, nil, "'NoneType' object has no attribute 'id'"},
	PowerFault:       {http.StatusServiceUnavailable, typeText, nil, "another power action is in progress"},
	NoRackConnection: {http.StatusServiceUnavailable, typeText, http.Header{"Retry-After": {"10"}}, "Unable to connect to any rack controller " + rackID + "; no connections available."},
	RackDown:         {http.StatusBadRequest, typeText, nil, "Deployment operating system is unavailable."},
	RackTimeout:      {http.StatusGatewayTimeout, typeText, nil, "The rack controller did not answer in time."},
	BrokenPreseed:    {http.StatusBadRequest, typeText, nil, "Failed to render preseed: curtin_userdata"},
}

// Hook runs in a request's goroutine, and holds the request until it returns.
// It may call the simulator, except Close. ctx ends when the simulator stops.
type Hook func(ctx context.Context, r Request)

// Fault is what goes wrong with matching requests. Its parts combine, and take
// effect in the order of the fields.
type Fault struct {
	Match Match
	// Skip lets this many matching requests pass first.
	Skip int
	// Count is how many requests are hit: one if zero, or Always.
	Count int

	// Abandon drops the connection at once. The request still acts, after
	// DelayBefore and Before, unless its signature has expired by then.
	Abandon     bool
	DelayBefore time.Duration
	Before      Hook
	// Substitute names a Ready node that allocate hands over whatever was asked.
	Substitute string
	// EmptyList answers a listing of machines with 200 and [], whatever there is.
	// Other requests, and reading one machine, work as usual.
	EmptyList bool
	// Fail answers with an error in place of acting.
	Fail Failure
	// FailAfterActing lets the request act in full before Fail is answered.
	FailAfterActing bool
	DelayAfter      time.Duration
	After           Hook
	// LoseReply drops the connection in place of replying.
	LoseReply bool
}

// Injection is a fault that has been injected.
type Injection struct {
	fault Fault
	// seen is guarded by the lock of the Faults.
	seen    int
	hits    atomic.Int64
	removed atomic.Bool
}

// Hits is how many requests the fault has hit so far.
func (i *Injection) Hits() int { return int(i.hits.Load()) }

// Remove spares all later requests.
func (i *Injection) Remove() { i.removed.Store(true) }

// Faults makes API requests fail, wait or answer wrongly. A request suffers the oldest fault that applies.
type Faults struct {
	mu         sync.Mutex
	injections []*Injection
	// garbled has, by hostname, the fields that replace a machine's own.
	garbled sync.Map
}

// Inject adds a fault.
func (f *Faults) Inject(fault Fault) *Injection {
	f.mu.Lock()
	defer f.mu.Unlock()
	injection := &Injection{fault: fault}
	f.injections = append(f.injections, injection)
	return injection
}

// EmptyListings answers every listing of machines with 200 and [], until the
// injection is removed.
func (f *Faults) EmptyListings() *Injection {
	return f.Inject(Fault{Match: Match{Method: http.MethodGet, Path: "machines/"}, Count: Always, EmptyList: true})
}

// Garble replaces fields of a node's JSON in every later reply. No fields undo it.
func (f *Faults) Garble(hostname string, fields map[string]any) {
	f.garbled.Store(hostname, maps.Clone(fields))
}

func (f *Faults) take(r Request) Fault {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, i := range f.injections {
		spent := i.fault.Count != Always && i.Hits() >= max(i.fault.Count, 1)
		if i.removed.Load() || spent || !i.fault.Match.selects(r) {
			continue
		}
		if i.seen++; i.seen > i.fault.Skip {
			i.hits.Add(1)
			return i.fault
		}
	}
	return Fault{}
}

func (s *server) pause(delay time.Duration, hook Hook, r Request) {
	if delay > 0 {
		select {
		case <-s.clock.After(delay):
		case <-s.ctx.Done():
		}
	}
	if hook != nil && s.ctx.Err() == nil {
		hook(s.ctx, r)
	}
}

func (s *server) handleWithFailure(c *call, handle handler) (any, error) {
	failure, failing := failureReplies[c.fault.Fail]
	switch {
	case !failing || c.rack(s.version) != region.Rack{}:
		return handle(s, c)
	case c.fault.FailAfterActing:
		_, _ = handle(s, c) // The failure replaces whatever it answers.
	}
	return nil, failure
}

// rack is how a failure shows to the operations that it leaves half done.
func (c *call) rack(version region.Version) region.Rack {
	switch fail := c.fault.Fail; {
	case c.fault.FailAfterActing:
	case c.Op == "deploy" && (fail == RackDown || fail == NoRackConnection && version.UsesWorkflows()):
		return region.Rack{Down: true}
	case fail == NoAddresses:
		return region.Rack{NoAddresses: true}
	case fail == PowerFault && version.UsesWorkflows() && (c.Op == "deploy" || c.Op == "release"):
		return region.Rack{PowerError: region.Refuse(http.StatusInternalServerError, "BMC does not answer")}
	case (fail == PowerFault || fail == NoRackConnection) && (c.Op == "deploy" || c.Op == "release"):
		return region.Rack{PowerError: failureReplies[fail]}
	}
	return region.Rack{}
}
