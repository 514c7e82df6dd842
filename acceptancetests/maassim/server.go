package maassim

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/juju/clock"

	"github.com/muster-ha/muster/acceptancetests/maassim/internal/region"
)

const (
	base = "/MAAS/api/2.0/"
	// maxBody is the limit of the nginx that MAAS is packaged with.
	maxBody = 10 << 20
	// maxTarget is the longest path and query that the same nginx reads.
	maxTarget = 8 << 10

	typeJSON = "application/json; charset=utf-8"
	typeText = "text/plain; charset=utf-8"
	typeHTML = "text/html; charset=utf-8"
)

// server is the http.Handler of MAAS's API 2.0, with a request log and injected faults.
type server struct {
	region  *region.Region
	clock   clock.Clock
	version region.Version
	faults  Faults
	log     requestLog
	auth    authenticator

	ctx      context.Context
	cancel   context.CancelFunc
	admitted sync.RWMutex
	workers  chan struct{}
	nodeCost atomic.Int64
}

// newServer makes a server that works on so many requests at once. The caller must close it.
func newServer(r *region.Region, config region.Config, workers int) *server {
	s := &server{region: r, clock: config.Clock, version: config.Version, workers: make(chan struct{}, workers)}
	s.auth.keys, s.auth.nonces = map[string]apiKey{}, map[[2]string]bool{}
	for _, user := range config.Users {
		s.auth.keys[user.Name] = newKey(user)
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

// close ends held and delayed requests, and waits until none is in progress.
func (s *server) close() {
	s.cancel()
	s.admitted.Lock()
	defer s.admitted.Unlock()
}

// call is one request on its way through the server.
type call struct {
	Request
	authorization string
	// route is Path with its id, if any, replaced by "*".
	route, id string
	user      region.User
	arrived   region.Serial
	fault     Fault
	// entry is its place in the log.
	entry int
}

// reply is a whole response, so that it can be delayed or lost.
type reply struct {
	code        int
	contentType string
	header      http.Header
	body        string
}

func (r *reply) Error() string { return r.body }

// ServeHTTP reads the whole request first: like MAAS, the server goes on with
// it when the client has gone.
func (s *server) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	s.admitted.RLock()
	defer s.admitted.RUnlock()
	if s.ctx.Err() != nil {
		hangUp(w)
		return
	}
	if len(req.RequestURI) > maxTarget {
		http.Error(w, "<html><body><h1>414 Request-URI Too Large</h1></body></html>", http.StatusRequestURITooLong)
		return
	}
	req.Body = http.MaxBytesReader(w, req.Body, maxBody)
	c, err := s.parse(req)
	if err != nil {
		code := http.StatusBadRequest
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			code = http.StatusRequestEntityTooLarge
		}
		http.Error(w, err.Error(), code)
		return
	}
	c.entry = s.log.begin(c.Request)
	c.fault = s.faults.take(c.Request)
	if c.fault.Abandon {
		hangUp(w)
	}
	result := s.answerWithFault(c)
	c.Abandoned = c.fault.Abandon || req.Context().Err() != nil
	s.log.end(c.entry, c.Request)
	switch {
	case c.fault.Abandon:
	case c.fault.LoseReply || result == nil:
		hangUp(w)
	default:
		maps.Copy(w.Header(), result.header)
		w.Header().Set("Content-Type", result.contentType)
		w.WriteHeader(result.code)
		_, _ = w.Write([]byte(result.body)) // The client may have gone.
	}
}

func hangUp(w http.ResponseWriter) {
	if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
		_ = conn.Close()
	}
}

func (s *server) parse(req *http.Request) (*call, error) {
	if err := req.ParseForm(); err != nil {
		return nil, err
	}
	if err := req.ParseMultipartForm(maxBody); err != nil && !errors.Is(err, http.ErrNotMultipart) {
		return nil, err
	}
	params := req.URL.Query()
	op := params.Get("op")
	if req.Method != http.MethodGet {
		// MAAS ignores a POST's query, apart from op.
		params = url.Values{}
		maps.Copy(params, req.PostForm)
		op = cmp.Or(op, params.Get("op"))
	}
	params.Del("op")
	c := &call{
		Request: Request{
			Time: s.clock.Now(), Method: req.Method, Path: strings.TrimPrefix(req.URL.Path, base), Op: op, Params: params,
		},
		authorization: req.Header.Get("Authorization"),
		arrived:       s.region.Now(),
	}
	c.route, c.id = splitPath(c.Path)
	subject := params.Get("system_id")
	if c.route == "machines/*/" {
		subject = c.id
	}
	if node, ok := s.region.Node(subject); ok {
		c.Node = node.Hostname
	}
	return c, nil
}

func splitPath(path string) (route, id string) {
	if parts := strings.Split(path, "/"); len(parts) == 3 && parts[1] != "" && parts[2] == "" {
		return parts[0] + "/*/", parts[1]
	}
	return path, ""
}

// answerWithFault returns nil if the server closed before the request acted.
// A fault's delays are the network's, so they occupy no worker.
func (s *server) answerWithFault(c *call) *reply {
	s.pause(c.fault.DelayBefore, c.fault.Before, c.Request)
	if s.ctx.Err() != nil {
		return nil
	}
	queued := c.Time
	if c.fault.DelayBefore > 0 || c.fault.Before != nil {
		queued = s.clock.Now()
	}
	result := s.work(c, queued)
	if result == nil {
		return nil
	}
	c.Code = result.code
	s.pause(c.fault.DelayAfter, c.fault.After, c.Request)
	return result
}

// work answers a request once a worker is free, in order of arrival, and keeps
// that worker for as long as the reply costs. Nothing here asks whether the
// client is still there. It returns nil if the server closed first.
func (s *server) work(c *call, queued time.Time) *reply {
	select {
	case s.workers <- struct{}{}:
		defer func() { <-s.workers }()
	case <-s.ctx.Done():
		return nil
	}
	began := s.clock.Now()
	// The nodes are read now, so a long listing is stale when it arrives.
	result := encode(s.answer(c))
	c.Queued, c.Busy = began.Sub(queued), time.Duration(s.nodeCost.Load())*time.Duration(c.Nodes)
	s.log.update(c.entry, c.Request)
	if c.Busy > 0 {
		s.pause(c.Busy-s.clock.Now().Sub(began), nil, c.Request)
	}
	return result
}

func (s *server) answer(c *call) (any, error) {
	handlers, known := routes[c.route]
	if !known {
		return nil, region.Refuse(http.StatusNotFound, "Unknown API endpoint: %s.", base+strings.TrimPrefix(c.Path, "/"))
	}
	user, err := s.auth.authenticate(c.authorization, s.clock.Now())
	switch {
	case err != nil:
		return nil, err
	case user != nil:
		c.user = *user
	case c.route == "machines/":
		// Machines enlist here, so MAAS looks for an anonymous handler.
		handlers = nil
	case c.route != "version/":
		return nil, &reply{code: http.StatusUnauthorized, contentType: "text/plain", body: "Forbidden"}
	}
	handle, known := handlers[signature{c.Method, c.Op}]
	if !known {
		return nil, region.Refuse(http.StatusBadRequest, "Unrecognised signature: method=%s op=%s", c.Method, cmp.Or(c.Op, "None"))
	}
	if !s.version.HasVMHosts() && (strings.HasPrefix(c.route, "vm-hosts/") || strings.HasPrefix(c.route, "pods/")) {
		return nil, region.Refuse(http.StatusGone, "VM host (KVM) support has been removed from MAAS.")
	}
	return s.handleWithFailure(c, handle)
}

// encode turns a handler's result into a response. A nil value is a 204.
func encode(value any, err error) *reply {
	asJSON := func(code int, contentType string, value any) *reply {
		body, err := json.Marshal(value)
		if err != nil {
			return encode(nil, err)
		}
		return &reply{code: code, contentType: contentType, body: string(body)}
	}
	switch err := err.(type) { // Handlers do not wrap.
	case nil:
		if value == nil {
			return &reply{code: http.StatusNoContent, contentType: typeText}
		}
		return asJSON(http.StatusOK, typeJSON, value)
	case *reply:
		return err
	case region.FieldErrors:
		return asJSON(http.StatusBadRequest, typeJSON, err)
	case region.ModelErrors:
		return asJSON(http.StatusBadRequest, "application/json", err.FieldErrors)
	case authError:
		return &reply{http.StatusUnauthorized, typeHTML, http.Header{"Www-Authenticate": {`OAuth realm="OAuth"`}}, err.Error()}
	case *region.Refusal:
		if err.Code == http.StatusNotFound {
			return &reply{code: err.Code, contentType: "text/plain", body: err.Text}
		}
		return &reply{code: err.Code, contentType: typeText, body: err.Text}
	default:
		return &reply{code: http.StatusInternalServerError, contentType: typeText, body: err.Error()}
	}
}
