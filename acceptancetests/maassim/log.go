package maassim

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
)

// Request is an API request as the server saw it. It holds no credentials.
type Request struct {
	// Time is when it arrived.
	Time   time.Time
	Method string
	// Path is relative to the API's base, like "machines/".
	Path string
	Op   string
	// Params is a GET's query or a POST's form, without op.
	Params url.Values
	// Node is the hostname of the machine that the request names by system id
	// or, once it has acted, that it allocated.
	Node string
	// Code is the status of the reply, sent or not; 0 until there is one.
	Code int
	// Nodes is how many nodes the reply describes, and Busy what they cost a worker.
	Nodes int
	Busy  time.Duration
	// Queued is how long the request waited for a worker.
	Queued time.Duration
	// Abandoned says that the client had gone by the time of the reply.
	Abandoned bool
}

// Kind names the call without its values, as in "GET machines/?owner&status"
// or "POST machines/*/?op=deploy".
func (r Request) Kind() string {
	var query []string
	if r.Op != "" {
		query = []string{"op=" + r.Op}
	} else if r.Method == http.MethodGet {
		query = slices.Sorted(maps.Keys(r.Params))
	}
	route, _ := splitPath(r.Path)
	return strings.TrimSuffix(r.Method+" "+route+"?"+strings.Join(query, "&"), "?")
}

// Match selects requests. Every field that is set must agree, so the zero value selects all.
type Match struct {
	Method string
	Path   string
	Op     string
	Node   string
	// Since leaves out the requests that arrived before it.
	Since time.Time
	// Where must not call the simulator.
	Where func(Request) bool
}

func (m Match) selects(r Request) bool {
	agrees := func(want, got string) bool { return want == "" || want == got }
	return agrees(m.Method, r.Method) && agrees(m.Path, r.Path) && agrees(m.Op, r.Op) && agrees(m.Node, r.Node) &&
		!r.Time.Before(m.Since) && (m.Where == nil || m.Where(r))
}

// requestLog remembers every request.
type requestLog struct {
	mu             sync.Mutex
	requests       []Request
	inFlight, peak int
}

func (l *requestLog) begin(r Request) (entry int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.requests = append(l.requests, r)
	l.inFlight++
	l.peak = max(l.peak, l.inFlight)
	return len(l.requests) - 1
}

func (l *requestLog) update(entry int, r Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.requests[entry] = r
}

func (l *requestLog) end(entry int, r Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.requests[entry] = r
	l.inFlight--
}

// Requests lists the matching requests in order of arrival.
func (s *Sim) Requests(match Match) (found []Request) {
	s.api.log.mu.Lock()
	defer s.api.log.mu.Unlock()
	for _, r := range s.api.log.requests {
		if match.selects(r) {
			found = append(found, r)
		}
	}
	return found
}

// Count is the number of matching requests.
func (s *Sim) Count(match Match) int { return len(s.Requests(match)) }

// PeakInFlight is the most requests that were ever in progress at once.
func (s *Sim) PeakInFlight() int {
	s.api.log.mu.Lock()
	defer s.api.log.mu.Unlock()
	return s.api.log.peak
}
