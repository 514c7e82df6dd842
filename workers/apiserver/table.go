package apiserver

import (
	"net/http"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/muster-ha/muster/internal/controller/admission"
	"github.com/muster-ha/muster/internal/core/domain"
)

// audience is who may call a route.
type audience int

const (
	// nobody is the audience of whatever the table leaves out.
	nobody audience = iota
	anybody
	// joiners hold an attempt's token.
	joiners
	// agents hold the certificate of a machine that has not been removed.
	agents
	// formerAgents are agents, and those that have yet to learn of their removal.
	formerAgents
	// downloaders are agents and joiners.
	downloaders
	// controllerAgents hold the certificate of a present controller.
	controllerAgents

	// The rest are people and their programs.

	// invitees hold the token of a user's invitation.
	invitees
	// allUsers includes those with no access. The service tells each only of the models that they may read.
	allUsers
	// readers may read the controller and every model.
	readers
	// writersOfAnyModel may change at least one model.
	writersOfAnyModel
	// writers are the users with superuser access.
	writers

	// These three have that access, or more, to the model that the request names in its
	// field "model". Readers may read every model, and writers are admins of every model.

	modelReaders
	modelWriters
	modelAdmins
)

func (a audience) isUsers() bool { return a >= invitees }

// mayChange reports whether the audience's routes change something, unless their options say otherwise.
func (a audience) mayChange() bool {
	return a == invitees || a == writers || a == writersOfAnyModel || a == modelWriters || a == modelAdmins
}

// modelAccess is "" unless the audience is that of a model.
func (a audience) modelAccess() domain.ModelAccess {
	switch a {
	case modelReaders:
		return domain.ModelRead
	case modelWriters:
		return domain.ModelWrite
	case modelAdmins:
		return domain.ModelAdmin
	default:
		return ""
	}
}

// route is one row of the table.
type route struct {
	allowed audience
	// The options of the same names explain these.
	fenced, renewal, checkedAgain, stale, local bool
	modelOptional, verbatim, followsAccess      bool
	// subject returns the part of a request that names its model.
	subject func(request proto.Message) proto.Message
	// maxRequest bounds one message to a method, in bytes.
	maxRequest int

	// The rest is for a plain HTTP path. serve returns an error only if it has written nothing.
	verb       string
	serve      func(http.ResponseWriter, *http.Request) error
	parameters []string
}

type option func(*route)

// fenced has a superseded cluster refuse the call. That is the default for those who may change something.
func fenced(r *route)    { r.fenced = true }
func notFenced(r *route) { r.fenced = false }

// stale lets a user be answered without quorum.
func stale(r *route) { r.stale = true }

// local checks a user against this replica alone, which needs no quorum and adds nothing to raft's log.
func local(r *route) { r.local = true }

// renewal accepts a certificate that has expired.
func renewal(r *route) { r.renewal = true }

// checkedAgain authorises the caller of a unary method again when the body has arrived,
// instead of cancelling the call if they are revoked. So users who remove themselves get the answer.
func checkedAgain(r *route) { r.checkedAgain = true }

// followsAccess keeps a stream open when its user loses some access, since the service then tells them less.
func followsAccess(r *route) { r.followsAccess = true }

// modelOptional lets any user name no model. The service then tells them only of those that they may read.
func modelOptional(r *route) { r.modelOptional = true }

// verbatim shows a model's writers the URLs in the answer. It must quote nothing of the cloud's or the controllers'.
func verbatim(r *route) { r.verbatim = true }

// namedBy is for a request that has no field "model" of its own.
func namedBy[Request, Part proto.Message](part func(Request) Part) option {
	return func(r *route) {
		r.subject = func(request proto.Message) proto.Message { return part(request.(Request)) }
	}
}

// upTo lets a method take larger requests than the rest.
func upTo(bytes int) option { return func(r *route) { r.maxRequest = bytes } }

// query names the parameters that a user's URL may have.
func query(names ...string) option { return func(r *route) { r.parameters = names } }

// table holds the routes by path. A path that ends in a slash covers all below it.
type table map[string]*route

func (t table) method(procedure string, allowed audience, options ...option) {
	t[procedure] = &route{allowed: allowed, fenced: allowed.mayChange(), maxRequest: admission.MaxRequestSize}
	t[procedure].subject = func(request proto.Message) proto.Message { return request }
	for _, apply := range options {
		apply(t[procedure])
	}
}

func (t table) path(verb, path string, allowed audience, serve func(http.ResponseWriter, *http.Request) error, options ...option) {
	t.method(path, allowed, options...)
	t[path].verb, t[path].serve = verb, serve
}

func (t table) find(path string) *route {
	if found := t[path]; found != nil {
		return found
	}
	for prefix, found := range t {
		if strings.HasSuffix(prefix, "/") && strings.HasPrefix(path, prefix) {
			return found
		}
	}
	return &route{allowed: nobody, maxRequest: admission.MaxRequestSize}
}
