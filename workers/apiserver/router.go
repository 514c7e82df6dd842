package apiserver

import (
	"context"
	"net/http"
	"runtime"

	"connectrpc.com/connect"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/controller/admission"
	"github.com/muster-ha/muster/internal/controller/api"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// router authorises each request before any of its body is read, and passes it to its service.
type router struct {
	routes    table
	auth      *authorizer
	directory *api.Directory
	errors    errorEncoder
	mux       http.ServeMux
}

func newRouter(s *services) *router {
	c := s.config
	auth := &authorizer{
		Config: c, store: c.Replica.Store(), attaches: admission.NewAttachLimiter(runtime.GOMAXPROCS(0)), contact: s.contact, strays: s.selfCheck.Strays,
	}
	r := &router{routes: routes(s), auth: auth, directory: s.directory, errors: errorEncoder{stopped: c.Replica.Stopped, logger: c.Logger}}
	s.mount(r.mountService, connect.WithConditionalHandlerOptions(r.optionsFor))
	for path, to := range r.routes {
		if to.serve != nil {
			r.mountPath(path, to)
		}
	}
	return r
}

// ServeHTTP leaves the work to begin, since its own frame stays on the stack of every agent's stream.
func (r *router) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	authorized, end, err := r.begin(w, request)
	if err != nil {
		r.errors.write(w, request, err)
		return
	}
	defer end()
	r.mux.ServeHTTP(w, authorized)
}

// begin returns a request whose context names the caller, and ends when the caller's certificate does.
func (r *router) begin(w http.ResponseWriter, request *http.Request) (_ *http.Request, end func(), err error) {
	to := r.routes.find(request.URL.Path)
	if to.allowed == anybody {
		return request, func() {}, nil
	}
	var who api.Caller
	attaching := to.allowed == formerAgents
	if attaching {
		who, err = api.Aside(func() (api.Caller, error) { return r.auth.admit(request, to) })
	} else {
		who, err = r.auth.admit(request, to)
	}
	if err == nil {
		err = r.auth.checkSuperseded(request, who, to)
	}
	if who.Expired || to.renewal || errors.Is(err, store.ErrRetiredCA) {
		// A connection keeps the certificate that it was made with.
		w.Header().Set("Connection", "close")
	}
	if err != nil {
		return nil, nil, err
	}
	if who.Stale == nil {
		r.directory.Advertise(w.Header(), who)
	}
	// A duplicate may only try to attach again, and replace an expired certificate in order to.
	if who.IsMachine() && !who.Expired && !attaching {
		if err := api.CheckNotDuplicate(request, who.Machine.ID); err != nil {
			return nil, nil, err
		}
	}
	ctx := api.WithCaller(request.Context(), who)
	if to.allowed.isUsers() {
		ctx = withScope(ctx)
	}
	if who.Joining || who.Expired || to.renewal {
		return request.WithContext(ctx), func() {}, nil
	}
	// No stream outlasts the certificate that opened it.
	ctx, end = context.WithTimeout(ctx, who.Expires.Sub(r.auth.Clock.Now()))
	if who.IsUser() && !to.checkedAgain {
		if to.followsAccess {
			who.Access = domain.NoAccess
		}
		end = r.auth.endWhenRevoked(ctx, end, w, who)
	}
	return request.WithContext(ctx), end, nil
}

// optionsFor lists a method's interceptors outermost first, so the redactor sees errors last.
func (r *router) optionsFor(method connect.Spec) (options []connect.HandlerOption) {
	to := r.routes.find(method.Procedure)
	if to.allowed.isUsers() {
		options = append(options, strictCodecs(), connect.WithInterceptors(urlRedactor{to}))
	}
	options = append(options, connect.WithInterceptors(r.errors), connect.WithReadMaxBytes(to.maxRequest))
	if to.checkedAgain {
		options = append(options, connect.WithInterceptors(r.auth.checkAgain(to)))
	}
	if to.allowed.modelAccess() != "" {
		options = append(options, connect.WithInterceptors(modelGate{r.auth, to}))
	}
	return options
}

func (r *router) mountService(prefix string, service http.Handler) {
	r.mux.HandleFunc(prefix, func(w http.ResponseWriter, request *http.Request) {
		to := r.routes.find(request.URL.Path)
		var err error
		if !isStream(request) {
			// This refuses the body unread. Connect bounds each message of a stream as it reads it.
			err = admission.CheckRequestSize(request.ContentLength, to.maxRequest)
		}
		if err == nil {
			err = to.checkQuery(request.URL.RawQuery)
		}
		if err != nil {
			r.errors.write(w, request, err)
			return
		}
		service.ServeHTTP(w, request)
	})
}

func (r *router) mountPath(path string, to *route) {
	r.mux.HandleFunc(to.verb+" "+path, func(w http.ResponseWriter, request *http.Request) {
		err := to.checkQuery(request.URL.RawQuery)
		if err == nil {
			err = to.serve(w, request)
		}
		if err != nil {
			r.errors.write(w, request, err)
		}
	})
}
